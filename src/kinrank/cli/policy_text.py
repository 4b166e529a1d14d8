"""A policy as it is typed on the command line: its name, and any settings in parentheses."""

import ast
import re
from typing import Any

from kinrank.inputs import checks
from kinrank.policies import POLICIES, Policy
from kinrank.policies.description import make_policy

_WORDS = {"true": True, "false": False, "none": None}
_QUOTED = r"""'[^']*'|"[^"]*\""""
# Everything up to a comma that is outside quotes and brackets.
_PART = re.compile(rf"(?:{_QUOTED}|[(\[](?:{_QUOTED}|\([^()]*\)|\[[^\]]*\]|[^)\]])*+[)\]]|[^,])++")


def split_policies(given: list[str] | None) -> list[str]:
    return [part for text in given or () for part in _parts(text)]


def parse_policy(text: str) -> Policy:
    name, bracket, rest = text.strip().partition("(")
    kind = checks.named("--policy", name.strip(), POLICIES)
    pairs = [part.partition("=") for part in _parts(rest.removesuffix(")"))]
    settings = {
        setting.strip(): _value(value.strip()) for setting, equals, value in pairs if equals
    }
    if (bracket and not rest.endswith(")")) or len(settings) < len(pairs) or "type" in settings:
        raise ValueError(
            "--policy takes each setting once and by name, as in "
            f"'Popular(by=device, shrinkage=5)', not {text!r}"
        )
    return make_policy({"type": kind.__name__} | settings)


def _parts(text: str) -> list[str]:
    return [part.strip() for part in _PART.findall(text) if part.strip()]


def _value(text: str) -> Any:
    """A Python literal, or else the text itself, since a shell takes quotes away."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return _WORDS.get(text.lower(), text)
