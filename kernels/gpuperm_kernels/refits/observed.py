"""The model of the data as it was observed."""

from dataclasses import dataclass

import numpy as np

from gpuperm_kernels.arrays import row_squares
from gpuperm_kernels.columns import Columns, HeldColumns, hold, in_chunks
from gpuperm_kernels.factorization import Factorization
from gpuperm_kernels.nuisance import Nuisance
from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.stacked import diagonal


class Observed:
    """A fit of responses (n x q, linearly independent) on scaled columns, both free of the `nuisance`.

    `plain_factorization` is that of X, and `factorization` includes the ridge that these responses chose.
    `n_outside` counts the directions that a permuted column can take outside the latter.
    """

    def __init__(
        self,
        columns: Columns,
        plain: Factorization,
        responses: np.ndarray,
        recipe: Recipe,
        nuisance: Nuisance,
    ) -> None:
        self.columns, self.plain_factorization, self.responses = columns, plain, responses
        self.recipe, self.nuisance = recipe, nuisance
        self.factorization = factorization = plain.with_ridge(responses, nuisance.n_directions, recipe.ridges)
        self.n_outside = nuisance.n_directions - factorization.rank
        self.fitted = factorization.vectors.T @ responses
        self._held: tuple[np.ndarray, HeldColumns] | None = None
        self.removed, self.components = diagonal.fit(
            factorization.singular_values[:, None], self.fitted, recipe
        )

    @property
    def relative_ridge(self) -> float:
        """As a share of the mean eigenvalue of K."""
        total = self.plain_factorization.eigenvalues.sum()
        return float(self.factorization.ridge * self.nuisance.n_directions / total)

    def coefficients(self, statistic: Readout) -> np.ndarray:
        """beta_a if that is the statistic, and otherwise beta_b: features x q."""
        scores, duals, _, loadings = self.components
        duals = duals if statistic == Readout.BETA_A else scores / self.factorization.eigenvalues[:, None]
        return self.factorization.weights(self.columns, duals @ loadings)

    def coordinates(self, features: np.ndarray) -> np.ndarray:
        """U'x of those columns: (m, r)."""
        if (loadings := self.factorization.loadings) is not None:
            return loadings[features]
        if self._held is not None:
            held_features, held = self._held
            places = np.searchsorted(held_features, features).clip(max=len(held_features) - 1)
            if np.array_equal(held_features[places], features):
                return held.take(places)
        return self.columns.take(features) @ self.factorization.vectors

    def coordinate_norms(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """|weights * U'x| of those columns."""
        norms = in_chunks(
            lambda part: np.sqrt(row_squares(self.coordinates(part) * weights)), features, len(self.responses)
        )
        return np.concatenate([[], *norms])

    def rotated(self, features: np.ndarray) -> Columns:
        """U'X of those columns. If they are few enough to hold, `coordinates` reuses them."""
        columns = hold(RotatedColumns(self), features)
        if isinstance(columns, HeldColumns) and len(features):
            self._held = features, columns
        return columns


@dataclass(frozen=True)
class RotatedColumns:
    """U'X."""

    observed: Observed

    @property
    def shape(self) -> tuple[int, int]:
        return self.observed.factorization.rank, self.observed.columns.shape[1]

    def take(self, features: np.ndarray) -> np.ndarray:
        return self.observed.coordinates(features)


@dataclass(frozen=True)
class FilteredColumns:
    """Z = (I - TT')X, for orthonormal scores T."""

    columns: Columns
    scores: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns.shape

    def take(self, features: np.ndarray) -> np.ndarray:
        rows = self.columns.take(features)
        return rows - (rows @ self.scores) @ self.scores.T
