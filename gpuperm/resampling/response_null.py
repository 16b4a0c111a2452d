"""The response null: y is permuted, and the whole model is refitted, its ridge included."""

import numpy as np

from gpuperm.data.permutations import Permutations, permuted_columns
from gpuperm.execution.batches import Cost, fused_flops
from gpuperm.models.statistics import PermutedFits, Statistic
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import hold
from gpuperm_kernels.device import Device
from gpuperm_kernels.draws import cross_products, outside_coordinates, user_responses
from gpuperm_kernels.refits.observed import Observed, RotatedColumns
from gpuperm_kernels.refits.response import ResponseRefits


class ResponseNull:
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
        permuted = permuted_columns(device, self.permutations, self.observed.responses, start, stop)
        nuisance = self.observed.nuisance
        return self.read(
            device, features, [nuisance.after_shuffling(device, y.T, keep_length=False).T for y in permuted]
        )

    def read(self, device: Device, features: np.ndarray, responses: list[Array]) -> Array:
        """The statistic for these responses, each samples x draws."""
        observed, rank = self.observed, self.refits.rank
        xp, basis = namespace(responses[0]), device.resident(observed.plain_factorization.vectors)
        fitted = xp.stack([basis.T @ y for y in responses])
        if self.refits.reads_outside:
            products = cross_products(xp.stack(responses))
            fitted = xp.concatenate([fitted, outside_coordinates(products, fitted)], axis=1)
        vectors, loadings = self.refits(device, fitted)
        fits = PermutedFits(
            vectors=vectors[observed.recipe.n_orthogonal :],
            loadings=user_responses(device, loadings, self.response_map, axis=1),
            eigenvalues=device.resident(self.refits.eigenvalues)[:rank],
            coordinates=device.upload(self.coordinates.take(features)[:, :rank]),
            n_features=observed.columns.shape[1],
        )
        return self.statistic.of_permuted_responses(fits)

    def count_refits(self, draws: np.ndarray) -> int:
        return int(draws.max())
