"""Sets of features, from the ways in which users give them. None of these looks at y."""

import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.data.dataset import Dataset
from gpuperm.data.matrix import Matrix
from gpuperm.options import check_count
from gpuperm.spectra import axis_of, bands, gaps, numbered_axis, spell
from gpuperm.wording import counted, some
from gpuperm_kernels.arrays import row_squares
from gpuperm_kernels.columns import feature_chunks

DEFAULT_SETS, LEAST_DEFAULT_SIZE = 20, 3
SMOOTH = 0.9
"""Numbered columns are a spectrum if half of them correlate at least this well with the next."""

_SPECTRAL_WORD = re.compile(r"(wl|wn|wave|lambda|nm|ppm|nir|band|channel|spec|abs)[a-z]*[\W_]*-?\d", re.I)
_FORMS = (
    "sets must be a number of bands or clusters, a list of (low, high) positions, a mapping from names of "
    "sets to names of features, or a label for each feature"
)


@dataclass(frozen=True)
class FeatureSets:
    """`members` are columns of X, in order. `kind` is "bands", "clusters" or "named".

    `unmatched` are the names that no feature has. For bands, `axis` is each feature's position.
    """

    names: list[str]
    members: list[np.ndarray]
    kind: str
    axis: np.ndarray | None = None
    unmatched: list[str] = field(default_factory=list)
    notes: tuple[str, ...] = ()


def make_sets(sets: Any, dataset: Dataset, matrix: Matrix) -> FeatureSets:
    features = dataset.features
    if sets is None or isinstance(sets, Real):
        return _counted(sets, spectral_axis(features, dataset.X), matrix, features)
    if isinstance(sets, str | PathLike):
        raise ValueError(f"{_FORMS}. For a GMT file, pass gpuperm.read_gmt({str(sets)!r}).")
    if isinstance(sets, Mapping):
        return _named(sets, features)
    if isinstance(sets, pd.DataFrame) or not isinstance(sets, Iterable):
        raise ValueError(f"{_FORMS}, not a {type(sets).__name__}.")
    entries = list(sets)
    if entries and all(np.ndim(entry) == 0 for entry in entries):
        return _labelled(sets if isinstance(sets, pd.Series) else pd.Series(entries), features)
    try:
        limits = np.array(entries, dtype=float)
    except (TypeError, ValueError):
        limits = np.empty(0)
    if limits.shape[1:] != (2,) or np.isnan(limits).any():
        raise ValueError(f"{_FORMS}, not {entries!r:.60}.")
    return _limited(limits, features)


def spectral_axis(features: np.ndarray, X: np.ndarray) -> np.ndarray | None:
    """The positions that the names spell, or the numbers in names such as wl1..wl600, if X is a curve."""
    if (axis := axis_of(features)) is not None or (axis := numbered_axis(features)) is None:
        return axis
    if _SPECTRAL_WORD.match(str(features[0])):
        return axis
    firsts = np.unique(np.linspace(0, len(axis) - 2, 200).astype(int))
    with np.errstate(all="ignore"):
        left, right = (
            np.ma.masked_invalid(X[:, columns].astype(float)).anom(0) for columns in (firsts, firsts + 1)
        )
        correlations = (left * right).sum(0) / np.ma.sqrt((left**2).sum(0) * (right**2).sum(0))
    return axis if correlations.count() and np.ma.median(correlations) >= SMOOTH else None


def _unit_columns(matrix: Matrix, places: np.ndarray) -> np.ndarray:
    rows = matrix.columns.take(places)
    return rows / np.sqrt(row_squares(rows))[:, None]


