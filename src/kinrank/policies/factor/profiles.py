"""Profiles: the weights of the population, of a user, and of each value of the context.

A profile has a vector, a bias, and a weight for each of an item's coordinates. Its term in an
item's logit is its dot product with the item's point: the item's vector, 1, and its coordinates.

Each block of a profile has a prior variance that is learned: one for all users, and one for each
field of context. Its logarithm is one more weight of the Kalman filter, whose gradient is how the
prediction would change if the prior were wider. So priors are judged only by predictions that were
made before the click was known, and learning them needs no sweep over the users.
"""

import math
from typing import Self

import numpy as np

from kinrank.inputs.context import MOST_TOKENS
from kinrank.kernels.arrays import Floats, Ints, Singles, add_scaled, fill, grown_in_place, span
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.simd import WIDTH, load, store, total
from kinrank.kernels.compiler.struct import Struct
from kinrank.kernels.hash_index import MISSING
from kinrank.policies.factor.priors import (
    GREATEST_LOG_SCALE,
    LEAST_LOG_SCALE,
    LOG_SCALE_VARIANCE,
    OFF,
    Priors,
)
from kinrank.policies.factor.weights import Kalman, Weights, scale_tables, table_variables
from kinrank.policies.keyed_table import KeyedTable
from kinrank.policies.state import Sizes, Variables, within
from kinrank.policies.visit import FIELD, FIELD_SIZE, VALUE, Visit

VECTOR_LENGTH = 8  # 4 lost clicks on long visits, and each coordinate costs a user 8 bytes
BIAS_COLUMN = VECTOR_LENGTH  # of a profile or a point; the features' columns follow it

# The rows of the loaded profiles. Each token of the context has one, from `CONTEXT` on.
POPULATION, EVERYONE, USER, CONTEXT = range(4)
MOST_ROWS = CONTEXT + MOST_TOKENS
# The blocks that each have a prior variance, in the order of `ProfileVariances`.
VECTOR, BIAS, FEATURES, ITEMS = range(4)
BLOCKS = 4

MOST_STORED_VALUES = 2**17
MOST_STORED_FIELDS = 2**11


