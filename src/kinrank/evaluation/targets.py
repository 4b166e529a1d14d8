"""What a target would have shown, lined up with what the log did show."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Set
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinrank.evaluation.lists import Lists, Mask
from kinrank.inputs import checks
from kinrank.inputs.ids import key_of, one_or_many
from kinrank.inputs.tables.lists import read_lists
from kinrank.kernels.arrays import Floats, Ints
from kinrank.persistence.model_file import MAGIC
from kinrank.ranker import Ranker, locked_core

Target = Ranker | dict[str | None, list[str]]

NONE = -1
_NO_KNOWN_USERS = (
    "The target knows none of the log's users, so it shows them all one list. Check that the log "
    "has a user column, and that its ids are written as the target's are."
)


@dataclasses.dataclass(frozen=True, eq=False)
class TargetLists:
    """The target's list for each user, as flat arrays. An entry is one slot of one such list."""

    size: Ints  # (users,) how many entries each has
    user: Ints  # (entries,)
    slot: Ints  # (entries,)
    item: Ints  # (entries,) the item's code in the log, or `NONE` if the log never shows it
    wanted: Ints  # (rows,) the entry for this slot, or `NONE` below the end of the target's list
    shown: Ints  # (rows,) the user's entry that has the logged item, in whichever slot, or `NONE`

    @cached_property
    def filled(self) -> Mask:
        return np.not_equal(self.wanted, NONE)

    @cached_property
    def agrees(self) -> Mask:
        """The rows in which the target has the logged item, or nothing."""
        return np.asarray((self.wanted == self.shown) | ~self.filled)

    def by_row(self, values: Floats) -> Floats:
        """The value of each row's wanted entry, or 0."""
        return np.append(values, 0.0)[self.wanted]


def parse_candidates(candidates: Any) -> list[str] | None:
    if candidates is None:
        return None
    keys = [key_of("each of candidates", item) for item in one_or_many("candidates", candidates)]
    if not keys:
        raise ValueError("candidates is empty; leave it out to allow every item")
    return keys


def parse_target(field: str, target: Any, candidates: list[str] | None) -> Target:
    if isinstance(target, Ranker):
        return target
    if isinstance(target, str | os.PathLike) or hasattr(target, "columns"):
        _refuse_model_file(target)
        target = read_lists(target)
    elif isinstance(target, list | tuple | np.ndarray):
        target = {None: target}
    if not isinstance(target, Mapping):
        raise ValueError(
            f"{field} must be a Ranker, or a mapping of user to a list of ids, "
            f"not {checks.show(target)}"
        )
    allowed = None if candidates is None else set(candidates)
    parsed: dict[str | None, list[str]] = {}
    for user, items in target.items():
        key = None if user is None else key_of(f"a user of {field}", user)
        if key in parsed:
            raise ValueError(f"{field} has the user {checks.show(user)} twice")
        parsed[key] = _parse_list(f"{field}[{checks.show(user)}]", items, allowed)
    return parsed


def align(
    lists: Lists, target: Target, candidates: list[str] | None, notes: list[str]
) -> TargetLists:
    """Line the target's lists up with the log's rows.

    Each user's target list is as long as their longest logged list, if the target has enough items.
    """
    user_of_row = lists.user[lists.list_of_row]
    longest = np.zeros(len(lists.users), np.int64)
    np.maximum.at(longest, user_of_row, lists.slot + 1)
    codes = {item: code for code, item in enumerate(lists.items)}
    if isinstance(target, Ranker):
        chosen = _best(target, lists, longest, candidates, codes, notes)
    else:
        chosen = _fixed(target, lists, longest, codes, notes)
    size = np.array([len(items) for items in chosen])
    item = np.array([code for items in chosen for code in items], np.int64)
    user, start = np.arange(len(size)).repeat(size), np.cumsum(size) - size
    wanted = np.where(lists.slot < size[user_of_row], start[user_of_row] + lists.slot, NONE)
    if short := np.count_nonzero(lists.total(wanted == NONE)):
        notes.append(
            f"The target has too few items for {short:,} of {len(lists):,} {lists.unit}s. "
            "The slots that it leaves empty earn nothing."
        )
    known = np.flatnonzero(item != NONE)
    shown = pl.Series(user_of_row * len(codes) + lists.item).replace_strict(
        pl.Series((user * len(codes) + item)[known]), pl.Series(known), default=NONE
    )
    slot = np.arange(len(user)) - start[user]
    return TargetLists(size, user, slot, item, wanted, shown.cast(pl.Int64).to_numpy())


