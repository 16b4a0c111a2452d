"""The null distributions of the feature test. Each gives any range of draws for any features."""

import math
from itertools import pairwise
from typing import Protocol

import numpy as np

from gpuperm.execution.batches import Cost
from gpuperm.inference.permutations import Arrangements, Shuffles, Stream, tie_codes
from gpuperm.inputs.matrix import row_squares
from gpuperm_kernels.arrays import Array, inverse_root, namespace
from gpuperm_kernels.column_refits import ColumnRefits
from gpuperm_kernels.columns import Columns
from gpuperm_kernels.device import Device
from gpuperm_kernels.observed import Observed
from gpuperm_kernels.pool import Pool
from gpuperm_kernels.recipe import Statistic
from gpuperm_kernels.response_refits import ResponseRefits
from gpuperm_kernels.subset_refits import SubsetRefits

# Work that is not a matrix product, in the flops that a product would do in the same time.
SHUFFLE_FLOPS = 60
LOOP_FLOPS = 60
STACKED_FLOPS = 6


class Null(Protocol):
    cost: Cost

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        """The statistic, as features x responses x draws."""


class RefitNull(Null, Protocol):
    def count_refits(self, draws: np.ndarray) -> int:
        """The number of models behind that many draws of each feature."""


def permuted_responses(
    device: Device, permutations: Shuffles | Arrangements, responses: np.ndarray, start: int, stop: int
) -> list[Array]:
    """Each column of `responses`, as samples x draws."""
    return [permutations.rearrange(device, column, start, stop).T for column in responses.T]


def fused_flops(n_samples: int, rank: int, n_responses: int, n_steps: int) -> float:
    return 2 * n_samples * rank + LOOP_FLOPS * (rank + 30) * n_responses * n_steps


def _mixed(device: Device, values: Array, mixing: np.ndarray) -> Array:
    """From the independent responses (next to last axis) back to the user's."""
    return values if mixing.size == 1 else device.upload(mixing.T) @ values


class MarginalNull:
    """Correlations of the features with permuted responses."""

    def __init__(
        self, columns: Columns, responses: np.ndarray, permutations: Shuffles | Arrangements
    ) -> None:
        self.columns, self.permutations = columns, permutations
        self.responses = responses / np.linalg.norm(responses, axis=0)
        n_samples, n_responses = responses.shape
        self.cost = Cost(
            per_draw=SHUFFLE_FLOPS * n_samples * n_responses,
            per_feature=SHUFFLE_FLOPS * n_samples,
            per_value=(2 * n_samples + 200) * n_responses,
            draw_size=n_samples * n_responses,
            feature_size=n_samples,
            value_size=n_responses,
        )

    def unit_rows(self, features: np.ndarray) -> np.ndarray:
        rows = self.columns.take(features)
        rows /= np.sqrt(row_squares(rows))[:, None]
        return rows

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        rows = device.upload(self.unit_rows(features))
        products = [
            rows @ y for y in permuted_responses(device, self.permutations, self.responses, start, stop)
        ]
        return products[0][:, None] if len(products) == 1 else namespace(rows).stack(products, axis=1)


class ColumnNull:
    """Refits with one column permuted. `n_arrangements` is not 0 for the members that are enumerated."""

    def __init__(self, pool: Pool, mixing: np.ndarray, seed: int, n_arrangements: np.ndarray) -> None:
        self.refits, self.mixing, self.n_arrangements = ColumnRefits(pool), mixing, n_arrangements
        self.shuffles = Shuffles(seed, Stream.COLUMN, pool.observed.firsts)
        self.cost = column_cost(self.refits)

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        pool = self.refits.pool
        members = np.searchsorted(pool.features, features)

        def refit(members: np.ndarray, permutations: Shuffles | Arrangements) -> Array:
            orders = permutations.rearrange(device, self.shuffles.positions, start, stop)
            return _mixed(device, self.refits(device, members, orders), self.mixing)

        # Features are only ever drawn together if they have the same number of arrangements.
        if (count := int(self.n_arrangements[members[0]])) == 0:
            return refit(members, self.shuffles)
        codes = np.array([tie_codes(column) for column in pool.columns.take(members)])
        if codes.max(axis=1).min() == codes.shape[1] - 1:  # no ties, so all can share their arrangements
            return refit(members, Arrangements(codes[0], self.shuffles.firsts, count))
        parts = [
            refit(members[[k]], Arrangements(ties, self.shuffles.firsts, count))
            for k, ties in enumerate(codes)
        ]
        return namespace(parts[0]).concatenate(parts)

    def count_refits(self, draws: np.ndarray) -> int:
        return int(draws.sum())


def column_cost(refits: ColumnRefits) -> Cost:
    observed = refits.pool.observed
    (n_samples, rank), n_responses = observed.spectrum.vectors.shape, observed.responses.shape[1]
    n_steps = observed.recipe.n_components + 2 * (observed.recipe.n_orthogonal + len(refits.frame.cut_starts))
    stacked = (
        np.isnan(refits.slack).sum() / max(len(refits.slack), 1) * STACKED_FLOPS * 10 * n_samples * rank**2
    )
    per_value = fused_flops(n_samples, rank, n_responses, n_steps) + stacked
    return Cost(
        SHUFFLE_FLOPS * n_samples, 4 * n_samples * rank, per_value, n_samples, 4 * n_samples, n_responses
    )


