"""Component counts for a model that leaves them to cross-validation."""

from gpuperm.inputs.model import ModelSettings
from gpuperm.inputs.samples import Samples
from gpuperm.validation.candidates import MOST_COMPONENTS
from gpuperm.validation.cross_validation import Repeat, fewest_best
from gpuperm.validation.folds import make_folds
from gpuperm.validation.partition import Partition
from gpuperm.validation.problem import Problem
from gpuperm_kernels.cpu.device import CpuDevice

N_FOLDS = 7


def choose_counts(samples: Samples, model: ModelSettings) -> tuple[int, int]:
    """The predictive and orthogonal counts with the lowest PRESS in 7 fixed folds; fewest wins a tie."""
    model = model.for_response(samples.response)
    folds = make_folds(samples, N_FOLDS, 1, 0, None)
    problem = Problem(samples, folds, model, N_FOLDS)
    candidates = problem.candidates(model, folds.fewest_training, MOST_COMPONENTS)
    partition = Partition(problem, folds, 0)
    outer = [partition.outer_fold(label) for label in range(folds.n_folds)]
    press = Repeat(partition, candidates.stages, outer)(CpuDevice(), problem.observed).press
    return candidates.counts[fewest_best(press[:, 0])]
