"""CLUB-cascade."""

from dataclasses import dataclass

from kinrank.policies.linear.exploring import Optimistic
from kinrank.policies.linear.settings import GraphPolicy


@dataclass(frozen=True)
class CLUBCascade(GraphPolicy):
    """Linear upper confidence bounds, shared within the components of a graph of users.

    It is from Li and Zhang, "Online Clustering of Contextual Cascading Bandits" (2018), and is the
    nearest rival of C4-TS, with the same graph. The defaults suit features of length about 1.

    Args:
        ridge: The prior's precision (λ).
        exploration: Multiplies the confidence width √(xᵀV⁻¹x).
        split: An edge is cut when its users' estimates are this many radii apart.
        radius: "club" or "printed", as in `C4TS`.

    >>> import kinrank
    >>> ranker = kinrank.Ranker({"tea": [1.0]}, kinrank.CLUBCascade())
    >>> ranker.rank("ann").scores  # 1/√16
    (0.25,)
    """

    ridge: float = 16.0
    exploration: float = 1.0
    split: float = 1.0

    _explorer = Optimistic
