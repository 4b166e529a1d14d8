"""What the mixture keeps for each user."""

from typing import Self

import numpy as np

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, Ints, grown, stretched
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.simd import WIDTH, load, store
from kinrank.kernels.compiler.struct import Struct

ABSENT = -1


class Members(Struct):
    """A user's share of a cluster is not stored, but can be made again exactly from these."""

    packed: Floats  # (users, …) each one's own message, without the blocks below the diagonal
    precisions: Floats  # (users, d) the prior under which the share was made
    clocks: Floats  # (users,) how far all data had faded by then
    halves: Ints  # (users,) which half of which cluster holds the share, or `ABSENT`
    generations: Ints  # (users,) the clusters' generation, to which that number belongs
    surprises: Floats  # (users,) −ln of the chance with which that half was drawn
    rounds: Floats  # (users,)
    due: Floats  # (users,) the rounds at which the cluster is next drawn again

    @classmethod
    def empty(cls, dim: int) -> Self:
        size = dim + sum(dim - row // WIDTH * WIDTH for row in range(dim))
        return cls(
            packed=np.zeros((0, size)),
            precisions=np.zeros((0, dim)),
            clocks=np.zeros(0),
            halves=np.zeros(0, np.int64),
            generations=np.zeros(0, np.int64),
            surprises=np.zeros(0),
            rounds=np.zeros(0),
            due=np.zeros(0),
        )

    def reserve(self, users: int) -> None:
        self.packed = stretched(self.packed, users)
        self.precisions = stretched(self.precisions, users)
        for name in self.fields:
            fill = ABSENT if name == "halves" else 0
            setattr(self, name, grown(getattr(self, name), users, fill))

    def clear(self, user: int) -> None:
        for name in self.fields:
            getattr(self, name)[user] = ABSENT if name == "halves" else 0

    @kernel
    def read(self, user: int, message: Floats) -> None:
        packed, dim, place = self.packed[user], message.shape[1], 0
        for row in range(dim + 1):
            for i in range(cholesky.block_of(row) if row < dim else 0, dim, WIDTH):
                store(message, row * dim + i, load(packed, place))
                place += WIDTH

    @kernel
    def write(self, user: int, message: Floats) -> None:
        packed, dim, place = self.packed[user], message.shape[1], 0
        for row in range(dim + 1):
            for i in range(cholesky.block_of(row) if row < dim else 0, dim, WIDTH):
                store(packed, place, load(message, row * dim + i))
                place += WIDTH
