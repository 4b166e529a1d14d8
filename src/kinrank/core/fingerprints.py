"""A sample of the clicks that a ranker has learned, by which it knows a log that taught it."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

RUN = 16  # clicked lists that are sampled together, so that their order can be recognised too
MOST = 256 * RUN


def digest(text: object) -> int:
    """The same in every process and release, since model files hold it."""
    data = str(text).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=6).digest(), "little")


def click_digest(slot: int, item: object) -> int:
    return digest(f"{slot} {item}")


class Fingerprints:
    """Every `stride`-th run of clicked lists. It holds nothing about their users."""

    def __init__(self, count: int = 0, stride: int = 1, marks: Iterable[list[int]] = ()) -> None:
        self.count = count  # of the clicked lists so far
        self.stride = stride
        self._sample: list[Sequence[Any]] = list(marks)  # digested only once they are read

    @property
    def marks(self) -> list[Sequence[int]]:
        """For each sampled list, the digests of its id and of its first click."""
        self._sample = [
            mark if len(mark) == 2 else [digest(mark[0]), click_digest(*mark[1:])]
            for mark in self._sample
        ]
        return self._sample

    def note(self, id: object, slot: int, item: object) -> None:
        """Count a list whose first click was on this item, in this slot from 0."""
        if self.count // RUN % self.stride == 0:
            self._sample.append((id, slot, item))
            if len(self._sample) == MOST:
                self._sample = [mark for i, mark in enumerate(self._sample) if i // RUN % 2 == 0]
                self.stride *= 2
        self.count += 1

    def skip(self, most: int) -> int:
        """Count up to `most` lists that `note` would not sample, and say how many."""
        period = RUN * self.stride
        skipped = 0 if self.count % period < RUN else min(most, -self.count % period)
        self.count += skipped
        return skipped
