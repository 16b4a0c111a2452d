"""What is projected out of X and y before a model sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Nuisance:
    """The mean of each stratum. Strata are contiguous, and that of sample i begins at `stratum_starts[i]`."""

    stratum_starts: np.ndarray

    @classmethod
    def of_mean(cls, n_samples: int) -> "Nuisance":
        return cls(np.zeros(n_samples, np.uint32))

    @cached_property
    def _strata(self) -> tuple[np.ndarray, np.ndarray]:
        starts, sizes = np.unique(self.stratum_starts, return_counts=True)
        return starts.astype(np.intp), sizes

    @property
    def n_directions(self) -> int:
        """The degrees of freedom that a column has left."""
        return len(self.stratum_starts) - len(self._strata[0])

    @cached_property
    def free_shares(self) -> np.ndarray:
        """1 less each sample's leverage: (n, 1)."""
        sizes = self._strata[1]
        return 1 - np.repeat(1 / sizes, sizes)[:, None]

    def as_columns(self) -> np.ndarray:
        """Samples x terms."""
        return 1.0 * np.equal.outer(self.stratum_starts, self._strata[0])

    def residualize(self, rows: np.ndarray) -> np.ndarray:
        """Project it out of each row (features x samples), in place."""
        starts, sizes = self._strata
        # Twice: the first means are rounded at the size of the data, which would leave a spurious direction.
        for _ in range(2):
            means = np.add.reduceat(rows, starts, axis=1) / sizes
            rows -= means if len(starts) == 1 else np.repeat(means, sizes, axis=1)
        return rows

    def residuals(self, columns: np.ndarray) -> np.ndarray:
        """The same for a copy of samples x columns."""
        return self.residualize(np.array(columns.T, dtype=np.float64, order="C")).T
