"""The model of the data as it was observed."""

from dataclasses import dataclass

import numpy as np

from gpuperm_kernels.columns import Columns, feature_blocks
from gpuperm_kernels.recipe import Recipe, Statistic
from gpuperm_kernels.spectrum import Spectrum
from gpuperm_kernels.stacked import diagonal


class Observed:
    """A fit of centred responses (n x q, linearly independent) on scaled columns.

    `firsts[i]` is the first row of row i's block; every column is centred within each block.
    `plain_spectrum` is that of X, and `spectrum` includes the ridge that these responses chose.
    """

    def __init__(
        self, columns: Columns, spectrum: Spectrum, responses: np.ndarray, recipe: Recipe, firsts: np.ndarray
    ) -> None:
        self.columns, self.plain_spectrum, self.responses = columns, spectrum, responses
        self.recipe, self.firsts = recipe, firsts
        self.n_directions = len(firsts) - len(np.unique(firsts))
        self.spectrum = spectrum = spectrum.with_ridge(responses, self.n_directions, recipe.ridges)
        self.fitted = spectrum.vectors.T @ responses
        self.removed, self.components = diagonal.fit(spectrum.singular_values[:, None], self.fitted, recipe)

    def coefficients(self, statistic: Statistic) -> np.ndarray:
        """beta_a if that is the statistic, and otherwise beta_b: features x q."""
        scores, duals, _, loadings = self.components
        duals = duals if statistic == Statistic.BETA_A else scores / self.spectrum.eigenvalues[:, None]
        return self.spectrum.weights(self.columns, duals @ loadings)

    def standard_errors(self, features: np.ndarray) -> np.ndarray:
        """|K⁺x| of those columns: a least-squares coefficient's standard error, in units of the noise."""
        return self.coordinate_norms(features, 1 / self.spectrum.eigenvalues)

    def coordinates(self, features: np.ndarray) -> np.ndarray:
        """U'x of those columns: (m, r)."""
        if (loadings := self.spectrum.loadings) is not None:
            return loadings[features]
        return self.columns.take(features) @ self.spectrum.vectors

    def coordinate_norms(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """|weights * U'x| of those columns."""
        parts = feature_blocks(features, len(self.firsts))
        return np.concatenate(
            [[], *(np.linalg.norm(self.coordinates(part) * weights, axis=1) for part in parts)]
        )


@dataclass(frozen=True)
class RotatedColumns:
    """U'X."""

    observed: Observed

    @property
    def shape(self) -> tuple[int, int]:
        return self.observed.spectrum.rank, self.observed.columns.shape[1]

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
