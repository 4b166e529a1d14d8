"""A shelf's settings."""

import dataclasses
from typing import Any

from kinrank.core.click_models import Cascade, ClickModel, PositionBased
from kinrank.inputs import checks
from kinrank.policies import POLICIES, Policy

DAY = 86_400.0
FIXED = ("policy", "weights")  # once a shelf has items


@dataclasses.dataclass(frozen=True)
class Options:
    """In the form in which they are stored and shown."""

    policy: dict[str, Any] | None = None
    weights: list[float] | None = None
    explore: float = 0.0
    half_life: float | None = None
    feedback_window: float = 600.0
    confirm_display: bool = False
    retention: float = 30 * DAY
    demo: bool = False

    def changed(self, changes: dict[str, Any]) -> "Options":
        if (policy := changes.get("policy")) is not None:
            changes = changes | {"policy": describe(make_policy(policy))}
        options = dataclasses.replace(self, **changes)
        options.click_model()
        return options

    def click_model(self) -> ClickModel:
        return Cascade() if self.weights is None else PositionBased(self.weights)


def make_policy(given: str | dict[str, Any]) -> Policy:
    """From a name, or from `type` and settings."""
    settings = {"type": given} if isinstance(given, str) else dict(given)
    kind = checks.named("policy", settings.pop("type", None), POLICIES)
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := sorted(set(settings) - set(known)):
        takes = ", ".join(known) or "none"
        raise ValueError(f"{kind.__name__} has no setting {unknown[0]!r}; it takes {takes}")
    return kind(**settings)


def describe(policy: Policy) -> dict[str, Any]:
    settings = dataclasses.asdict(policy).items()
    plain = {name: list(value) if isinstance(value, tuple) else value for name, value in settings}
    return {"type": type(policy).__name__} | plain
