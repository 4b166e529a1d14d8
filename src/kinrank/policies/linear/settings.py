"""The settings that the linear policies have in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from kinrank.inputs import checks
from kinrank.kernels.arrays import Floats
from kinrank.kernels.compiler.simd import padded
from kinrank.policies.base import LARGEST_SETTING, Model, Policy
from kinrank.policies.linear.components import Components
from kinrank.policies.linear.exploring import Linear
from kinrank.policies.linear.sharing import Pooled, Separate, Sharing


@dataclass(frozen=True)
class LinearPolicy(Policy):
    _needs_features = True
    _explorer: ClassVar[type[Linear]]

    ridge: float
    exploration: float

    def __post_init__(self) -> None:
        self._store_checked(
            ridge=checks.number("ridge", self.ridge, 1e-9, LARGEST_SETTING),
            exploration=checks.number("exploration", self.exploration, 0, LARGEST_SETTING),
        )

    @abstractmethod
    def _sharing(self, dim: int) -> Sharing: ...

    def _start(self, vectors: Floats) -> Model:
        dim = padded(vectors.shape[1])
        return self._explorer.over(self._sharing(dim), dim, self.exploration)


@dataclass(frozen=True)
class UnclusteredPolicy(LinearPolicy):
    per_user: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store_checked(per_user=checks.flag("per_user", self.per_user))

    def _sharing(self, dim: int) -> Sharing:
        return Separate.empty(self.ridge, dim) if self.per_user else Pooled.empty(self.ridge, dim)


@dataclass(frozen=True)
class GraphPolicy(LinearPolicy):
    split: float
    radius: Literal["club", "printed"] = "club"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store_checked(split=checks.number("split", self.split, 1e-9, LARGEST_SETTING))
        if not isinstance(self.radius, str) or self.radius not in ("club", "printed"):
            raise ValueError(f"radius must be 'club' or 'printed', not {checks.show(self.radius)}")

    def _sharing(self, dim: int) -> Sharing:
        return Components.empty(self.ridge, dim, self.split, self.radius)
