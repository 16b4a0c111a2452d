"""The measures of the model test, for the real y and for its permutations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuperm.analysis.call import Call
from gpuperm.analysis.model_counts import Job, Measures, accumulate, draw_cost, fit_whole, validate
from gpuperm.analysis.model_scores import score_fields
from gpuperm.execution.machine import thread_pool
from gpuperm.execution.run import Run
from gpuperm.inference.permutations import Arrangements, Shuffles
from gpuperm.inputs.options import check_choice, check_count, check_flag
from gpuperm.validation.candidates import Candidates, curve_model
from gpuperm.validation.cross_validation import (
    CandidateFits,
    Repeat,
    explained_shares,
    fewest_best,
    total_squares,
)
from gpuperm.validation.folds import Folds
from gpuperm.validation.measures import BOUNDARIES
from gpuperm.validation.partition import Partition
from gpuperm.validation.problem import Problem
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.fold import Fold
from gpuperm_kernels.mixing import unmixed


@dataclass(frozen=True)
class ModelOptions:
    max_components: int
    boundary: str
    join_identical: bool

    def __post_init__(self) -> None:
        check_count("max_components", self.max_components)
        check_choice("boundary", self.boundary, BOUNDARIES)
        check_flag("join_identical", self.join_identical)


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
    notes: list[str]
    backend: str


class Validation:
    """The cross-validation of the real y and of its permutations, summed over the repeats so far.

    `measures` are those of the real y in each repeat, and `totals` those of the
    permutations. `first` is the first repeat, without its inner folds, and `predictions` are its own.
    """

    def __init__(
        self,
        problem: Problem,
        folds: Folds,
        permutations: Shuffles | Arrangements,
        n_draws: int,
        n_models: int,
        options: ModelOptions,
    ) -> None:
        self.n_draws, self.boundary = n_draws, options.boundary
        self.problem, self.folds, self.permutations = problem, folds, permutations
        self.candidates = problem.candidates(problem.model, folds.fewest_training, options.max_components)
        self.curve = problem.candidates(
            curve_model(problem.model), folds.fewest_training, options.max_components
        )
        self.cost = draw_cost(problem, self.candidates.stages[0], n_models)
        self.fewest_held = np.inf
        self.measures, self.curve_press, self.n_fits = list[Measures](), list[np.ndarray](), 0

    def add_repeat(self, run: Run, mapper: Callable[..., Iterator[Fold]]) -> None:
        problem, candidates, turn = self.problem, self.candidates, len(self.measures)
        cpu, y, partition = CpuDevice(), problem.observed, Partition(problem, self.folds, turn)
        outer = list(mapper(partition.outer_fold, range(self.folds.n_folds)))
        repeat, plain = Repeat(partition, candidates.stages, outer), Repeat(partition, [self.curve], outer)
        if len(candidates.counts) > 1:
            repeat.nest(partition, mapper)
        job = Job.of(repeat, problem, self.permutations, self.boundary)
        press, residuals = repeat(cpu, y)
        self.measures.append(job.measure(cpu, y, press, residuals))
        self.curve_press.append((press if [self.curve] == candidates.stages else plain(cpu, y).press)[:, 0])
        held = (fold.capped(candidates.recipes[0], len(problem.mixing)) for fold in outer)
        self.fewest_held = min(
            self.fewest_held, *(recipe.n_components + recipe.n_orthogonal for recipe in held)
        )
        if turn == 0:
            self.first, self.predictions = plain, unmixed(cpu, y - residuals, problem.mixing)[..., 0].T
        self.totals = accumulate(run, "validation", validate, job, self.cost, self.n_draws, turn)
        self.n_fits += (len(outer) + len(repeat.inner)) * len(candidates.stages[0].passes)


def measure(
    problem: Problem,
    folds: Folds,
    permutations: Shuffles | Arrangements,
    n_draws: int,
    n_models: int,
    options: ModelOptions,
    call: Call,
) -> Measured:
    """`n_models` is about the number of training sets in a repeat."""
    validation, n_repeats = (
        Validation(problem, folds, permutations, n_draws, n_models, options),
        len(folds.labels),
    )
    candidates = validation.candidates
    whole = [CandidateFits(problem, problem.whole, stage) for stage in candidates.stages]
    with (
        call.run(validation.cost.flops(1, n_draws * n_repeats), None) as run,
        thread_pool(call.n_threads) as builders,
    ):
        run.progress.begin("Permutations", n_draws * n_repeats)
        for _ in range(n_repeats):
            validation.add_repeat(run, builders.map)
        choices = fewest_best(validation.totals.pop("press"))
        job, cost = (
            Job.of(whole, problem, permutations, options.boundary),
            draw_cost(problem, candidates.stages[0], 2),
        )
        run.progress.begin("Fits on all samples", n_draws)
        fitted = accumulate(
            run, "whole", fit_whole, job, cost, n_draws, more=lambda start, stop: (choices[start:stop],)
        )
        repeats = {
            name: np.array([each[name][..., 0] for each in validation.measures])
            for name in validation.measures[0]
        }
        observed = {name: values.mean(axis=0) for name, values in repeats.items()}
        chosen = int(fewest_best(observed.pop("press")))
        observed["r2x"], observed["r2y"] = explained_shares(CpuDevice(), whole[-1], problem.observed)[
            :, chosen, 0
        ]
        figures = score_fields(problem, candidates.counts[chosen], validation.first)
        figures |= _curves(
            problem, validation.curve, np.mean(validation.curve_press, axis=0), sum(candidates.counts[chosen])
        )
    figures |= {"q2_repeats": repeats["q2"], "class_errors": observed.pop("class_errors", None)}
    nulls = fitted | {name: totals / n_repeats for name, totals in validation.totals.items()}
    return Measured(
        observed={name: float(value) for name, value in observed.items()},
        nulls={name: nulls[name] for name in observed},
        null_correlation=nulls["correlation"],
        counts=candidates.counts[chosen],
        predictions=(validation.predictions + problem.means) * problem.y_scales,
        figures=figures,
        n_fits=validation.n_fits,
        notes=_limit_notes(validation, sum(candidates.counts[chosen]), options.max_components),
        backend=run.workers.name,
    )


def _limit_notes(validation: Validation, n_chosen: int, most: int) -> list[str]:
    """Says so when something other than the data set the number of components."""
    if validation.fewest_held < (asked := sum(validation.candidates.counts[0])):
        return [
            f"The smallest training sets can hold only {validation.fewest_held} components, not the {asked} "
            "of the model on all samples. Each was fitted with as many as it holds, and Q² is of those fits."
        ]
    if len(validation.candidates.counts) == 1 or n_chosen < sum(validation.candidates.counts[-1]):
        return []
    if n_chosen >= most:
        return [f"The search ended at max_components={most}; more components might predict better."]
    return [f"The search ended at {n_chosen} components, which is all that the training sets can hold."]


def _curves(problem: Problem, curve: Candidates, press: np.ndarray, n_fitted: int) -> dict[str, np.ndarray]:
    """For each total number of components, the split into predictive and orthogonal ones with the best Q²."""
    r2y = explained_shares(CpuDevice(), CandidateFits(problem, problem.whole, curve), problem.observed)[
        1, :, 0
    ]
    totals = np.sum(curve.counts, axis=1)
    best = [np.flatnonzero(totals == total)[press[totals == total].argmin()] for total in np.unique(totals)]
    limits = (sum(stage.counts[-1]) for stage in curve.stages)
    end = max(sum(curve.reached(press).counts[-1]), next((limit for limit in limits if limit >= n_fitted), 0))
    best = [place for place in best if totals[place] <= end]
    q2 = 1 - press / total_squares(problem.observed)
    return {"curve_components": totals[best], "curve_r2y": r2y[best], "curve_q2": q2[best]}
