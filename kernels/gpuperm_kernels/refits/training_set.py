"""A training set in its own eigenbasis, and held-out predictions from it for many responses at once."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from gpuperm_kernels import draws
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import Columns, HeldColumns
from gpuperm_kernels.device import HOST, Device, Memory
from gpuperm_kernels.draws import user_responses
from gpuperm_kernels.factorization import compress, decompose, gram_matrix, leading_eigenpairs
from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.refits.response import ResponseRefits
from gpuperm_kernels.stacked.pls import orthonormalize

UNSEEN = 1e-6
"""Terms have unit length over all samples. A direction with less in the training rows is not fitted."""


@dataclass(frozen=True)
class Adjustment:
    """The mean, or a design's terms, as one training set estimates them.

    terms : (n, m). Orthonormal on the training rows, and continued on the others, so that
        terms @ (terms[train]' v[train]) is the part of v that they predict.
    n_samples, n_directions : of the training set, whose rows may be rotated into fewer.
    """

    is_held: np.ndarray
    terms: np.ndarray
    n_samples: int
    n_directions: int


@dataclass(frozen=True)
class RowTerms:
    """What every training set fits anew and takes out of all rows: the mean, or a design's `terms` (n, m).

    A row stands for `counts` samples, with `degrees` of freedom; these are not 1 if the rows were rotated,
    or centred within subjects.
    """

    terms: np.ndarray
    counts: np.ndarray
    degrees: np.ndarray

    def fitted_without(self, is_held: np.ndarray) -> Adjustment:
        _, values, axes = np.linalg.svd(self.terms[~is_held], full_matrices=False)
        is_known = values > UNSEEN  # a block with no training sample has no estimate
        terms = self.terms @ (axes[is_known].T / values[is_known])
        n_samples, degrees = (round(each[~is_held].sum()) for each in (self.counts, self.degrees))
        return Adjustment(is_held, terms, n_samples, degrees - terms.shape[1])


@dataclass(frozen=True)
class TrainingSet:
    """With the training rows of X = U S V':

    basis : (r + m, training rows). U', and then the adjustment's terms.
    predictor : (held out, r). X_test V S⁻¹, which takes a training score to the held-out samples' scores.
    """

    train: np.ndarray
    held_out: np.ndarray
    adjustment: Adjustment
    basis: np.ndarray
    predictor: np.ndarray
    singular_values: np.ndarray

    @property
    def vectors(self) -> np.ndarray:
        """U."""
        return self.basis[: len(self.singular_values)].T

    def project(self, device: Device, responses: Array, with_outside: bool = False) -> tuple[Array, Array]:
        """The coordinates (q, r, draws) of the training rows of responses, and their effects (q, m, draws).

        `with_outside` appends q coordinates for the part outside the span of X and of the terms.
        """
        training, rank = self._training(device, responses), len(self.singular_values)
        projected = device.resident(self.basis) @ training
        fitted, effects = projected[:, :rank], projected[:, rank:]
        if with_outside:
            outside = draws.outside_coordinates(draws.cross_products(training), projected)
            fitted = namespace(fitted).concatenate([fitted, outside], 1)
        return fitted, effects

    def adjusted(self, device: Device, responses: Array, effects: Array, rows: np.ndarray) -> Array:
        """Those rows of the responses, less what the terms predict."""
        places = device.resident(rows)
        values, terms = responses.take(places, axis=1), device.resident(self.adjustment.terms)[places]
        values -= terms * effects if terms.shape[1] == 1 else terms @ effects  # the first is quicker
        return values

    def unexplained(self, device: Device, responses: Array) -> Array:
        """The held-out rows of the responses, less what the terms alone predict."""
        terms = device.resident(self.basis)[len(self.singular_values) :]
        return self.adjusted(device, responses, terms @ self._training(device, responses), self.held_out)

    def variances(self, device: Device, responses: Array, effects: Array, response_map: np.ndarray) -> Array:
        """Those of the user's responses on the training rows; 1 for a constant one, which has no scale."""
        xp = namespace(responses)
        deviations = user_responses(
            device, self.adjusted(device, responses, effects, self.train), response_map
        )
        variances = xp.einsum("qnd,qnd->qd", deviations, deviations) / self.adjustment.n_samples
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


class DerivedColumns(Columns, Protocol):
    def read(self, device: Memory, features: np.ndarray) -> Array:
        """As `take`, but worked out on that device."""


def make_training_set(
    columns: DerivedColumns, adjustment: Adjustment, offset: float, try_gram: bool, device: Memory = HOST
) -> TrainingSet:
    """`columns` have all n rows, adjusted and scaled by the training rows. `offset` is as for `decompose`."""
    train, held_out = np.flatnonzero(~adjustment.is_held), np.flatnonzero(adjustment.is_held)
    rank = min(adjustment.n_directions, len(train))
    vectors, values, predictor = np.empty((len(train), 0)), np.empty(0), np.empty((len(held_out), 0))
    if try_gram and rank > 0 and columns.shape[1] >= len(train):
        gram = gram_matrix(partial(columns.read, device), columns.shape, device)[:, device.upload(train)]
        if (pairs := leading_eigenpairs(gram[device.upload(train)], rank, device)) is not None:
            (eigenvalues, found), xp = pairs, namespace(gram)
            basis = device.share(xp.concatenate([found.T, device.upload(adjustment.terms[train].T)]))
            predictor = device.share(gram[device.upload(held_out)] @ found / device.upload(eigenvalues))
            return TrainingSet(train, held_out, adjustment, basis, predictor, np.sqrt(eigenvalues))
    if rank > 0:
        factor = compress(columns)
        training = HeldColumns(factor[train].T)
        factorization = decompose(training, len(train) - rank, offset)
        vectors, values = factorization.vectors, factorization.singular_values
        predictor = factor[held_out] @ factorization.weights(training, np.diag(values**-2))
    basis = np.ascontiguousarray(np.vstack([vectors.T, adjustment.terms[train].T]))
    return TrainingSet(train, held_out, adjustment, basis, predictor, values)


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
            fold.singular_values, fold.adjustment.n_directions, n_responses, capped, Readout.BETA_B
        )

    def fit(self, device: Device, responses: Array) -> tuple[Array, Array, Array]:
        """The terms' effects (q, m, draws), scores and loadings of responses (q, n, draws)."""
        fitted, effects = self.fold.project(device, responses, self.refits.reads_outside)
        if self.refits.recipe.n_components == 0:
            return effects, fitted[:0], fitted[:0, :1]
        if self.response_map is None:
            return effects, *self.refits(device, fitted)
        # Scaling the user's responses weighs the independent ones by a root of M diag(1 / variance) M'.
        variances = self.fold.variances(device, responses, effects, self.response_map)
        weights = device.upload(self.response_map[:, None] * self.response_map) @ (1 / variances)
        root = draws.cholesky(weights, 0 * weights[0])
        scores, loadings = self.refits(device, draws.times(root, fitted))
        draws.solve_upper(root, loadings.transpose(1, 0, 2))
        return effects, scores, loadings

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
        effects, scores, loadings = self.fit(device, responses)
        left = self.fold.adjusted(device, responses, effects, self.fold.held_out)
        out = xp.empty((self.n_components, *left.shape))
        predicted = device.resident(self.fold.predictor) @ scores[self.refits.recipe.n_orthogonal :]
        if len(loadings):
            xp.multiply(predicted[:, None], loadings[:, :, None], out=out[: len(loadings)])
        for component in range(len(loadings)):
            left = xp.subtract(left, out[component], out=out[component])
        out[len(loadings) :] = left  # components beyond the fold's rank add nothing
        return out
