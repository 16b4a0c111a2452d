"""Component counts for an estimator that leaves them to cross-validation."""

from typing import Any

from gpuperm.inputs.model import ModelSettings
from gpuperm.inputs.samples import collect
from gpuperm.validation.cross_validation import Repeat, fewest_best
from gpuperm.validation.folds import make_folds
from gpuperm.validation.partition import Partition
from gpuperm.validation.problem import Problem
from gpuperm_kernels.cpu.device import CpuDevice

N_FOLDS = 7


def choose_counts(X: Any, y: Any, estimator: Any) -> tuple[int, int]:
    """The predictive and orthogonal counts with the lowest PRESS in 7 fixed folds; fewest wins a tie."""
    model = ModelSettings.of(estimator)
    samples = collect(X, y, as_classes=model.is_classifier)
    model = model.for_response(samples.response)
    folds = make_folds(samples, N_FOLDS, 1, 0, X)
    problem = Problem(samples, folds, model, N_FOLDS)
    candidates = problem.candidates(model, folds.fewest_training)
    partition = Partition(problem, folds, 0)
    outer = [partition.outer_fold(label) for label in range(folds.n_folds)]
    press = Repeat(partition, candidates, outer)(CpuDevice(), problem.observed).press
    return candidates.counts[fewest_best(press[:, 0])]
