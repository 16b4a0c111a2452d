"""A training set in its own eigenbasis, and held-out predictions from it for many responses at once."""

from dataclasses import dataclass, replace

import numpy as np

from gpuperm_kernels import draws
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import Columns, HeldColumns, column_chunks
from gpuperm_kernels.device import Device
from gpuperm_kernels.draws import user_responses
from gpuperm_kernels.factorization import GRAM_CONDITION, compress, decompose
from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.refits.response import ResponseRefits
from gpuperm_kernels.stacked.pls import orthonormalize


@dataclass(frozen=True)
class TrainingSet:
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

    @property
    def n_directions(self) -> int:
        """The degrees of freedom of a centred training column."""
        return round(np.sum(self.ones[self.train] ** 2)) - 1

    def project(self, device: Device, responses: Array, with_outside: bool = False) -> tuple[Array, Array]:
        """The coordinates (q, r, draws) and the means (q, 1, draws) of the training rows of responses.

        `with_outside` appends q coordinates for the part outside the span of X.
        """
        training = self._training(device, responses)
        projected = device.resident(self.basis) @ training
        fitted, means = projected[:, :-1], projected[:, -1:]
        if with_outside:
            products = draws.cross_products(training) - (self.n_directions + 1) * draws.cross_products(means)
            fitted = namespace(fitted).concatenate([fitted, draws.outside_coordinates(products, fitted)], 1)
        return fitted, means

    def variances(self, device: Device, responses: Array, means: Array, response_map: np.ndarray) -> Array:
        """Those of the user's responses on the training rows; 1 for a constant one, which has no scale."""
        xp, ones = namespace(responses), self.ones[self.train]
        centre = means if (ones == 1).all() else device.upload(ones[:, None]) * means
        deviations = user_responses(device, self._training(device, responses) - centre, response_map)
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
            recipe,
            n_orthogonal=n_orthogonal,
            n_components=min(recipe.n_components, rank - n_orthogonal),
            ridges=recipe.ridges if n_orthogonal else (),
        )


def make_training_set(
    columns: Columns, ones: np.ndarray, is_held: np.ndarray, offset: float, try_gram: bool
) -> TrainingSet:
    """`columns` have all n rows, centred and scaled by the training rows. `offset` is as for `decompose`."""
    n_features = columns.shape[1]
    train, held_out = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    vectors, values, predictor = np.empty((len(train), 0)), np.empty(0), np.empty((len(held_out), 0))
    if try_gram and n_features >= len(train) > 1:
        gram = np.asarray(sum(chunk.T @ chunk for chunk in column_chunks(columns)))[:, train]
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
    return TrainingSet(train, held_out, ones, basis, predictor, values)


class TrainingSetModel:
    """One recipe on one fold.

    `response_map` (independent responses x the user's) is given if the user's responses are to be autoscaled
    on the training rows.
    """

    def __init__(
        self, fold: TrainingSet, recipe: Recipe, n_responses: int, response_map: np.ndarray | None
    ) -> None:
        self.fold, self.response_map, self.n_components = fold, response_map, recipe.n_components
        capped = fold.capped(recipe, n_responses)
        self.refits = ResponseRefits(
            fold.singular_values, fold.n_directions, n_responses, capped, Readout.BETA_B
        )

    def fit(self, device: Device, responses: Array) -> tuple[Array, Array, Array]:
        """The training means (q, 1, draws), scores and loadings of responses (q, n, draws)."""
        fitted, means = self.fold.project(device, responses, self.refits.reads_outside)
        if self.refits.recipe.n_components == 0:
            return means, fitted[:0], means[:0]
        if self.response_map is None:
            return means, *self.refits(device, fitted)
        # Scaling the user's responses weighs the independent ones by a root of M diag(1 / variance) M'.
        variances = self.fold.variances(device, responses, means, self.response_map)
        weights = device.upload(self.response_map[:, None] * self.response_map) @ (1 / variances)
        root = draws.cholesky(weights, 0 * weights[0])
        scores, loadings = self.refits(device, draws.times(root, fitted))
        draws.solve_upper(root, loadings.transpose(1, 0, 2))
        return means, scores, loadings

    def explained(self, device: Device, responses: Array) -> tuple[Array, Array]:
        """The sums of squares of the training X and Y that 1, 2, ... components explain: (k, draws) each."""
        xp, n_orthogonal = namespace(responses), self.refits.recipe.n_orthogonal
        _, scores, loadings = self.fit(device, responses)
        of_y = xp.sum(loadings**2, axis=1)
        if self.refits.recipe.ridges:  # shrunk scores are no longer orthonormal
            predictive, fitted = scores[n_orthogonal:], self.fold.project(device, responses)[0]
            along = xp.sum(xp.einsum("krd,qrd->kqd", predictive, fitted) * loadings, axis=1)
            of_y = draws.explained_squares(
                along, draws.cross_products(predictive), draws.cross_products(loadings)
            )
            scores = orthonormalize(scores.transpose(2, 1, 0)).transpose(2, 1, 0)
        of_x = device.upload(self.fold.singular_values**2) @ scores**2
        return xp.cumsum(of_x, axis=0)[n_orthogonal:], xp.cumsum(of_y, axis=0)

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
