"""Which samples are held out together. Folds of our own depend on the seed and the sample names alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.inference.design import Design, label_codes, make_design
from gpuperm.inference.permutations import Shuffles, Stream
from gpuperm.inputs.matrix import center_within
from gpuperm.inputs.options import check_count, some
from gpuperm.inputs.samples import Samples, per_sample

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

    @property
    def n_inner_sets(self) -> int:
        """About how many more training sets a nested choice needs in each repeat: one per pair of parts."""
        n_parts = MERGED_PARTS if self.n_folds > MOST_INNER_FOLDS else self.n_folds
        return n_parts * (n_parts - 1) // 2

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


def make_folds(
    samples: Samples, cv: Any, n_repeats: int, seed: int, X: Any, join_identical: bool = True
) -> Folds:
    """`X` is as the user gave it, for a splitter or for joining labels by index."""
    check_count("n_repeats", n_repeats)
    design, supplied = make_design(samples, seed, join_identical), None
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
        supplied = _supplied_labels(samples, cv, X)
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
        design = make_design(samples, seed, join_identical, pd.DataFrame(supplied))
        _check_movement(samples, free, design)
    ranks = Shuffles(seed, Stream.FOLDS, np.zeros(n_groups, np.uint32)).on_host(0, n_repeats)[
        :, design.groups
    ]
    labels = (
        pd.factorize(supplied[design.rows])[0][None]
        if kind == "supplied" and supplied is not None
        else ranks % cv
    )
    return Folds(design, labels, ranks, kind)


def _supplied_labels(samples: Samples, cv: Any, X: Any) -> np.ndarray:
    everyone = np.arange(len(samples.names))
    groups = None if samples.groups is None else label_codes(samples.groups, everyone)
    if hasattr(cv, "split"):
        y = samples.response.values
        y = y[:, 0] if y.shape[1] == 1 else y.argmax(axis=1) if samples.response.classes else y
        cv = cv.split(X, y, **({} if groups is None else {"groups": groups}))
    if not hasattr(cv, "shape"):
        cv = list(cv)
    if isinstance(cv, list) and cv and isinstance(cv[0], tuple | list) and len(cv[0]) == 2:
        labels = _partition(cv, everyone)
    else:
        labels = label_codes(per_sample("cv", cv, X, samples.names), everyone)
    if samples.groups is not None:
        is_split = pd.Series(labels).groupby(groups).transform("nunique").to_numpy() > 1
        if is_split.any():
            raise ValueError(
                f"cv puts samples of groups {some(samples.groups.iloc[is_split, 0].unique())} in "
                "different folds, "
                "which leaks; use cv=7 or a group splitter."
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


def _check_movement(samples: Samples, free: Design, within_folds: Design) -> None:
    def movement(design: Design) -> tuple[np.ndarray, int]:
        """The sums of squares of y within the strata, and their degrees of freedom."""
        y = center_within(np.array(design.per_unit(samples.response.values).T, order="C"), design.firsts)
        return np.square(y).sum(axis=1), len(design.firsts) - len(np.unique(design.firsts))

    (before, free_degrees), (after, degrees) = movement(free), movement(within_folds)
    if (after < before * max(0.1, LEAST_MOVEMENT * degrees / max(free_degrees, 1))).any():
        raise ValueError(
            "Supplied folds may have been built from y, so y is shuffled only within them, and these "
            "folds leave it "
            "almost unmoved (are they contiguous, on rows sorted by y?). Use cv=7."
        )
