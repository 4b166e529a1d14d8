"""A policy as plain data, in the form that model files and the service store."""

import dataclasses
from typing import Any

from kinrank.inputs import checks
from kinrank.policies import POLICIES, Policy


def describe(policy: Policy) -> dict[str, Any]:
    """The policy's `type` and settings. A subclass is described as the policy that it extends."""
    kind = _built_in_class(type(policy))
    settings = {field.name: getattr(policy, field.name) for field in dataclasses.fields(kind)}
    plain = {name: list(v) if isinstance(v, tuple) else v for name, v in settings.items()}
    return {"type": kind.__name__} | plain


def make_policy(given: str | dict[str, Any]) -> Policy:
    """A policy from its name, or from `type` and settings."""
    settings = {"type": given} if isinstance(given, str) else dict(given)
    kind = checks.named("policy", settings.pop("type", None), POLICIES)
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := sorted(set(settings) - set(known)):
        takes = ", ".join(known) or "none"
        raise ValueError(f"{kind.__name__} has no setting {unknown[0]!r}; it takes {takes}")
    return kind(**settings)


def _built_in_class(kind: type[Policy]) -> type[Policy]:
    """The class of kinrank's that behaves as this one does.

    A policy's behaviour lies in its private attributes, so a subclass that replaces none of them
    can differ only in its settings.
    """
    for base in kind.__mro__:
        if base in POLICIES.values():
            private = [name for name in dir(base) if name.startswith("_") and "__" not in name]
            if all(getattr(kind, n) is getattr(base, n) for n in private if n != "_abc_impl"):
                return base
    raise ValueError(
        f"a ranker with the policy {kind.__name__} cannot be saved, because loading could not "
        f"rebuild it. Use one of {', '.join(POLICIES)}, or a subclass that changes only settings."
    )
