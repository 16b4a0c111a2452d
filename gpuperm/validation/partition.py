"""The rows as the folds of one repeat see them: as they are, or for tall X rotated into fewer."""

import numpy as np

from gpuperm.inference.permutations import tie_codes
from gpuperm.validation.folds import Folds
from gpuperm.validation.problem import Problem
from gpuperm_kernels.fold import Fold
from gpuperm_kernels.rotation import Rotation, rotate


class Partition:
    """`labels` and `parts` are the outer and the inner fold of each row that the folds see."""

    def __init__(self, problem: Problem, folds: Folds, repeat: int) -> None:
        self.problem, self.labels, self.parts = problem, folds.labels[repeat], folds.parts(repeat)
        self.columns, self.ones = problem.columns, np.ones(len(self.labels))
        self.rotation: Rotation | None = None
        if problem.n_fold_rows < len(self.labels):
            cells = tie_codes(np.column_stack([self.labels, self.parts]))
            self.rotation, self.columns, self.ones = rotate(self.columns, cells, len(problem.mixing))
            self.labels, self.parts = self.labels[self.rotation.sources], self.parts[self.rotation.sources]

    def outer_fold(self, label: int) -> Fold:
        return self.problem.fold(self.columns, self.ones, self.labels == label)

    def inner_fold(self, hidden: frozenset[int]) -> Fold:
        return self.problem.fold(self.columns, self.ones, np.isin(self.parts, list(hidden)))
