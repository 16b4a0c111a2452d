"""A matrix read a few columns at a time, so that a large one is never held whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

BLOCK_VALUES = 1 << 22


class Columns(Protocol):
    @property
    def shape(self) -> tuple[int, int]:
        """Samples, features."""

    def take(self, features: np.ndarray) -> np.ndarray:
        """Those columns as the rows of a new C-ordered float64 array."""


@dataclass(frozen=True)
class HeldColumns:
    """Columns in memory. `rows` is features x samples."""

    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape[1], self.rows.shape[0]

    def take(self, features: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.rows[features], dtype=np.float64)


def feature_blocks(features: np.ndarray, n_samples: int) -> Iterator[np.ndarray]:
    size = max(1, BLOCK_VALUES // n_samples)
    return (features[first : first + size] for first in range(0, len(features), size))


def blocks(columns: Columns, features: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Those columns, or all, in order, as blocks of features x samples."""
    n_samples, n_features = columns.shape
    return map(
        columns.take, feature_blocks(np.arange(n_features) if features is None else features, n_samples)
    )


def transposed_times(columns: Columns, vectors: np.ndarray) -> np.ndarray:
    """X' vectors."""
    return np.concatenate([block @ vectors for block in blocks(columns)])
