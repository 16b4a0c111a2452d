"""The marginal test: each feature on its own, against permutations of the responses."""

import numpy as np

from gpuperm.data.permutations import Permutations, permuted_columns
from gpuperm.execution.batches import SHUFFLE_FLOPS, Cost
from gpuperm.resampling.screening import Sketch
from gpuperm_kernels.arrays import Array, namespace, row_squares
from gpuperm_kernels.columns import Columns
from gpuperm_kernels.device import Device
from gpuperm_kernels.nuisance import Nuisance
from gpuperm_kernels.products import PairedRows, RowForm, SingleRows, plain_rows

LEAST_VARIANCE = 1e-7
"""A slope's variance counts as at least this over n, so that perfect fits tie despite rounding error."""

LEAST_LEFT = 0.02
"""In float32, a variance below this share of what was subtracted from it has lost too many digits."""


class MarginalNull:
    """Each feature's slope on a response over its HC2 standard error, which for two classes is Welch's t.

    With `equal_variance` the statistic is the plain correlation, which is not valid for a difference of
    means when the classes differ in spread.
    """

    least_margin, most_doubts = 2e-4, 0.003

    def __init__(
        self,
        columns: Columns,
        responses: np.ndarray,
        nuisance: Nuisance,
        permutations: Permutations,
        equal_variance: bool,
    ) -> None:
        self.columns, self.permutations, self.equal_variance = columns, permutations, equal_variance
        self.responses = y = responses / np.linalg.norm(responses, axis=0)
        self.nuisance = nuisance
        weighted = _hc2_weights(y, nuisance.free_shares) * y
        self.weighted_squares = np.sum(weighted * y, axis=0)
        # For two classes the weighted response is a multiple of the response, which saves a product.
        rest = np.linalg.norm(nuisance.residuals(weighted - self.weighted_squares * y), axis=0)
        self.is_two_valued = (rest < 1e-13 * self.weighted_squares) & (nuisance.n_covariates == 0)
        n_samples, n_responses = responses.shape
        n_products = 1 if equal_variance else 2 if self.is_two_valued.all() else 3
        self.cost = Cost(
            per_draw=SHUFFLE_FLOPS * n_samples * n_responses * n_products,
            per_feature=SHUFFLE_FLOPS * n_samples * n_products,
            per_value=(2 * n_samples + 50) * n_responses * n_products,
            draw_size=n_samples * (n_responses + n_products - 1),
            feature_size=n_samples * n_products,
            value_size=n_responses + n_products - 1,
        )

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        return self.read(device, features, self._permuted(device, start, stop))

    def can_sketch(self, features: np.ndarray) -> bool:
        return True

    def sketch(self, device: Device, features: np.ndarray, start: int, stop: int) -> Sketch:
        responses = self._permuted(device, start, stop)

        def exact(places: np.ndarray, draws: np.ndarray) -> Array:
            chosen = [y[:, device.upload(draws)] for y in responses]
            return self.read(device, features[places], chosen, PairedRows)[0]

        return Sketch(self.read(device, features, responses, SingleRows), exact)

    def _permuted(self, device: Device, start: int, stop: int) -> list[Array]:
        permuted = permuted_columns(device, self.permutations, self.responses, start, stop)
        return [self.nuisance.after_shuffling(device, y.T, keep_length=True).T for y in permuted]

    def read(
        self, device: Device, features: np.ndarray, responses: list[Array], form: RowForm = plain_rows
    ) -> Array:
        """The statistic for these rearrangements of the responses, each samples x draws."""
        columns = device.columns(self.columns, features)
        xp = namespace(columns)
        columns /= xp.sqrt(row_squares(columns))[:, None]
        rows = form(columns)
        values = [rows @ y for y in responses]
        if not self.equal_variance:
            squares = form(columns * columns)
            values = [
                self._studentized(device, rows, squares, slopes, y, response)
                for response, (slopes, y) in enumerate(zip(values, responses, strict=True))
            ]
        return values[0][:, None] if len(values) == 1 else xp.stack(values, axis=1)

    def _studentized(
        self, device: Device, rows: Array, squares: Array, slopes: Array, y: Array, response: int
    ) -> Array:
        """The slopes over the root of Σ g (x - slope y)², expanded into matrix products with x and x²."""
        xp, weights = namespace(y), _hc2_weights(y, device.resident(self.nuisance.free_shares))
        weighted_squares = squares @ weights
        if self.is_two_valued[response]:
            pulls, factor = slopes, float(self.weighted_squares[response])
        else:
            weights *= y
            pulls, factor = rows @ (2 * weights - xp.einsum("nd,nd->d", weights, y) * y), 1.0
        limits = factor, LEAST_VARIANCE / len(y), LEAST_LEFT if slopes.dtype == np.float32 else 0.0
        return device.studentize(slopes, weighted_squares, pulls, limits)


def _hc2_weights(y: Array, free_shares: Array) -> Array:
    """g = y² / (1 - leverage), for y of unit length. The design leaves the samples their `free_shares`."""
    xp, squares = namespace(y), y * y
    rest = xp.subtract(free_shares, squares)
    squares /= xp.maximum(rest, 1e-6, out=rest)
    return squares
