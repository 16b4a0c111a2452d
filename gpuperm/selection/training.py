"""Training samples, and their cross-validation folds. Each fold is imputed and scaled by its own rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, check_cv

from gpuperm.inputs.missing import fill_values
from gpuperm.inputs.options import check_count
from gpuperm.inputs.scaling import center_and_scale
from gpuperm_kernels.stacked.masked import masked_press

TIED = 1e-10
"""Errors closer than this share of the largest differ by rounding alone."""


class Fold(NamedTuple):
    X: np.ndarray
    Y: np.ndarray
    X_held: np.ndarray
    Y_held: np.ndarray


@dataclass(frozen=True)
class Training:
    """X as measured, with its gaps; Y as samples x responses; and how X is to be filled and scaled."""

    X: np.ndarray
    Y: np.ndarray
    groups: np.ndarray | None
    scale: str
    missing: str

    def rows(self, rows: np.ndarray) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, X=self.X[rows], Y=self.Y[rows], groups=groups)

    def features(self, features: np.ndarray) -> Self:
        return replace(self, X=self.X[:, features])

    def splits(self, cv: Any, random_state: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        """Training and held-out rows. A count gives random folds that keep groups whole."""
        if not (hasattr(cv, "get_n_splits") or (isinstance(cv, Iterable) and not isinstance(cv, str))):
            check_count("cv", cv, 2)
            n_units = len(self.X if self.groups is None else np.unique(self.groups))
            if n_units < 2:
                raise ValueError("Cross-validation needs at least two groups; give more, or no groups.")
            splitter = KFold if self.groups is None else GroupKFold
            cv = splitter(min(cv, n_units), shuffle=True, random_state=random_state)
        return list(check_cv(cv).split(self.X, self.Y, self.groups))

    def fold(self, train: np.ndarray, held: np.ndarray) -> Fold:
        X, X_held = self.X[train], self.X[held]
        if np.isnan(self.X).any():
            fills = fill_values(X, self.missing)
            X, X_held = (np.where(np.isnan(part), fills, part) for part in (X, X_held))
        mean, factor = center_and_scale(X, self.scale)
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
        errors = [
            masked_press(*stack([fold]), masks=everything, n_components=most, simpls=simpls)[0]
            for fold in self.folds(cv, random_state)
        ]
        return int(first_least(np.sum(errors, axis=0))) + 1


def stack(folds: Iterable[Fold]) -> Fold:
    """The folds along a new first axis, the shorter ones padded with rows of zeros."""

    def padded(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
        stacked = np.zeros((len(arrays), max(map(len, arrays)), arrays[0].shape[1]))
        for target, array in zip(stacked, arrays, strict=True):
            target[: len(array)] = array
        return stacked

    return Fold(*map(padded, zip(*folds, strict=True)))


def first_least(errors: np.ndarray) -> np.ndarray:
    """The first position of the least error along the last axis, so that a tie goes to the simpler model."""
    limit = errors.min(axis=-1, keepdims=True) + TIED * errors.max(axis=-1, keepdims=True)
    return np.argmax(errors <= limit, axis=-1)
