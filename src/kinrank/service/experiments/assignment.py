"""Divides users among variants. A user falls into a bucket, and each variant owns some buckets."""

import hashlib
import itertools
import math
from collections.abc import Mapping

BUCKETS = 10_000

Buckets = dict[str, list[int]]  # by variant, in the order in which it gained them


def bucket_of(salt: int, unit: str) -> int:
    """Each experiment has its own salt, so that its split is independent of earlier ones."""
    data = unit.encode(errors="surrogatepass")
    digest = hashlib.blake2b(data, digest_size=8, salt=salt.to_bytes(8)).digest()
    return int.from_bytes(digest) % BUCKETS


def divided(shares: Mapping[str, float], before: Buckets | None) -> Buckets:
    """Buckets for these shares. A variant gives up buckets only if its share has fallen.

    It gives up those that it gained last, so a rollback moves the same users back.
    """
    sizes, own = _sizes(shares), before or {name: [] for name in shares}
    spare = [] if before else list(range(BUCKETS))
    for name, buckets in own.items():
        spare += reversed(buckets[sizes[name] :])
    supply = iter(spare)
    return {
        name: [*own[name][:size], *itertools.islice(supply, max(0, size - len(own[name])))]
        for name, size in sizes.items()
    }


def _sizes(shares: Mapping[str, float]) -> dict[str, int]:
    """Whole numbers that add up to `BUCKETS`, by the method of the largest remainder."""
    exact = {name: BUCKETS * share / sum(shares.values()) for name, share in shares.items()}
    sizes = {name: math.floor(size) for name, size in exact.items()}
    by_remainder = sorted(sizes, key=lambda name: (sizes[name] - exact[name], name))
    for name in by_remainder[: BUCKETS - sum(sizes.values())]:
        sizes[name] += 1
    return sizes