def _counted(count: Any, axis: np.ndarray | None, matrix: Matrix, features: np.ndarray) -> FeatureSets:
    most = len(matrix.usable if axis is None else axis)
    if count is None:
        count = min(DEFAULT_SETS, most if most < 3 * LEAST_DEFAULT_SIZE else most // LEAST_DEFAULT_SIZE)
    check_count("sets", count)
    if count > most:
        raise ValueError(f"sets is {count}, but there are only {counted(most, 'usable feature')}.")
    if axis is None:
        return _clusters(count, matrix, features)
    members = bands(axis, count)
    note = f"The spectrum has {len(members)} separate regions, so each is one band."
    return _as_bands(members, axis, (note,) * (len(members) > count))


def _as_bands(members: list[np.ndarray], axis: np.ndarray, notes: tuple[str, ...]) -> FeatureSets:
    names = [spell((axis[columns[0]], axis[columns[-1]])) for columns in members]
    return FeatureSets(names, members, "bands", axis, notes=notes)


def _limited(limits: np.ndarray, features: np.ndarray) -> FeatureSets:
    if (axis := axis_of(features)) is None and (axis := numbered_axis(features)) is None:
        raise ValueError(
            f"Limits of bands need features that are named by their positions, not {some(features, 3)}."
        )
    regions, members, notes = np.r_[0, np.cumsum(gaps(axis))], [], []
    for low, high in np.sort(limits):
        if not len(inside := np.flatnonzero((axis >= low) & (axis <= high))):
            raise ValueError(
                f"The band {spell((low, high))} holds no point of the spectrum, which runs from "
                f"{axis[0]:g} to {axis[-1]:g}."
            )
        pieces = np.split(inside, np.flatnonzero(np.diff(regions[inside])) + 1)
        if len(pieces) > 1:
            notes.append(f"The band {spell((low, high))} spans a cut-out region, and was split there.")
        members += pieces
    return _as_bands(members, axis, tuple(notes))


def _clusters(count: int, matrix: Matrix, features: np.ndarray) -> FeatureSets:
    """By k-means. Between columns of unit length, the squared distance is 2 (1 - correlation).

    The largest comes first, and each is named after the feature nearest to its centre.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    chunks = feature_chunks(np.arange(len(matrix.usable)), matrix.columns.shape[0])
    columns = np.concatenate([_unit_columns(matrix, places).astype(np.float32) for places in chunks])
    # Threads would add their sums in any order, and one seed must give one result.
    with threadpool_limits(1, "openmp"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # copies of a feature leave fewer clusters
        labels = KMeans(count, n_init=1, max_iter=50, random_state=0, copy_x=False).fit_predict(columns)
    found = sorted((np.flatnonzero(labels == label) for label in pd.unique(labels)), key=len, reverse=True)
    # Rounded, since the two features of a pair are equally near.
    central = [
        places[np.round(columns[places] @ columns[places].mean(axis=0), 4).argmax()] for places in found
    ]
    names = [f"cluster {number}: {name}" for number, name in enumerate(features[matrix.usable[central]], 1)]
    return FeatureSets(names, [matrix.usable[places] for places in found], "clusters")


def _labelled(labels: pd.Series, features: np.ndarray) -> FeatureSets:
    is_by_name = not isinstance(labels.index, pd.RangeIndex) and labels.index.astype(str).isin(features).any()
    if not is_by_name and len(labels) != len(features):
        raise ValueError(f"sets has {len(labels)} labels, but X has {len(features)} features.")
    keys = labels.index.astype(str) if is_by_name else np.arange(len(features))
    texts = labels.astype(object).where(labels.notna(), "").map(_label_text).to_numpy()
    grouped = pd.Series(keys, dtype=object).groupby(texts, sort=False)
    return _named({str(name): list(part) for name, part in grouped if name}, features, not is_by_name)


def _label_text(label: object) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label).strip()


def _named(sets: Mapping[Any, Any], features: np.ndarray, by_position: bool = False) -> FeatureSets:
    """A name matches exactly, or failing that whatever its case. Unnamed columns go by their numbers."""
    by_position |= features[0] == "x0" and features[-1] == f"x{len(features) - 1}"
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for column, feature in enumerate(features.tolist()):
        exact.setdefault(feature, []).append(column)
        loose.setdefault(feature.strip().casefold(), []).append(column)

    def columns_of(name: Any) -> list[int]:
        if by_position and isinstance(name, Integral):
            return [int(name)] * (0 <= int(name) < len(features))
        return exact.get(str(name)) or loose.get(_label_text(name).casefold(), [])

    found, unmatched = {}, dict[str, None]()
    for title, names in sets.items():
        names = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
        matches = [columns_of(name) for name in names]
        unmatched |= dict.fromkeys(str(name) for name, hits in zip(names, matches, strict=True) if not hits)
        found[str(title)] = np.unique(np.array([column for hits in matches for column in hits], int))
    empty = [title for title, columns in found.items() if not len(columns)]
    if len(empty) == len(found):
        listed = f"The sets list {some(unmatched, 3)}" if unmatched else "The sets are empty"
        raise ValueError(f"No set holds a feature of X. {listed}, and the features are {some(features, 3)}.")
    notes = []
    if unmatched:
        notes.append(f"{counted(len(unmatched), 'name')} in the sets matched no feature: {some(unmatched)}.")
    if empty:
        notes.append(f"{counted(len(empty), 'set')} held no feature, and could not be tested: {some(empty)}.")
    kept = {title: columns for title, columns in found.items() if len(columns)}
    return FeatureSets(list(kept), list(kept.values()), "named", None, list(unmatched), tuple(notes))
