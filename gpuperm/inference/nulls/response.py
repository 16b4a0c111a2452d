"""The response null."""

import numpy as np

from gpuperm.execution.batches import Cost
from gpuperm.inference.nulls.base import fused_flops, permuted_responses
from gpuperm.inference.permutations import Arrangements, Shuffles
from gpuperm_kernels.arrays import Array, inverse_root, namespace
from gpuperm_kernels.columns import hold
from gpuperm_kernels.device import Device
from gpuperm_kernels.draws import outside_coordinates
from gpuperm_kernels.mixing import unmixed
from gpuperm_kernels.observed import Observed, RotatedColumns
from gpuperm_kernels.recipe import Statistic
from gpuperm_kernels.response_refits import ResponseRefits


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
        (n_samples, rank), n_responses = observed.plain_spectrum.vectors.shape, mixing.shape[1]
        self.refits = ResponseRefits(
            observed.plain_spectrum.singular_values,
            observed.n_directions,
            len(mixing),
            observed.recipe,
            statistic,
        )
        self.coordinates = hold(RotatedColumns(observed), np.arange(observed.columns.shape[1]))
        n_steps = observed.recipe.n_components + 2 * observed.recipe.n_orthogonal
        n_products = observed.recipe.n_components if statistic == Statistic.VIP else n_responses
        self.cost = Cost(
            per_draw=2 * n_responses * fused_flops(n_samples, rank, 1, n_steps),
            per_feature=2 * n_samples * rank,
            per_value=(2 * rank + 100) * n_products,
            draw_size=n_samples * n_responses + rank * n_steps,
            feature_size=n_samples,
            value_size=n_products,
        )

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        permuted = permuted_responses(device, self.permutations, self.observed.responses, start, stop)
        return self.read(device, features, permuted)

    def read(self, device: Device, features: np.ndarray, responses: list[Array]) -> Array:
        """The statistic for these responses, each samples x draws."""
        observed, rank = self.observed, self.refits.rank
        xp, basis = namespace(responses[0]), device.resident(observed.plain_spectrum.vectors)
        fitted = xp.stack([basis.T @ y for y in responses])
        if self.refits.reads_outside:  # no permutation changes the responses' cross-products
            products = device.upload((observed.responses.T @ observed.responses)[..., None])
            fitted = xp.concatenate([fitted, outside_coordinates(products, fitted)], axis=1)
        vectors, loadings = self.refits(device, fitted)
        vectors = vectors[observed.recipe.n_orthogonal :]
        eigenvalues = device.resident(self.refits.eigenvalues)[:rank]
        coordinates = device.upload(self.coordinates.take(features)[:, :rank])
        if self.statistic == Statistic.VIP:
            explained = xp.sum(loadings**2, axis=1)
            shares = explained * inverse_root((eigenvalues @ vectors**2) * xp.sum(explained, axis=0)) ** 2
            weights = coordinates @ (vectors * xp.sqrt(self.observed.columns.shape[1] * shares)[:, None])
            squares = xp.einsum("kfd,kfd->fd", weights, weights)
            return xp.sqrt(squares, out=squares)[:, None]
        loadings = unmixed(device, loadings, self.mixing, axis=1)
        duals = sum(vector * loading[:, None] for vector, loading in zip(vectors, loadings, strict=True))
        if self.statistic == Statistic.BETA_B:
            duals = duals / eigenvalues[:, None]
        return (coordinates @ (duals * inverse_root(eigenvalues @ duals**2)[:, None])).transpose(1, 0, 2)

    def count_refits(self, draws: np.ndarray) -> int:
        return int(draws.max())
