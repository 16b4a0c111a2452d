"""Refits after the responses are permuted: K stays as it is, and diagonal."""

import numpy as np

from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.device import Device
from gpuperm_kernels.plan import Plan, secular_starts
from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.ridge import RidgeChoice, most_likely
from gpuperm_kernels.stacked import diagonal


class ResponseRefits:
    """Each draw chooses its own ridge. `n_directions` is as for `RidgeChoice`.

    A ridge also sees the part of the responses outside the span of X. If there is one, `reads_outside` is
    set, and the coordinates that are passed end with its `draws.outside_coordinates`.
    """

    def __init__(
        self,
        singular_values: np.ndarray,
        n_directions: int,
        n_responses: int,
        recipe: Recipe,
        statistic: Readout,
    ) -> None:
        self.rank, self.recipe, self.statistic = len(singular_values), recipe, statistic
        self.reads_outside = bool(recipe.ridges) and self.rank < n_directions
        self.eigenvalues = np.append(singular_values**2, [0.0] * (n_responses * self.reads_outside))
        self.choice = RidgeChoice(self.eigenvalues, n_directions, recipe.ridges) if recipe.ridges else None
        n_kept = np.count_nonzero(singular_values > recipe.tol) if recipe.cuts else len(self.eigenvalues)
        self.plan = Plan.of(recipe, statistic, int(n_kept))._replace(has_ridge=int(bool(recipe.ridges)))
        # Unrelated responses take little from any one direction, so score k starts near eigenvector k.
        count = recipe.n_orthogonal
        shifts = 0.9 * self.eigenvalues[:count] + 0.1 * np.append(self.eigenvalues, 0)[1 : count + 1]
        self.starts = secular_starts(
            self.eigenvalues, np.arange(count), shifts, np.arange(count), n_responses
        )

    def ridges(self, device: Device, fitted: Array) -> Array:
        """(draws,)."""
        if self.choice is None:
            return namespace(fitted).zeros(fitted.shape[-1])
        return device.resident(self.choice.values)[most_likely(device.resident(self.choice.weights), fitted)]

    def __call__(self, device: Device, fitted: Array) -> tuple[Array, Array]:
        """As `Device.refit_responses`, with every refit settled, and only the coordinates within X."""
        vectors, loadings = self.fused(device, fitted)
        xp = namespace(loadings)
        if len(fitted) > 1 and self.recipe.n_orthogonal:
            # A class that is absent from a training set leaves dependent responses, which the filters
            # cannot use.
            by_draw = xp.ascontiguousarray(fitted.transpose(2, 0, 1))
            squares = xp.linalg.eigvalsh(by_draw @ by_draw.mT)
            loadings = xp.where(squares[:, 0] > 1e-12 * squares[:, -1], loadings, xp.nan)
        if not bool(xp.isfinite(xp.sum(loadings))):
            arrays = fitted, self.ridges(device, fitted), vectors, loadings
            fitted, ridges, vectors, loadings = map(device.download, arrays)
            for draw in np.flatnonzero(~np.isfinite(loadings).all(axis=(0, 1))):
                vectors[..., draw], loadings[..., draw] = self._stacked(fitted[..., draw].T, ridges[draw])
            vectors, loadings = device.upload(vectors), device.upload(loadings)
        return vectors[:, : self.rank], loadings

    def fused(self, device: Device, fitted: Array) -> tuple[Array, Array]:
        eigenvalues, starts = device.resident(self.eigenvalues), device.resident(self.starts)
        return device.refit_responses(eigenvalues, starts, fitted, self.ridges(device, fitted), self.plan)

    def _stacked(self, fitted: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        eigenvalues = self.eigenvalues[:, None] + ridge
        removed, components = diagonal.fit(np.sqrt(eigenvalues), fitted, self.recipe)
        duals = {Readout.BETA_A: components.duals, Readout.VIP: components.directions}
        if self.statistic in duals:
            return np.hstack([removed, duals[self.statistic]]).T, components.loadings
        shrinkage = self.eigenvalues[:, None] / eigenvalues
        return (shrinkage * np.hstack([removed, components.scores])).T, components.loadings
