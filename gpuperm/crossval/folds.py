"""Which samples are held out together. Folds of our own depend on the seed and the sample names alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.data.dataset import Dataset, label_codes, per_sample
from gpuperm.data.design import Design, make_design
from gpuperm.data.permutations import Strata, Stream
from gpuperm.execution.machine import check_memory
from gpuperm.models.specification import ModelSpecification
from gpuperm.options import ValidationOptions, check_count
from gpuperm.wording import some
from gpuperm_kernels.nuisance import Nuisance

MOST_INNER_FOLDS = 10
MERGED_PARTS = 7
"""More folds than the first are merged into this many for the inner choice."""

LEAST_MOVEMENT = 0.5
"""Shuffling within supplied folds must move y at least this share of what it would within random ones."""


@dataclass(frozen=True)
class Folds:
    """`labels` is repeats x the design's rows. `ranks` puts their groups in random order, per repeat."""

    design: Design
    labels: np.ndarray
    ranks: np.ndarray
    kind: str

    @property
    def n_folds(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def fewest_training(self) -> int:
        return self.labels.shape[1] - max(int(np.bincount(labels).max()) for labels in self.labels)

    def n_training_sets(self, model: ModelSpecification) -> int:
        """About how many a repeat has. A nested choice of counts adds one for each pair of parts."""
        n_parts = MERGED_PARTS if self.n_folds > MOST_INNER_FOLDS else self.n_folds
        return self.n_folds + model.is_automatic * n_parts * (n_parts - 1) // 2

    @property
    def n_cells(self) -> int:
        """The most sets of rows that the outer and the inner folds together tell apart."""
        return 6 if self.n_folds == 2 else self.n_folds

    def parts(self, repeat: int) -> np.ndarray:
        """Each row's inner fold. Counts are chosen on the parts that an outer fold leaves alone."""
        labels, ranks = self.labels[repeat], self.ranks[repeat]
        if self.n_folds > MOST_INNER_FOLDS:
            return (
                np.argsort(pd.Series(ranks).groupby(labels).min().to_numpy()).argsort()[labels] % MERGED_PARTS
            )
        if self.n_folds == 2:
            return 3 * labels + pd.Series(ranks).groupby(labels).rank(method="dense").to_numpy(int) % 3
        return labels


def random_ranks(groups: np.ndarray, n_repeats: int, seed: int) -> np.ndarray:
    """Repeats x rows: the groups in random order. A group's fold is its rank modulo the number of folds."""
    return Strata.single(int(groups.max()) + 1).shuffles(seed, Stream.FOLDS).on_host(0, n_repeats)[:, groups]


def make_folds(dataset: Dataset, options: ValidationOptions, seed: int, X: Any = None) -> Folds:
    """`X` is as the user gave it, for a splitter or for joining labels by index."""
    cv, n_repeats, join_identical = options.cv, options.n_repeats, options.join_identical
    shape = dataset.fewest_units, len(dataset.features)
    check_memory(  # before the design is made, which reads all of X
        8 * shape[0] * min(shape),
        f"Cross-validation of {len(dataset.names):,} samples x {shape[1]:,} features",
        "Use fewer samples or features, or a larger machine.",
    )
    design, supplied = make_design(dataset, seed, join_identical), None
    n_groups = int(design.groups.max()) + 1
    if n_groups < 2:
        raise ValueError("All samples are in one group, so none can be held out; leave groups out.")
    if isinstance(cv, str):
        if cv != "loo":
            raise ValueError(f'cv must be a number of folds, "loo", fold labels or a splitter, not {cv!r}.')
        cv = n_groups
    elif cv is None or np.isscalar(cv):
        check_count("cv", cv, 2)
    else:
        supplied = _supplied_labels(dataset, cv, X)
        # Identical rows go to the fold of the first of them.
        supplied[design.rows] = pd.Series(supplied[design.rows]).groupby(design.groups).transform("first")
        if (cv := len(np.unique(supplied[design.rows]))) < 2:
            raise ValueError("cv has only one fold; it needs at least two.")
    if cv >= n_groups:
        kind, n_repeats = "leave_one_out", 1
    elif supplied is None:
        kind = "random"
    else:
        # They may have been built from y, and then only shuffling within them is exact.
        kind, n_repeats, free = "supplied", 1, design
        design = make_design(dataset, seed, join_identical, supplied)
        _check_movement(dataset, free, design)
    ranks = random_ranks(design.groups, n_repeats, seed)
    labels = (
        pd.factorize(supplied[design.rows])[0][None]
        if kind == "supplied" and supplied is not None
        else ranks % cv
    )
    return Folds(design, labels, ranks, kind)


def _supplied_labels(dataset: Dataset, cv: Any, X: Any) -> np.ndarray:
    everyone = np.arange(len(dataset.names))
    groups = None if dataset.groups is None else label_codes(dataset.groups, everyone)
    if hasattr(cv, "split"):
        y = dataset.response.values
        y = y[:, 0] if y.shape[1] == 1 else y.argmax(axis=1) if dataset.response.classes else y
        cv = cv.split(X, y, **({} if groups is None else {"groups": groups}))
    if not hasattr(cv, "shape"):
        cv = list(cv)
    if isinstance(cv, list) and cv and isinstance(cv[0], tuple | list) and len(cv[0]) == 2:
        labels = _partition(cv, everyone)
    else:
        labels = label_codes(per_sample("cv", cv, X, dataset.names), everyone)
    if dataset.groups is not None:
        is_split = pd.Series(labels).groupby(groups).transform("nunique").to_numpy() > 1
        if is_split.any():
            raise ValueError(
                f"cv puts samples of groups {some(dataset.groups.iloc[is_split, 0].unique())} in "
                "different folds, which leaks; use cv=7 or a group splitter."
            )
    return labels


def _partition(splits: list[Any], everyone: np.ndarray) -> np.ndarray:
    labels = np.empty(len(everyone), int)
    is_partition = np.array_equal(np.sort(np.concatenate([test for _, test in splits])), everyone)
    for fold, (train, test) in enumerate(splits):
        if not is_partition or not np.array_equal(np.sort(np.r_[train, test]), everyone):
            raise ValueError(
                "cv must hold out every sample exactly once, and train on all the others. For repeated "
                "cross-validation use cv=7 with n_repeats."
            )
        labels[test] = fold
    return labels


def _check_movement(dataset: Dataset, free: Design, within_folds: Design) -> None:
    def movement(design: Design) -> tuple[np.ndarray, int]:
        """The sums of squares of y within the strata, and their degrees of freedom."""
        means = Nuisance.of(design.strata.starts)
        return np.square(means.residuals(design.per_unit(dataset.response.values))).sum(
            axis=0
        ), means.n_directions

    (before, free_degrees), (after, degrees) = movement(free), movement(within_folds)
    if (after < before * max(0.1, LEAST_MOVEMENT * degrees / max(free_degrees, 1))).any():
        raise ValueError(
            "Supplied folds may have been built from y, so y is shuffled only within them, and these "
            "folds leave it almost unmoved (are they contiguous, on rows sorted by y?). Use cv=7."
        )
