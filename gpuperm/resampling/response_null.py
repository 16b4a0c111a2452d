"""The response null: y is permuted, and the whole model is refitted, its ridge included."""

from dataclasses import replace

import numpy as np

from gpuperm.data.permutations import Permutations, permuted_columns
from gpuperm.execution.batches import Cost, fused_flops
from gpuperm.models.statistics import PermutedFits, Statistic
from gpuperm.resampling.screening import Sketch
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import hold
from gpuperm_kernels.device import Device
from gpuperm_kernels.draws import cross_products, outside_coordinates, user_responses
from gpuperm_kernels.products import PairedRows, SingleRows
from gpuperm_kernels.refits.observed import Observed, RotatedColumns
from gpuperm_kernels.refits.response import ResponseRefits


class ResponseNull:
    least_margin, most_doubts = 2e-4, 0.003

    def __init__(
        self, observed: Observed, response_map: np.ndarray, statistic: Statistic, permutations: Permutations
    ) -> None:
        self.observed, self.response_map = observed, response_map
        self.statistic, self.permutations = statistic, permutations
        plain, recipe, n_features = observed.plain_factorization, observed.recipe, observed.columns.shape[1]
        self.refits = ResponseRefits(
            plain.singular_values,
            observed.nuisance.n_directions,
            len(response_map),
            recipe,
            statistic.readout,
        )
        self.coordinates = hold(RotatedColumns(observed), np.arange(n_features))
        self.name, self.n_arrangements = (
            f"response {permutations.count}",
            np.full(n_features, permutations.count),
        )
        (n_samples, rank), n_responses = plain.vectors.shape, response_map.shape[1]
        n_steps = recipe.n_components + 2 * recipe.n_orthogonal
        n_products = n_responses if statistic.is_coefficient else recipe.n_components
        self.cost = Cost(
            per_draw=2 * n_responses * fused_flops(n_samples, rank, 1, n_steps),
            per_feature=2 * n_samples * rank,
            per_value=(2 * rank + 100) * n_products,
            draw_size=n_samples * n_responses + rank * n_steps,
            feature_size=n_samples,
            value_size=n_products,
        )

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        return self.read(device, features, self._permuted(device, start, stop))

    def can_sketch(self, features: np.ndarray) -> bool:
        return True

    def sketch(self, device: Device, features: np.ndarray, start: int, stop: int) -> Sketch:
        """Each fit serves every feature and chooses a ridge, so only reading the features is in float32."""
        fits = self._fit(device, features, self._permuted(device, start, stop))

        def exact(places: np.ndarray, draws: np.ndarray) -> Array:
            rows, chosen = PairedRows(fits.coordinates[device.upload(places)]), device.upload(draws)
            vectors, loadings = fits.vectors[..., chosen], fits.loadings[..., chosen]
            paired = replace(fits, vectors=vectors, loadings=loadings, coordinates=rows)
            return self.statistic.of_permuted_responses(paired)[0]

        rough = replace(fits, coordinates=SingleRows(fits.coordinates))
        return Sketch(self.statistic.of_permuted_responses(rough), exact)

    def _permuted(self, device: Device, start: int, stop: int) -> list[Array]:
        permuted = permuted_columns(device, self.permutations, self.observed.responses, start, stop)
        return [self.observed.nuisance.after_shuffling(device, y.T, keep_length=False).T for y in permuted]

    def read(self, device: Device, features: np.ndarray, responses: list[Array]) -> Array:
        """The statistic for these responses, each samples x draws."""
        return self.statistic.of_permuted_responses(self._fit(device, features, responses))

    def _fit(self, device: Device, features: np.ndarray, responses: list[Array]) -> PermutedFits:
        observed, rank = self.observed, self.refits.rank
        xp, basis = namespace(responses[0]), device.resident(observed.plain_factorization.vectors)
        fitted = xp.stack([basis.T @ y for y in responses])
        if self.refits.reads_outside:
            products = cross_products(xp.stack(responses))
            fitted = xp.concatenate([fitted, outside_coordinates(products, fitted)], axis=1)
        vectors, loadings = self.refits(device, fitted)
        return PermutedFits(
            vectors=vectors[observed.recipe.n_orthogonal :],
            loadings=user_responses(device, loadings, self.response_map, axis=1),
            eigenvalues=device.resident(self.refits.eigenvalues)[:rank],
            coordinates=device.columns(self.coordinates, features)[:, :rank],
            n_features=observed.columns.shape[1],
        )

    def count_refits(self, draws: np.ndarray) -> int:
        return int(draws.max())
