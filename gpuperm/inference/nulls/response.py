"""The response null."""

import numpy as np

from gpuperm.execution.batches import Cost
from gpuperm.inference.nulls.base import fused_flops, permuted_responses
from gpuperm.inference.permutations import Arrangements, Shuffles
from gpuperm_kernels.arrays import Array, inverse_root, namespace
from gpuperm_kernels.columns import hold
from gpuperm_kernels.device import Device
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
        (n_samples, rank), n_responses = observed.spectrum.vectors.shape, mixing.shape[1]
        self.refits = ResponseRefits(
            observed.spectrum.singular_values, len(mixing), observed.recipe, statistic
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
        basis = device.resident(self.observed.spectrum.vectors)
        permuted = permuted_responses(device, self.permutations, self.observed.responses, start, stop)
        return self.read(device, features, namespace(basis).stack([basis.T @ y for y in permuted]))

    def read(self, device: Device, features: np.ndarray, fitted: Array) -> Array:
        """The statistic for responses with the coordinates `fitted` (q, r, draws)."""
        vectors, loadings = self.refits(device, fitted)
        xp, vectors = namespace(vectors), vectors[self.observed.recipe.n_orthogonal :]
        eigenvalues = device.resident(self.refits.eigenvalues)
        coordinates = device.upload(self.coordinates.take(features))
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