class SubsetNull:
    """Refits with a random share of the pool permuted, each column on its own.

    Draw i puts the pool in random order and cuts it into subsets, filling up the last from the first.
    So each subset is a fair sample, and each feature counts exactly once in every draw.
    """

    def __init__(self, pool: Pool, mixing: np.ndarray, seed: int, fraction: float) -> None:
        self.refits, self.mixing = SubsetRefits(pool), mixing
        self.n_members = len(pool.features)
        self.subset_size = max(1, round(fraction * self.n_members))
        self.n_subsets = math.ceil(self.n_members / self.subset_size)
        self.orders = Shuffles(seed, Stream.SUBSET, np.zeros(self.n_members, np.uint32))
        self.shuffles = Shuffles(seed, Stream.COLUMN, pool.observed.firsts)
        n_samples, rank = pool.observed.spectrum.vectors.shape
        per_refit = (
            STACKED_FLOPS * rank**2 * (rank + self.subset_size) + 4 * n_samples * rank * self.subset_size
        )
        per_draw = self.n_subsets * (per_refit + 1e6) * (4 if pool.observed.recipe.cuts else 1)
        self.cost = Cost(per_draw, 1, 0, 2 * self.n_members, 1, mixing.shape[1])

    def _needed(
        self, features: np.ndarray, start: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The orders; the refits that hold the features; and where each feature is among their columns."""
        orders = self.orders.on_host(start, stop)
        places = np.argsort(orders, axis=1)[:, np.searchsorted(self.refits.pool.features, features)]
        subset, place = np.divmod(places, self.subset_size)
        refits, refit = np.unique(
            subset + self.n_subsets * np.arange(stop - start)[:, None], return_inverse=True
        )
        return orders, refits, refit.reshape(place.shape) * self.subset_size + place

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        orders, refits, wanted = self._needed(features, start, stop)
        within = np.arange(self.subset_size)
        places = (refits % self.n_subsets * self.subset_size)[:, None] + within
        subsets = orders[(refits // self.n_subsets)[:, None], places % self.n_members]
        counters = (refits + start * self.n_subsets)[:, None] * self.subset_size + within
        size = max(1, device.batch_values // self.refits.values_per_refit(self.subset_size))
        parts = np.array_split(np.arange(len(refits)), math.ceil(len(refits) / size))
        values = np.concatenate([self._refit(device, subsets[part], counters[part]) for part in parts])
        return device.upload((values.reshape(-1, len(self.mixing)) @ self.mixing)[wanted].transpose(1, 2, 0))

    def _refit(self, device: Device, subsets: np.ndarray, counters: np.ndarray) -> np.ndarray:
        members, which = np.unique(subsets, return_inverse=True)
        rows, which = device.upload(self.refits.pool.columns.take(members)), device.upload(which.reshape(-1))
        new = self.shuffles.shuffle(device, rows, which, device.upload(counters.reshape(-1)))
        return self.refits(
            device, subsets, rows, which.reshape(subsets.shape), new.reshape(*subsets.shape, -1)
        )

    def count_refits(self, draws: np.ndarray) -> int:
        shared = int(draws[self.refits.pool.features].min())
        ends = np.union1d(draws[draws >= shared], np.arange(shared, draws.max(), 1000))
        later = (
            self._needed(np.flatnonzero(draws >= stop), start, stop)[1] for start, stop in pairwise(ends)
        )
        return shared * self.n_subsets + sum(map(len, later))


class ResponseNull:
    """Refits with y permuted: coefficients scaled to unit length, or VIP."""

    def __init__(
        self,
        observed: Observed,
        mixing: np.ndarray,
        statistic: Statistic,
        permutations: Shuffles | Arrangements,
    ) -> None:
        self.observed, self.mixing, self.statistic, self.permutations = (
            observed,
            mixing,
            statistic,
            permutations,
        )
        (n_samples, rank), n_responses = observed.spectrum.vectors.shape, mixing.shape[1]
        self.refits = ResponseRefits(
            observed.spectrum.singular_values, len(mixing), observed.recipe, statistic
        )
        n_steps = observed.recipe.n_components + 2 * observed.recipe.n_orthogonal
        self.cost = Cost(
            per_draw=2 * n_responses * fused_flops(n_samples, rank, 1, n_steps),
            per_feature=2 * n_samples * rank,
            per_value=(2 * rank + 400)
            * (observed.recipe.n_components if statistic == Statistic.VIP else n_responses),
            draw_size=n_samples * n_responses + rank * n_steps,
            feature_size=n_samples,
            value_size=n_responses,
        )

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        basis = device.resident(self.observed.spectrum.vectors)
        permuted = permuted_responses(device, self.permutations, self.observed.responses, start, stop)
        return self.read(device, features, namespace(basis).stack([basis.T @ y for y in permuted]))

    def read(self, device: Device, features: np.ndarray, fitted: Array) -> Array:
        """The statistic for responses with the coordinates `fitted` (q, r, draws)."""
        vectors, loadings = self.refits(device, fitted)
        xp, vectors = namespace(vectors), vectors[self.observed.recipe.n_orthogonal :]
        eigenvalues = device.resident(self.refits.eigenvalues)
        coordinates = device.upload(self.observed.coordinates(features))
        if self.statistic == Statistic.VIP:
            explained = xp.sum(loadings**2, axis=1)
            shares = explained * inverse_root((eigenvalues @ vectors**2) * xp.sum(explained, axis=0)) ** 2
            squares = sum(
                (coordinates @ vector) ** 2 * share for vector, share in zip(vectors, shares, strict=True)
            )
            return xp.sqrt(self.observed.columns.shape[1] * squares)[:, None]
        loadings = _mixed(device, loadings, self.mixing)
        duals = sum(vector * loading[:, None] for vector, loading in zip(vectors, loadings, strict=True))
        if self.statistic == Statistic.BETA_B:
            duals = duals / eigenvalues[:, None]
        return (coordinates @ (duals * inverse_root(eigenvalues @ duals**2)[:, None])).transpose(1, 0, 2)

    def count_refits(self, draws: np.ndarray) -> int:
        return int(draws.max())
