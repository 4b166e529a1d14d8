"""C4-TS."""

from dataclasses import dataclass

from kinrank.policies.linear.exploring import Sampled
from kinrank.policies.linear.settings import GraphPolicy


@dataclass(frozen=True)
class C4TS(GraphPolicy):
    """Linear Thompson sampling, shared within the components of a graph of users.

    This is Algorithm 1 of Zhu, Huang and Xu, "Collaborative Contextual Combinatorial Cascading
    Thompson Sampling". The defaults suit features of length about 1.

    Args:
        ridge: The prior's precision (λ).
        exploration: Multiplies the covariance of the draw, not its deviation (α).
        split: An edge is cut when its users' estimates are this many radii apart (β).
        radius: With N items examined, "club" is √((1 + ln(1 + N))/(1 + N)). "printed" is the
            paper's √(1 + ln(1 + N))/(1 + N), which in the end cuts every edge.

    >>> import kinrank
    >>> ranker = kinrank.Ranker({"tea": [1, 0], "coffee": [0, 1]}, kinrank.C4TS(), seed=0)
    >>> for _ in range(50):
    ...     ranker.observe("ann", {"tea": 1, "coffee": 0})
    ...     ranker.observe("bob", {"tea": 0, "coffee": 1})
    >>> ranker.clusters()
    {'ann': 0, 'bob': 1}
    """

    ridge: float = 16.0
    exploration: float = 0.1
    split: float = 1.5

    _explorer = Sampled
