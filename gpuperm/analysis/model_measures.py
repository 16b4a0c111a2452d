"""The measures of the model test, for the real y and for its permutations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuperm.analysis.call import Call
from gpuperm.analysis.model_counts import MEASURES, Job, accumulate, draw_cost, fit_whole, validate
from gpuperm.analysis.model_scores import score_fields
from gpuperm.execution.machine import thread_pool
from gpuperm.execution.run import Run
from gpuperm.inference.permutations import Arrangements, Shuffles
from gpuperm.validation.candidates import Candidates, curve_model
from gpuperm.validation.cross_validation import (
    CandidateFits,
    Repeat,
    explained_shares,
    fewest_best,
    total_squares,
)
from gpuperm.validation.folds import Folds
from gpuperm.validation.partition import Partition
from gpuperm.validation.problem import Problem
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.fold import Fold
from gpuperm_kernels.mixing import unmixed


@dataclass(frozen=True)
class Measured:
    """`figures` are further fields of the result. Per-sample arrays follow the design's rows."""

    observed: dict[str, float]
    nulls: dict[str, np.ndarray]
    null_correlation: np.ndarray
    counts: tuple[int, int]
    predictions: np.ndarray
    figures: dict[str, Any]
    n_fits: int
    backend: str


class Validation:
    """The cross-validation of the real y and of its permutations, summed over the repeats so far.

    `measures` has a row for each repeat of the real y, as `validate` gives them; `totals` a column for each
    permutation. `first` is the first repeat, without its inner folds, and `predictions` are its own.
    """

    def __init__(
        self,
        problem: Problem,
        folds: Folds,
        permutations: Shuffles | Arrangements,
        n_draws: int,
        n_models: int,
    ) -> None:
        self.problem, self.folds, self.permutations = problem, folds, permutations
        self.candidates = problem.candidates(problem.model, folds.fewest_training)
        self.curve = problem.candidates(curve_model(problem.model), folds.fewest_training)
        self.cost = draw_cost(problem, self.candidates, n_models)
        self.shape = len(MEASURES) + len(self.candidates.counts), n_draws
        self.measures, self.curve_press, self.n_fits = list[np.ndarray](), list[np.ndarray](), 0

    def add_repeat(self, run: Run, mapper: Callable[..., Iterator[Fold]]) -> None:
        problem, candidates, turn = self.problem, self.candidates, len(self.measures)
        cpu, y, partition = CpuDevice(), problem.observed, Partition(problem, self.folds, turn)
        outer = list(mapper(partition.outer_fold, range(self.folds.n_folds)))
        repeat, plain = Repeat(partition, candidates, outer), Repeat(partition, self.curve, outer)
        if len(candidates.counts) > 1:
            repeat.nest(partition, candidates, mapper)
        job = Job.of(repeat, problem, self.permutations)
        press, residuals = repeat(cpu, y)
        self.measures.append(job.measure(cpu, y, press, residuals)[:, 0])
        self.curve_press.append((press if self.curve == candidates else plain(cpu, y).press)[:, 0])
        if turn == 0:
            self.first, self.predictions = plain, unmixed(cpu, y - residuals, problem.mixing)[..., 0].T
        self.totals = accumulate(run, "validation", validate, job, self.cost, self.shape, turn)
        self.n_fits += (len(outer) + len(repeat.inner)) * len(candidates.passes)


def measure(
    problem: Problem,
    folds: Folds,
    permutations: Shuffles | Arrangements,
    n_draws: int,
    n_models: int,
    call: Call,
) -> Measured:
    """`n_models` is about the number of training sets in a repeat."""
    validation, n_repeats = Validation(problem, folds, permutations, n_draws, n_models), len(folds.labels)
    candidates, n_measures = validation.candidates, len(MEASURES)
    whole = CandidateFits(problem, problem.whole, candidates)
    with (
        call.run(validation.cost.flops(1, n_draws * n_repeats), None) as run,
        thread_pool(call.n_threads) as builders,
    ):
        run.progress.begin("Permutations", n_draws * n_repeats)
        for _ in range(n_repeats):
            validation.add_repeat(run, builders.map)
        choices = fewest_best(validation.totals[n_measures:])
        job, cost = Job.of(whole, problem, permutations), draw_cost(problem, candidates, 2)
        run.progress.begin("Fits on all samples", n_draws)
        r2x, r2y, correlation = accumulate(
            run, "whole", fit_whole, job, cost, (3, n_draws), more=lambda start, stop: (choices[start:stop],)
        )
        observed = np.mean(validation.measures, axis=0)
        chosen = int(fewest_best(observed[n_measures:]))
        shares = explained_shares(CpuDevice(), whole, problem.observed)[:, chosen, 0]
        figures = score_fields(problem, candidates.counts[chosen], validation.first)
        figures |= _curves(problem, validation.curve, np.mean(validation.curve_press, axis=0))
    names = ("r2x", "r2y", *MEASURES)
    return Measured(
        observed=dict(zip(names, map(float, [*shares, *observed[:n_measures]]), strict=True)),
        nulls=dict(zip(names, [r2x, r2y, *validation.totals[:n_measures] / n_repeats], strict=True)),
        null_correlation=correlation,
        counts=candidates.counts[chosen],
        predictions=(validation.predictions + problem.means) * problem.y_scales,
        figures=figures | {"q2_repeats": np.array(validation.measures)[:, 0]},
        n_fits=validation.n_fits,
        backend=run.workers.name,
    )


def _curves(problem: Problem, curve: Candidates, press: np.ndarray) -> dict[str, np.ndarray]:
    """For each total number of components, the split into predictive and orthogonal ones with the best Q²."""
    r2y = explained_shares(CpuDevice(), CandidateFits(problem, problem.whole, curve), problem.observed)[
        1, :, 0
    ]
    totals = np.sum(curve.counts, axis=1)
    best = [np.flatnonzero(totals == total)[press[totals == total].argmin()] for total in np.unique(totals)]
    q2 = 1 - press / total_squares(problem.observed)
    return {"curve_components": totals[best], "curve_r2y": r2y[best], "curve_q2": q2[best]}
