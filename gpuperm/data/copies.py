"""Samples that repeat another, exactly or nearly. Neither search looks at y."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from gpuperm.wording import some
from gpuperm_kernels.columns import CHUNK_VALUES

CHANCE = 0.05
"""Equal rows count as copies if a table like this one would hold such a pair less often than this."""

MOST_COMPARED = 2000
"""That chance is judged on at most this many features."""

NEAR = 0.2
"""Near copies are closer to each other than this share of their distance to the next sample."""

MOST_NEAR_COPIES = 4
FEWEST_FEATURES = 10
MOST_SAMPLES_PER_FEATURE = 10
"""With fewer features than these limits allow, samples lie close by chance, and a model cannot recall one."""


def copy_codes(X: np.ndarray) -> np.ndarray:
    """A code for each row, shared only by identical rows.

    Rows of a few coarse values, as in a designed experiment, are equal without being copies.
    """
    codes, suspects, first, width = np.zeros(len(X), np.uint64), np.arange(len(X)), 0, 16
    while len(suspects) and first < X.shape[1]:  # most tables have no suspect left after the first columns
        bits = _comparable(X[suspects, first : first + width]).view(np.uint64)
        codes[suspects] = codes[suspects] * np.uint64(31) + _row_hashes(bits)
        suspects = suspects[pd.Series(codes[suspects]).duplicated(keep=False)]
        first, width = first + width, max(16, CHUNK_VALUES // max(len(suspects), 1))
    if len(suspects):
        log_chances = _log_chances(X, suspects)
        suspects = suspects[log_chances + np.log(len(X) ** 2 / 2) < np.log(CHANCE)]
    copies = np.arange(len(X))
    copies[suspects] = pd.Series(suspects).groupby(codes[suspects]).transform("min")
    return copies


def linked(groups: np.ndarray, links: np.ndarray) -> np.ndarray:
    """The groups, merged wherever two of them hold rows with the same link."""
    if len(np.unique(links)) == len(links):
        return groups
    membership = csr_array((np.ones(len(groups)), (groups, links)))
    return connected_components(membership @ membership.T, directed=False)[1][groups]


def _comparable(values: np.ndarray) -> np.ndarray:
    """With one spelling of 0 and of NaN."""
    return np.nan_to_num(values.astype(np.float64), nan=np.inf) + 0.0


def _row_hashes(bits: np.ndarray) -> np.ndarray:
    factors = np.random.default_rng(0).integers(1 << 63, size=bits.shape[1], dtype=np.uint64) | np.uint64(1)
    return pd.util.hash_array(bits.ravel()).reshape(bits.shape) @ factors


def _log_chances(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The log of the chance of drawing each of the `rows`, feature by feature, from the table's values."""
    logs = np.zeros(len(rows))
    for column in X[:, :: -(-X.shape[1] // MOST_COMPARED)].T:
        _, which, counts = np.unique(column, return_inverse=True, return_counts=True)
        logs += np.log(counts[which[rows]] / len(X))
    return logs


def near_copies(scores: np.ndarray, n_features: int, groups: np.ndarray) -> np.ndarray:
    """The samples that nearly repeat one outside their own group. `scores` has the distances of scaled X."""
    n_samples, n_neighbours = len(scores), min(MOST_NEAR_COPIES + 1, len(scores) // 2)
    if n_features < max(FEWEST_FEATURES, n_samples / MOST_SAMPLES_PER_FEATURE):
        return np.empty(0, int)
    squares, found = np.square(scores).sum(axis=1), []
    is_blank = squares < 1e-12 * squares.mean()
    for rows in np.array_split(np.arange(n_samples), 1 + n_samples**2 // CHUNK_VALUES):
        distances = squares[rows, None] + squares - 2 * scores[rows] @ scores.T
        # A sample that is alone in its block has nothing left, and so would equal all others like it.
        distances[(groups[rows, None] == groups) | is_blank[rows, None] | is_blank] = np.inf
        nearest = np.sort(np.partition(distances, n_neighbours - 1, axis=1)[:, :n_neighbours], axis=1)
        is_apart = np.isfinite(nearest[:, 1:]) & (nearest[:, 1:] > 1e-12 * squares.mean())
        found.append(rows[(is_apart & (nearest[:, :-1] < NEAR**2 * nearest[:, 1:])).any(axis=1)])
    return np.concatenate(found)


def near_copies_note(names: np.ndarray) -> list[str]:
    if not len(names):
        return []
    which = "Sample {} is a near-duplicate" if len(names) == 1 else "Samples {} are near-duplicates"
    return [
        f"{which.format(some(names, 8))} of another sample. If they are repeated measurements of one "
        "specimen, they flatter Q² and the p-values: pass the specimens as groups."
    ]
