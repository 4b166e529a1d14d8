"""CascadeLinTS."""

from dataclasses import dataclass

from kinrank.policies.linear.exploring import Sampled
from kinrank.policies.linear.settings import UnclusteredPolicy


@dataclass(frozen=True)
class CascadeLinTS(UnclusteredPolicy):
    """Linear Thompson sampling without clusters.

    It is from Zong, Ni, Sung, Ke, Wen and Kveton, "Cascading Bandits for Large-Scale Recommendation
    Problems" (2016).

    Args:
        ridge: The prior's precision (λ).
        exploration: Multiplies the covariance of the draw, not its deviation.
        per_user: Learn one model for each user, in place of one for all.

    >>> import kinrank
    >>> ranker = kinrank.Ranker({"tea": [1.0]}, kinrank.CascadeLinTS(per_user=True))
    >>> ranker.observe("ann", {"tea": 1})
    >>> ranker.predict("ann"), ranker.predict("bob")
    ({'tea': 0.5}, {'tea': 0.0})
    """

    ridge: float = 1.0
    exploration: float = 0.1

    _explorer = Sampled
