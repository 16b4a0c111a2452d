"""A training set in its own eigenbasis, and held-out predictions from it for many responses at once."""

from dataclasses import dataclass, replace

import numpy as np

from gpuperm_kernels import draws
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import Columns, HeldColumns, blocks
from gpuperm_kernels.device import Device
from gpuperm_kernels.mixing import unmixed
from gpuperm_kernels.recipe import Recipe, Statistic
from gpuperm_kernels.response_refits import ResponseRefits
from gpuperm_kernels.spectrum import GRAM_CONDITION, compress, decompose


@dataclass(frozen=True)
class Fold:
    """With the training rows of X = U S V':

    ones : (n,). All 1, unless the rows are rotated.
    basis : (r + 1, training rows). U', and then the weights of a mean.
    predictor : (held out, r). X_test V S⁻¹, which takes a training score to the held-out samples' scores.
    """

    train: np.ndarray
    held_out: np.ndarray
    ones: np.ndarray
    basis: np.ndarray
    predictor: np.ndarray
    singular_values: np.ndarray

    def project(self, device: Device, responses: Array) -> tuple[Array, Array]:
        """The coordinates (q, r, draws) and the means (q, 1, draws) of the training rows of responses."""
        projected = device.resident(self.basis) @ self._training(device, responses)
        return projected[:, :-1], projected[:, -1:]

    def variances(self, device: Device, responses: Array, means: Array, mixing: np.ndarray) -> Array:
        """Those of the user's responses on the training rows; 1 for a constant one, which has no scale."""
        xp, ones = namespace(responses), self.ones[self.train]
        centre = means if (ones == 1).all() else device.upload(ones[:, None]) * means
        deviations = unmixed(device, self._training(device, responses) - centre, mixing)
        variances = xp.einsum("qnd,qnd->qd", deviations, deviations) / float(ones @ ones)
        return xp.where(variances > 1e-12, variances, 1.0)

    def _training(self, device: Device, responses: Array) -> Array:
        return responses.take(device.resident(self.train), axis=1) if len(self.held_out) else responses

    def capped(self, recipe: Recipe, n_responses: int) -> Recipe:
        """As much of the recipe as the rank allows: predictive components go first, to one per response."""
        rank = len(self.singular_values)
        n_kept = np.count_nonzero(self.singular_values > recipe.tol) if recipe.cuts else rank
        n_orthogonal = int(max(0, min(recipe.n_orthogonal, rank - n_responses, n_kept)))
        return replace(
            recipe, n_orthogonal=n_orthogonal, n_components=min(recipe.n_components, rank - n_orthogonal)
        )


def make_fold(columns: Columns, ones: np.ndarray, is_held: np.ndarray, offset: float, try_gram: bool) -> Fold:
    """`columns` have all n rows, centred and scaled by the training rows. `offset` is as for `decompose`."""
    n_features = columns.shape[1]
    train, held_out = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    vectors, values, predictor = np.empty((len(train), 0)), np.empty(0), np.empty((len(held_out), 0))
    if try_gram and n_features >= len(train) > 1:
        gram = np.asarray(sum(block.T @ block for block in blocks(columns)))[:, train]
        eigenvalues, basis = np.linalg.eigh(gram[train])
        if eigenvalues[1] * GRAM_CONDITION > eigenvalues[-1]:
            vectors, values = np.ascontiguousarray(basis[:, :0:-1]), np.sqrt(eigenvalues[:0:-1])
            predictor = gram[held_out] @ vectors / values**2
    if len(values) == 0 and len(train) > 1:
        factor = compress(columns)
        training = HeldColumns(factor[train].T)
        spectrum = decompose(training, 1, offset)
        vectors, values = spectrum.vectors, spectrum.singular_values
        predictor = factor[held_out] @ spectrum.weights(training, np.diag(values**-2))
    basis = np.ascontiguousarray(np.vstack([vectors.T, ones[train] / np.sum(ones[train] ** 2)]))
    return Fold(train, held_out, ones, basis, predictor, values)


class FoldModel:
    """One recipe on one fold.

    `mixing` (independent responses x the user's) is given if the user's responses are to be autoscaled
    on the training rows.
    """

    def __init__(self, fold: Fold, recipe: Recipe, n_responses: int, mixing: np.ndarray | None) -> None:
        self.fold, self.mixing, self.n_components = fold, mixing, recipe.n_components
        self.refits = ResponseRefits(
            fold.singular_values, n_responses, fold.capped(recipe, n_responses), Statistic.BETA_B
        )

    def fit(self, device: Device, responses: Array) -> tuple[Array, Array, Array]:
        """The training means (q, 1, draws), scores and loadings of responses (q, n, draws)."""
        fitted, means = self.fold.project(device, responses)
        if self.refits.recipe.n_components == 0:
            return means, fitted[:0], means[:0]
        if self.mixing is None:
            return means, *self.refits(device, fitted)
        # Scaling the user's responses weighs the independent ones by a root of M diag(1 / variance) M'.
        variances = self.fold.variances(device, responses, means, self.mixing)
        weights = device.upload(self.mixing[:, None] * self.mixing) @ (1 / variances)
        root = draws.cholesky(weights, 0 * weights[0])
        scores, loadings = self.refits(device, draws.times(root, fitted))
        draws.solve_upper(root, loadings.transpose(1, 0, 2))
        return means, scores, loadings

    def residuals(self, device: Device, responses: Array) -> Array:
        """Held-out residuals with 1, 2, ... components: (components, q, held out, draws)."""
        xp = namespace(responses)
        means, scores, loadings = self.fit(device, responses)
        held_out = device.resident(self.fold.held_out)
        left = responses.take(held_out, axis=1)
        left -= device.resident(self.fold.ones)[held_out, None] * means
        out = xp.empty((self.n_components, *left.shape))
        predicted = device.resident(self.fold.predictor) @ scores[self.refits.recipe.n_orthogonal :]
        if len(loadings):
            xp.multiply(predicted[:, None], loadings[:, :, None], out=out[: len(loadings)])
        for component in range(len(loadings)):
            left = xp.subtract(left, out[component], out=out[component])
        out[len(loadings) :] = left  # components beyond the fold's rank add nothing
        return out
