"""CascadeLinUCB."""

from dataclasses import dataclass

from kinrank.policies.linear.exploring import Optimistic
from kinrank.policies.linear.settings import UnclusteredPolicy


@dataclass(frozen=True)
class CascadeLinUCB(UnclusteredPolicy):
    """Linear upper confidence bounds without clusters.

    It is from Zong, Ni, Sung, Ke, Wen and Kveton, "Cascading Bandits for Large-Scale Recommendation
    Problems" (2016).

    Args:
        ridge: The prior's precision (λ).
        exploration: Multiplies the confidence width √(xᵀV⁻¹x).
        per_user: Learn one model for each user, in place of one for all.

    >>> import kinrank
    >>> kinrank.Ranker({"tea": [2.0]}, kinrank.CascadeLinUCB(exploration=3)).rank().scores
    (6.0,)
    """

    ridge: float = 1.0
    exploration: float = 1.0

    _explorer = Optimistic
