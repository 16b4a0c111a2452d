"""Training samples, and their cross-validation folds. Each fold is imputed and scaled by its own rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import gen_batches

from gpuperm.crossval.candidates import fewest_best
from gpuperm.crossval.folds import random_ranks
from gpuperm.data.copies import copy_codes, linked
from gpuperm.data.missing import fill_values
from gpuperm.data.permutations import make_seed
from gpuperm.data.scaling import center_and_scale
from gpuperm.options import check_count
from gpuperm_kernels.columns import CACHED_VALUES
from gpuperm_kernels.stacked.masked import masked_press


class Fold(NamedTuple):
    X: np.ndarray
    Y: np.ndarray
    X_held: np.ndarray
    Y_held: np.ndarray

    def compact(self) -> "Fold":
        """With tall parts rotated into as many rows as they have columns, for those who fit them often."""
        return Fold(*few_rows(self.X, self.Y), *few_rows(self.X_held, self.Y_held))


def few_rows(X: np.ndarray, Y: np.ndarray) -> list[np.ndarray]:
    """The same cross-products, so the same fits and the same squared errors."""
    if len(X) < 1.2 * (X.shape[1] + Y.shape[1]):
        return [X, Y]
    triangle = np.linalg.qr(np.hstack([X, Y]), mode="r")
    return [np.ascontiguousarray(part) for part in np.hsplit(triangle, [X.shape[1]])]


@dataclass(frozen=True)
class TuningData:
    """X as measured, with its gaps; Y as samples x responses; and how X is to be filled and scaled."""

    X: np.ndarray
    Y: np.ndarray
    groups: np.ndarray | None
    scale: str
    missing: str

    @cached_property
    def _has_gaps(self) -> bool:
        return bool(np.isnan(self.X).any())

    def rows(self, rows: np.ndarray) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, X=self.X[rows], Y=self.Y[rows], groups=groups)

    def features(self, features: np.ndarray) -> Self:
        return replace(self, X=self.X[:, features])

    def splits(self, cv: Any, random_state: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        """Training and held-out rows. A count gives the model test's random folds."""
        if hasattr(cv, "get_n_splits") or (isinstance(cv, Iterable) and not isinstance(cv, str)):
            return list(check_cv(cv).split(self.X, self.Y, self.groups))
        check_count("cv", cv, 2)
        units = self.units()
        if not units.any():
            raise ValueError("Cross-validation needs at least two groups; give more, or no groups.")
        labels = random_ranks(units, 1, make_seed(random_state))[0] % cv
        return [
            (np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)) for fold in np.unique(labels)
        ]

    def units(self) -> np.ndarray:
        """Numbers the samples that must stay together: those of a group, and identical ones."""
        groups = (
            np.arange(len(self.X)) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        )
        return linked(groups, copy_codes(self.X))

    def fold(self, train: np.ndarray, held: np.ndarray) -> Fold:
        X, X_held = self.X[train], self.X[held]
        if self._has_gaps:
            fills = fill_values(X, self.missing)
            X, X_held = (np.where(np.isnan(part), fills, part) for part in (X, X_held))
        mean, factor, _ = center_and_scale(X, self.scale)
        y_mean = self.Y[train].mean(axis=0)
        return Fold(X, self.Y[train] - y_mean, (X_held - mean) * factor, self.Y[held] - y_mean)

    def folds(self, cv: Any, random_state: Any) -> Iterator[Fold]:
        return (self.fold(*split) for split in self.splits(cv, random_state))

    def held_squares(self, splits: list[tuple[np.ndarray, np.ndarray]]) -> float:
        """The SS of Q² = 1 - PRESS / SS: of the held-out responses, about the mean of all."""
        centred = self.Y - self.Y.mean(axis=0)
        return float(sum(np.sum(centred[held] ** 2) for _, held in splits))

    def most_components(self, wanted: int) -> int:
        return min(wanted, len(self.X) - 1, self.X.shape[1])

    def best_components(self, most: int, cv: Any, random_state: Any, *, simpls: bool = True) -> int:
        """The number of PLS components with the least cross-validated error."""
        everything, most = np.ones((1, self.X.shape[1])), self.most_components(most)
        splits = self.splits(cv, random_state)
        groups = gen_batches(len(splits), max(1, CACHED_VALUES // self.X.size))
        errors = [
            masked_press(
                *stack(self.fold(*split) for split in splits[group]), everything, most, simpls=simpls
            )[0]
            for group in groups
        ]
        return int(fewest_best(np.sum(errors, axis=0))) + 1


def stack(folds: Iterable[Fold]) -> Fold:
    """The folds along a new first axis, the shorter ones padded with rows of zeros."""

    def padded(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
        if len(arrays) == 1:
            return arrays[0][None]
        stacked = np.zeros((len(arrays), max(map(len, arrays)), arrays[0].shape[1]))
        for target, array in zip(stacked, arrays, strict=True):
            target[: len(array)] = array
        return stacked

    return Fold(*map(padded, zip(*folds, strict=True)))