class Profiles(Struct):
    starting_variances: Floats  # (CONTEXT + 1, BLOCKS)
    shared: Floats  # (2, 2, columns) the tables of `POPULATION` and `EVERYONE`
    users: Singles  # (users, 2, columns)
    values: KeyedTable
    shared_log_scales: Floats  # (CONTEXT, 2, BLOCKS)
    field_log_scales: KeyedTable
    # The rest is the present visit's.
    weights: Weights
    log_scales: Weights
    block_variances: Floats  # (rows, BLOCKS)
    shares: Floats  # (rows,) the factor on each profile's term
    taste: Floats  # (columns,) the sum of all the profiles but the population's
    no_data: Floats  # (2, columns) of zeros

    @classmethod
    def over(cls, kalman: Kalman, coordinates: int, priors: Priors) -> Self:
        columns = VECTOR_LENGTH + coordinates
        weights = Weights.of(kalman, MOST_ROWS, columns)
        return cls(
            starting_variances=np.array(priors[: CONTEXT + 1], np.float64),
            shared=np.zeros((USER, 2, columns)),
            users=np.zeros((0, 2, columns), np.float32),
            values=KeyedTable.empty(MOST_STORED_VALUES, columns),
            shared_log_scales=np.zeros((CONTEXT, 2, BLOCKS)),
            field_log_scales=KeyedTable.empty(MOST_STORED_FIELDS, BLOCKS),
            weights=weights,
            log_scales=Weights.of(kalman, MOST_ROWS, BLOCKS, LOG_SCALE_VARIANCE),
            block_variances=np.zeros((MOST_ROWS, BLOCKS)),
            shares=np.ones(MOST_ROWS),
            taste=np.zeros(weights.means.shape[1]),
            no_data=np.zeros((2, columns)),
        )

    def reserve(self, users: int) -> None:
        self.users = grown_in_place(self.users, users)

    def variables(self, sizes: Sizes) -> Variables:
        names = "precisions", "informations"
        yield from within("shared", table_variables(self.shared))
        yield from within("shared/log_scales", table_variables(self.shared_log_scales))
        yield from within("users", table_variables(self.users[: sizes.users]))
        yield from within("values", self.values.variables(*names))
        yield from within("fields/log_scales", self.field_log_scales.variables(*names))

    @kernel
    def load(self, visit: Visit) -> None:
        weights = self.weights
        weights.count = self.log_scales.count = CONTEXT + visit.token_count
        for row in range(CONTEXT):
            self.log_scales.read(row, self.shared_log_scales[row])
            self._set_priors(row, self.starting_variances[row])
        for row in range(USER):
            fill(weights.prior_variances[row, :VECTOR_LENGTH], OFF)
            weights.read(row, self.shared[row])
        if visit.user >= 0:
            weights.read(USER, self.users[visit.user])
        else:
            weights.read(USER, self.no_data)
        for row in range(CONTEXT, weights.count):
            token = visit.tokens[row - CONTEXT]
            field, value = self.field_log_scales.find(token[FIELD]), self.values.find(token[VALUE])
            if field == MISSING:
                for block in range(BLOCKS):
                    self.log_scales.read_one(row, block, 0.0, 0.0)
            else:
                self.log_scales.read(row, self.field_log_scales.sums[field])
            self._set_priors(row, self.starting_variances[CONTEXT])
            weights.read(row, self.no_data if value == MISSING else self.values.sums[value])
            # The values of a list together have the variance of one value.
            self.shares[row] = 1 / math.sqrt(token[FIELD_SIZE])
        self.sum_taste()

    @kernel
    def _set_priors(self, row: int, starting_variances: Floats) -> None:
        variances, log_scales = self.block_variances[row], self.log_scales.means[row]
        for block in range(BLOCKS):
            log_scales[block] = min(max(log_scales[block], LEAST_LOG_SCALE), GREATEST_LOG_SCALE)
            variances[block] = starting_variances[block] * math.exp(log_scales[block])
        priors = self.weights.prior_variances[row]
        fill(priors, variances[FEATURES])
        fill(priors[:VECTOR_LENGTH], variances[VECTOR])
        priors[BIAS_COLUMN] = variances[BIAS]

    @kernel
    def sum_taste(self) -> None:
        fill(self.taste, 0.0)
        for row in range(EVERYONE, self.weights.count):
            add_scaled(self.taste, self.weights.means[row], self.shares[row])

    @kernel
    def set_gradients(self, point: Floats) -> None:
        """For an item's point. The caller then sets the scales' gradients that belong to items."""
        weights = self.weights
        for row in range(weights.count):
            gradients, slopes = weights.gradients[row], self.log_scales.gradients[row]
            for i in range(0, point.size, WIDTH):
                store(gradients, i, self.shares[row] * load(point, i))
            slopes[VECTOR] = self._slope(row, 0, VECTOR_LENGTH)
            slopes[BIAS] = weights.slope(row, BIAS_COLUMN)
            slopes[FEATURES] = self._slope(row, VECTOR_LENGTH, point.size) - slopes[BIAS]
        self.log_scales.gradients[POPULATION, BIAS] = 0.0

    @inlined
    def _slope(self, row: int, start: int, stop: int) -> float:
        """The sum of `Weights.slope` over some columns."""
        weights = self.weights
        means, variances, gradients = (
            weights.means[row],
            weights.variances[row],
            weights.gradients[row],
        )
        sums = 0.0 * load(means, 0)
        for i in range(start, stop, WIDTH):
            terms = load(gradients, i) * load(means, i) * load(variances, i)
            sums += terms / load(weights.prior_variances[row], i)
        return float(total(sums))

    @kernel
    def store(self, visit: Visit) -> None:
        for row in range(CONTEXT):
            self.log_scales.write(row, self.shared_log_scales[row])
        for row in range(USER):
            self.weights.write(row, self.shared[row])
        if visit.user >= 0:
            self.weights.write(USER, self.users[visit.user])
        # Of a list's values, the last one's step on their field's scales is the one that stays.
        for row in range(CONTEXT, self.weights.count):
            token, fields = visit.tokens[row - CONTEXT], self.field_log_scales
            self.weights.write(row, self.values.sums[self.values.find_or_add(token[VALUE])])
            self.log_scales.write(row, fields.sums[fields.find_or_add(token[FIELD])])

    def restart_vectors(self, users: Ints, precisions: Floats, informations: Floats) -> None:
        """Discard what is known of all profiles' vectors, and then give these users theirs."""
        inflation = self.weights.kalman.inflation
        self.users[:, :, :VECTOR_LENGTH] = 0
        self.values.sums[: self.values.index.count, :, :VECTOR_LENGTH] = 0
        self.shared_log_scales[:, :, VECTOR] = 0
        self.users[users, :, :VECTOR_LENGTH] = inflation * np.stack([precisions, informations], 1)

    @kernel
    def merge(self, source: int, target: int) -> None:
        for i in span(0, self.users[source].size):
            self.users[target].flat[i] += self.users[source].flat[i]

    @kernel
    def forget(self, user: int) -> None:
        for i in span(0, self.users[user].size):
            self.users[user].flat[i] = 0.0

    @kernel
    def scale(self, factor: float) -> None:
        scale_tables(self.shared, factor)
        scale_tables(self.shared_log_scales, factor)
        scale_tables(self.users, factor)
        self.values.scale(factor)
        self.field_log_scales.scale(factor)