def _parse_list(field: str, items: Any, allowed: set[str] | None) -> list[str]:
    if isinstance(items, Ranker | Mapping):
        raise ValueError(f"{field} must be a list of ids; kinrank.compare takes several targets")
    if isinstance(items, str | bytes | Set) or not isinstance(items, Iterable):
        raise ValueError(f"{field} must be a list of ids in order, not {checks.show(items)}")
    keys = [key_of(f"each item of {field}", item) for item in items]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{field} has an item twice: {checks.show(keys)}")
    keys = keys if allowed is None else [key for key in keys if key in allowed]
    if not keys:
        raise ValueError(f"{field} has no item{'' if allowed is None else ' among candidates'}")
    return keys


def _refuse_model_file(source: Any) -> None:
    if isinstance(source, str | os.PathLike) and Path(source).is_file():
        with Path(source).open("rb") as file:
            if file.read(len(MAGIC)) == MAGIC:
                raise ValueError(
                    f"{os.fsdecode(source)} is a model, not a table of lists. Open it with "
                    "kinrank.load or, on the command line, give it as --model."
                )


def _unrecognised(known: Set[str], lists: Lists) -> list[str]:
    """A warning, if the log's users seem not to be spelled as the target's are."""
    if known and known.isdisjoint(lists.users):
        return [_NO_KNOWN_USERS]
    unknown_users = [user for user in lists.users if user is not None and user not in known]
    absent = {_normalised(user): user for user in known - set(lists.users)} if unknown_users else {}
    respelled = [user for user in unknown_users if _normalised(user) in absent]
    if len(respelled) <= 0.01 * len(lists.users):
        return []
    ours, theirs = map(checks.show, (respelled[0], absent[_normalised(respelled[0])]))
    return [
        f"{len(respelled):,} of the log's users count as newcomers, but may be the target's in "
        f"another spelling, such as {ours} for {theirs}. Keep ids as text, out of spreadsheets."
    ]


def _normalised(user: str) -> str:
    return user.lstrip("'+0").removesuffix(".0").casefold()


def _fixed(
    target: dict[str | None, list[str]],
    lists: Lists,
    longest: Ints,
    codes: dict[str, int],
    notes: list[str],
) -> list[list[int]]:
    chosen = []
    for user, k in zip(lists.users, longest.tolist(), strict=True):
        items = target.get(user) or target.get(None, [])
        if k and not items:
            who = "anonymous visitors" if user is None else f"user {checks.show(user)}"
            raise ValueError(
                f"the target has no list for the log's {who}. Add one, or add a list for everyone "
                "else: under the key None or, in a table, with no user."
            )
        chosen.append([codes.get(item, NONE) for item in items[:k]])
    notes.extend(_unrecognised({user for user in target if user is not None}, lists))
    return chosen


def _best(
    ranker: Ranker,
    lists: Lists,
    longest: Ints,
    candidates: list[str] | None,
    codes: dict[str, int],
    notes: list[str],
) -> list[list[int]]:
    """Each user's top items by `predict`. Ties are broken by the catalogue's order."""
    with locked_core(ranker) as core:
        positions = np.arange(core.item_count)
        if candidates is not None:
            positions = np.sort(core.item_positions(candidates))
        if not positions.size:
            raise ValueError("the target has no items left to show")
        code = np.array([codes.get(str(id), NONE) for id in core.item_ids()])[positions]
        # All users whom the target does not know get the same list, so it is computed once.
        known = core.user_keys()
        unknown_user = next((u for u in lists.users if u is not None and u not in known), None)
        users = [user if user is None or user in known else unknown_user for user in lists.users]
        k, tops, indifferent = min(int(longest.max()), len(positions)), {}, True
        for user in set(users):
            scores = core.estimates(user)[positions]
            near = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
            tops[user] = code[near[np.argsort(-scores[near], kind="stable")[:k]]].tolist()
            indifferent = indifferent and scores.min() == scores.max()
        if core.uses_features:
            notes.extend(_unrecognised(known, lists))
    if indifferent and len(positions) > 1:
        notes.append(
            "The target rates all items alike, so it stands for the first ones of its catalogue. "
            "To judge what it would learn from the log, use compare with train (--train)."
        )
    return [tops[user][:k] for user, k in zip(users, longest.tolist(), strict=True)]
