"""A matrix read a few columns at a time, so that a large one is never held whole."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

CACHED_VALUES = 1 << 16
CHUNK_VALUES = 1 << 21
HELD_VALUES = 3 << 23

THREADED_VALUES = 1 << 21
"""A pass over fewer values does not repay handing it to threads."""

chunk_mapper: ContextVar[Callable[..., Iterator[Any]]] = ContextVar("chunk_mapper", default=map)
"""A run sets this to the `map` of its threads. They do not inherit it, so none waits for another."""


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


def feature_chunks(features: np.ndarray, n_samples: int) -> Iterator[np.ndarray]:
    # Small enough for the L2 cache, unless adding up the blocks' Gram matrices would then cost more.
    size = max(1, min(CHUNK_VALUES // n_samples, max(CACHED_VALUES // n_samples, 2 * n_samples)))
    return (features[first : first + size] for first in range(0, len(features), size))


def in_chunks[Part](
    function: Callable[[np.ndarray], Part], features: np.ndarray, n_samples: int
) -> list[Part]:
    """`function` of each chunk of the features, in order; for a large matrix, on the run's threads."""
    size = max(1, 4 * CACHED_VALUES // n_samples)
    mapper = chunk_mapper.get() if len(features) * n_samples > THREADED_VALUES else map
    return list(mapper(function, (features[first : first + size] for first in range(0, len(features), size))))


def over_columns[Part](function: Callable[[np.ndarray], Part], columns: Columns) -> list[Part]:
    """The same for all the columns, each chunk as a block of features x samples."""
    n_samples, n_features = columns.shape
    return in_chunks(lambda part: function(columns.take(part)), np.arange(n_features), n_samples)


def column_chunks(columns: Columns, features: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Those columns, or all, in order, as blocks of features x samples."""
    n_samples, n_features = columns.shape
    return map(
        columns.take, feature_chunks(np.arange(n_features) if features is None else features, n_samples)
    )


def transposed_times(columns: Columns, vectors: np.ndarray) -> np.ndarray:
    """X' vectors."""
    return np.concatenate(over_columns(lambda chunk: chunk @ vectors, columns))


@dataclass(frozen=True)
class ChosenColumns:
    columns: Columns
    features: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns.shape[0], len(self.features)

    def take(self, features: np.ndarray) -> np.ndarray:
        return self.columns.take(self.features[features])


@dataclass(frozen=True)
class ScaledColumns:
    columns: Columns
    factors: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns.shape

    def take(self, features: np.ndarray) -> np.ndarray:
        rows = self.columns.take(features)
        rows *= self.factors[features, None]
        return rows


def hold(columns: Columns, features: np.ndarray) -> Columns:
    """Those columns: in memory if they are few enough, and otherwise read as they are needed."""
    n_samples = columns.shape[0]
    if len(features) * n_samples > HELD_VALUES:
        return ChosenColumns(columns, features)
    rows = np.empty((len(features), n_samples))

    def fill(places: np.ndarray) -> None:
        rows[places] = columns.take(features[places])

    in_chunks(fill, np.arange(len(features)), n_samples)
    return HeldColumns(rows)
