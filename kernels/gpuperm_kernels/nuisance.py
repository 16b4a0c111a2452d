"""What is projected out of X and y before a model sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuperm_kernels.arrays import Array, inverse_root, namespace
from gpuperm_kernels.device import Device

EXPLAINED = 1e-10
"""A column with less than this share of its length left after a projection has nothing of its own."""


def orthonormal_span(columns: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A basis of the `columns`, without what is rounding error beside their original `lengths`."""
    vectors, values, _ = np.linalg.svd(columns / np.where(lengths > 0, lengths, 1), full_matrices=False)
    return np.ascontiguousarray(vectors[:, values > EXPLAINED])


@dataclass(frozen=True)
class Nuisance:
    """The mean of each stratum, and the `covariates`: an orthonormal basis, centred within the strata.

    Strata are contiguous, and that of sample i begins at `stratum_starts[i]`.
    """

    stratum_starts: np.ndarray
    covariates: np.ndarray

    @classmethod
    def of(cls, stratum_starts: np.ndarray, terms: np.ndarray | None = None) -> "Nuisance":
        """`terms` is samples x columns of any kind."""
        means = cls(stratum_starts, np.empty((len(stratum_starts), 0)))
        if terms is None or not terms.shape[1]:
            return means
        basis = orthonormal_span(means.residuals(terms), np.linalg.norm(terms, axis=0))
        return cls(stratum_starts, np.ascontiguousarray(means.residuals(basis)))

    @classmethod
    def of_mean(cls, n_samples: int) -> "Nuisance":
        return cls.of(np.zeros(n_samples, np.uint32))

    @cached_property
    def _strata(self) -> tuple[np.ndarray, np.ndarray]:
        starts, sizes = np.unique(self.stratum_starts, return_counts=True)
        return starts.astype(np.intp), sizes

    @property
    def n_covariates(self) -> int:
        return self.covariates.shape[1]

    @property
    def n_directions(self) -> int:
        """The degrees of freedom that a column has left."""
        return len(self.stratum_starts) - len(self._strata[0]) - self.n_covariates

    @cached_property
    def free_shares(self) -> np.ndarray:
        """1 less each sample's leverage: (n, 1)."""
        sizes = self._strata[1]
        return 1 - (np.repeat(1 / sizes, sizes) + np.square(self.covariates).sum(axis=1))[:, None]

    def as_columns(self) -> np.ndarray:
        """Samples x terms."""
        return np.hstack([np.equal.outer(self.stratum_starts, self._strata[0]), self.covariates])

    def residualize(self, rows: np.ndarray) -> np.ndarray:
        """Project it out of each row (features x samples), in place."""
        starts, sizes = self._strata
        # Twice: the first means are rounded at the size of the data, which would leave a spurious direction.
        for _ in range(2):
            means = np.add.reduceat(rows, starts, axis=1) / sizes
            rows -= means if len(starts) == 1 else np.repeat(means, sizes, axis=1)
            if self.n_covariates:
                rows -= (rows @ self.covariates) @ self.covariates.T
        return rows

    def residuals(self, columns: np.ndarray) -> np.ndarray:
        """The same for a copy of samples x columns."""
        return self.residualize(np.array(columns.T, dtype=np.float64, order="C")).T

    def after_shuffling(self, device: Device, rows: Array, keep_length: bool) -> Array:
        """Residuals (..., samples) that were shuffled within the strata have covariates in them again."""
        if not self.n_covariates:
            return rows
        xp, basis = namespace(rows), device.resident(self.covariates)
        along = rows @ basis
        left = rows - along @ basis.T
        if keep_length:
            squares = xp.einsum("...i,...i->...", left, left)
            before = squares + xp.einsum("...i,...i->...", along, along)
            left *= (xp.sqrt(before) * inverse_root(squares, EXPLAINED**2 * before))[..., None]
        return left
