"""A weight for each pair of a context value and an item: "people who view this click that"."""

from typing import Self

import numpy as np

from kinrank.inputs.context import MOST_TOKENS
from kinrank.kernels.arrays import Floats
from kinrank.kernels.candidates import UNLISTED, CandidateSet
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.memory import local
from kinrank.kernels.compiler.simd import load_8, store
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.hash_index import MISSING
from kinrank.policies.factor.profiles import CONTEXT, ITEMS, Profiles
from kinrank.policies.factor.weights import INFORMATION, PRECISION, Kalman, Weights
from kinrank.policies.keyed_table import PAIR_COLUMNS, KeyedTable, pair_key
from kinrank.policies.visit import VALUE, Visit


class Pairs(Struct):
    table: KeyedTable
    weights: Weights  # one item's, in the first column of a row for each token

    @classmethod
    def over(cls, kalman: Kalman) -> Self:
        return cls(table=KeyedTable.of_pairs(), weights=Weights.of(kalman, MOST_TOKENS, 1))

    @kernel
    def add_terms(
        self,
        visit: Visit,
        profiles: Profiles,
        candidates: CandidateSet,
        patience: float,
        logits: Floats,
    ) -> None:
        """Add each pair's mean, less `patience` times the variance that its data have removed."""
        # Neighbouring rows share a key, so the terms of a whole block are summed at once.
        terms, block = local(PAIR_COLUMNS, np.float64), UNLISTED
        for j in range(candidates.count if visit.token_count else 0):
            row = candidates.rows[j]
            if row == UNLISTED:
                continue
            if row // PAIR_COLUMNS != block:
                block = row // PAIR_COLUMNS
                self._sum_block(visit, profiles, row, patience, terms)
            logits[j] += terms[row % PAIR_COLUMNS]

    @kernel
    def _sum_block(
        self, visit: Visit, profiles: Profiles, row: int, patience: float, terms: Floats
    ) -> None:
        sums = 0.0 * load_8(profiles.taste, 0)
        for token in range(visit.token_count):
            found = self.table.find(pair_key(visit.tokens[token, VALUE], row))
            if found != MISSING:
                stored, share = self.table.sums[found], profiles.shares[CONTEXT + token]
                prior = profiles.block_variances[CONTEXT + token, ITEMS]
                precisions = load_8(stored[PRECISION], 0)
                pulls = load_8(stored[INFORMATION], 0) - patience * share * prior * precisions
                sums += share * pulls / (precisions + self.weights.kalman.inflation / prior)
        store(terms, 0, sums)

    @kernel
    def load(self, visit: Visit, profiles: Profiles, row: int) -> None:
        """Read an item's pairs, and set their gradients and those of their priors' scales."""
        weights, column = self.weights, row % PAIR_COLUMNS
        weights.count = visit.token_count
        for token in range(visit.token_count):
            weights.prior_variances[token, 0] = profiles.block_variances[CONTEXT + token, ITEMS]
            found = self.table.find(pair_key(visit.tokens[token, VALUE], row))
            if found == MISSING:
                weights.read_one(token, 0, 0.0, 0.0)
            else:
                stored = self.table.sums[found]
                weights.read_one(token, 0, stored[PRECISION, column], stored[INFORMATION, column])
            weights.gradients[token, 0] = profiles.shares[CONTEXT + token]
            profiles.log_scales.gradients[CONTEXT + token, ITEMS] = weights.slope(token, 0)

    @kernel
    def store(self, visit: Visit, row: int) -> None:
        column = row % PAIR_COLUMNS
        for token in range(visit.token_count if row != UNLISTED else 0):
            found = self.table.find_or_add(pair_key(visit.tokens[token, VALUE], row))
            stored = self.table.sums[found]
            stored[PRECISION, column], stored[INFORMATION, column] = self.weights.data(token, 0)
