"""The policies that `kinrank simulate` compares when an experiment names none."""

from kinrank import worlds
from kinrank.policies import (
    C4TS,
    POLICIES,
    CascadeLinTS,
    CascadeLinUCB,
    CLUBCascade,
    FactorTS,
    MixtureTS,
    Policy,
    Popular,
    Random,
    Thompson,
)
from kinrank.simulation.grids import Grid
from kinrank.worlds.base import World

MOST_POPULAR = "Most popular"


def usual_policies(world: World) -> dict[str, Policy | Grid]:
    if isinstance(world, worlds.Visitors):
        return _for_visitors(world)
    if isinstance(world, worlds.Arms):
        names = "UCB1", "KLUCB", "Thompson", "TSCascade", "Random"
        return {**{name: POLICIES[name]() for name in names}, MOST_POPULAR: Popular()}
    return {
        "MixtureTS": MixtureTS(),
        "C4-TS": C4TS(),
        "CLUB-cascade": CLUBCascade(),
        "CascadeLinTS": CascadeLinTS(),
        "CascadeLinUCB": CascadeLinUCB(),
        "CascadeLinTS per user": CascadeLinTS(exploration=0.05, per_user=True),
        "Thompson (no features)": Thompson(),
        "Random": Random(),
        "FactorTS": FactorTS(),
        MOST_POPULAR: Popular(),
    }


def _for_visitors(world: worlds.Visitors) -> dict[str, Policy | Grid]:
    """FactorTS as it comes, against counts of popularity that are tuned for this very world."""
    policies: dict[str, Policy | Grid] = {
        "FactorTS": FactorTS(),
        MOST_POPULAR: Grid(Popular(), max_repeats=[1, 2, 4, 8], shrinkage=[2, 6]),
    }
    if world._attributes:
        policies[f"{MOST_POPULAR} by segment"] = Grid(
            Popular(), by=world._attributes, max_repeats=[2, 4, 8]
        )
    other = MixtureTS() if world._vectors.shape[1] else Thompson()
    return policies | {type(other).__name__: other}
