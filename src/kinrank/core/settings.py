"""A ranker's settings, checked."""

import dataclasses

from kinrank.core.click_models import Cascade, ClickModel
from kinrank.inputs import checks
from kinrank.inputs.items import Listing
from kinrank.policies import MixtureTS, Policy, Thompson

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

    def check_features(self, features: int) -> None:
        if self.policy._needs_features and features == 0:
            raise ValueError(
                f"{type(self.policy).__name__} needs item features, and these items have none; "
                "give each a vector, or use Thompson()"
            )


def default_policy(items: Listing) -> Policy:
    return MixtureTS() if items.vectors.shape[1] else Thompson()
