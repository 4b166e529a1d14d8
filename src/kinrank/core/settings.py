"""A ranker's settings, checked, and in the plain form in which they are stored."""

import dataclasses
from typing import Any, Self

from kinrank.core.click_models import Cascade, ClickModel, PositionBased
from kinrank.inputs import checks
from kinrank.policies import POLICIES, Policy

LONGEST_HALF_LIFE = 1e15


@dataclasses.dataclass(frozen=True)
class Settings:
    policy: Policy
    click_model: ClickModel = dataclasses.field(default_factory=Cascade)
    explore: float = 0.0
    half_life: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.policy, Policy):
            raise ValueError(
                f"policy must be one such as kinrank.Thompson(), not {checks.show(self.policy)}"
            )
        if not isinstance(self.click_model, ClickModel):
            raise ValueError(
                "click_model must be kinrank.Cascade() or kinrank.PositionBased(weights), "
                f"not {checks.show(self.click_model)}"
            )
        object.__setattr__(self, "explore", checks.number("explore", self.explore, 0, 1))
        if self.half_life is not None:
            half_life = checks.number("half_life", self.half_life, 0.01, LONGEST_HALF_LIFE)
            object.__setattr__(self, "half_life", half_life)

    @property
    def weights(self) -> tuple[float, ...]:
        """The position weights, of which the cascade has none."""
        return tuple(getattr(self.click_model, "weights", ()))

    def to_dict(self) -> dict[str, Any]:
        return {
            "policy": {"type": type(self.policy).__name__} | dataclasses.asdict(self.policy),
            "weights": list(self.weights),
            "explore": self.explore,
            "half_life": self.half_life,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        policy = dict(stored["policy"])
        return cls(
            POLICIES[policy.pop("type")](**policy),
            PositionBased(stored["weights"]) if stored["weights"] else Cascade(),
            stored["explore"],
            stored["half_life"],
        )
