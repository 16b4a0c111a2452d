"""Refits after the responses are permuted: K stays as it is, and diagonal."""

import numpy as np

from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.device import Device
from gpuperm_kernels.plan import Plan, secular_starts
from gpuperm_kernels.recipe import Recipe, Statistic
from gpuperm_kernels.stacked import diagonal


class ResponseRefits:
    def __init__(
        self, singular_values: np.ndarray, n_responses: int, recipe: Recipe, statistic: Statistic
    ) -> None:
        self.singular_values, self.recipe, self.statistic = singular_values, recipe, statistic
        self.eigenvalues = singular_values**2
        n_kept = np.count_nonzero(singular_values > recipe.tol) if recipe.cuts else len(singular_values)
        self.plan = Plan.of(recipe, statistic, int(n_kept))
        # Unrelated responses take little from any one direction, so score k starts near eigenvector k.
        count = recipe.n_orthogonal
        shifts = 0.9 * self.eigenvalues[:count] + 0.1 * np.append(self.eigenvalues, 0)[1 : count + 1]
        self.starts = secular_starts(
            self.eigenvalues, np.arange(count), shifts, np.arange(count), n_responses
        )

    def __call__(self, device: Device, fitted: Array) -> tuple[Array, Array]:
        """As `Device.refit_responses`, with every refit settled."""
        vectors, loadings = self.fused(device, fitted)
        xp = namespace(loadings)
        if len(fitted) > 1 and self.recipe.n_orthogonal:
            # A class that is absent from a training set leaves dependent responses, which the filters
            # cannot use.
            by_draw = xp.ascontiguousarray(fitted.transpose(2, 0, 1))
            squares = xp.linalg.eigvalsh(by_draw @ by_draw.mT)
            loadings = xp.where(squares[:, 0] > 1e-12 * squares[:, -1], loadings, xp.nan)
        if bool(xp.isfinite(xp.sum(loadings))):
            return vectors, loadings
        fitted, vectors, loadings = map(device.download, (fitted, vectors, loadings))
        for draw in np.flatnonzero(~np.isfinite(loadings).all(axis=(0, 1))):
            removed, components = diagonal.fit(
                self.singular_values[:, None], fitted[..., draw].T, self.recipe
            )
            duals = {Statistic.BETA_A: components.duals, Statistic.VIP: components.directions}
            kept: Array = duals.get(self.statistic, components.scores)
            vectors[..., draw] = np.hstack([removed, kept]).T
            loadings[..., draw] = components.loadings
        return device.upload(vectors), device.upload(loadings)

    def fused(self, device: Device, fitted: Array) -> tuple[Array, Array]:
        return device.refit_responses(
            device.resident(self.eigenvalues), device.resident(self.starts), fitted, self.plan
        )
