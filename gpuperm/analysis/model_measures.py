"""The measures of the model test, for the real y and for its permutations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuperm.analysis.call import Call
from gpuperm.analysis.model_counts import MEASURES, Job, accumulate, draw_cost, fit_whole, validate
from gpuperm.analysis.model_scores import score_fields
from gpuperm.execution.machine import thread_pool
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
from gpuperm.validation.problem import Problem
from gpuperm_kernels.cpu.device import CpuDevice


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


def measure(
    problem: Problem,
    folds: Folds,
    permutations: Shuffles | Arrangements,
    n_draws: int,
    n_models: int,
    call: Call,
) -> Measured:
    """`n_models` is about the number of training sets in a repeat."""
    candidates, curve = (
        problem.candidates(model, folds.fewest_training)
        for model in (problem.model, curve_model(problem.model))
    )
    cost, n_repeats, n_rows = (
        draw_cost(problem, candidates, n_models),
        len(folds.labels),
        len(MEASURES) + len(candidates.counts),
    )
    cpu, y = CpuDevice(), problem.observed
    repeats, curve_press, n_fits = [], np.zeros(len(curve.counts)), 0
    with (
        call.run(cost.flops(1, n_draws * n_repeats), None) as run,
        thread_pool(call.n_threads) as builders,
    ):
        run.progress.begin("Permutations", n_draws * n_repeats)
        for turn in range(n_repeats):
            outer = list(builders.map(problem.fold, folds.held_out(turn)))
            repeat = Repeat(problem, candidates, outer)
            if len(candidates.counts) > 1:
                repeat.nest(problem, candidates, folds.parts(turn), builders.map)
            job = Job.of(repeat, problem, permutations)
            press, residuals = repeat(cpu, y)
            repeats.append(job.measure(cpu, y, press, residuals)[:, 0])
            curve_press += (press if curve == candidates else Repeat(problem, curve, outer)(cpu, y).press)[
                :, 0
            ]
            if turn == 0:
                first_folds, predictions = outer, job.unmixed(cpu, y - residuals)[..., 0].T
            totals = accumulate(run, "validation", validate, job, cost, (n_rows, n_draws), turn)
            n_fits += (len(outer) + len(repeat.inner)) * len(candidates.passes)
            del repeat, job, outer
        choices = fewest_best(totals[len(MEASURES) :])
        whole = CandidateFits(problem, problem.whole, candidates)
        job, cost = Job.of(whole, problem, permutations), draw_cost(problem, candidates, 2)
        run.progress.begin("Fits on all samples", n_draws)
        r2x, r2y, correlation = accumulate(
            run, "whole", fit_whole, job, cost, (3, n_draws), more=lambda start, stop: (choices[start:stop],)
        )
        observed = np.mean(repeats, axis=0)
        chosen = int(fewest_best(observed[len(MEASURES) :]))
        shares = explained_shares(cpu, whole, y)[:, chosen, 0]
        figures = score_fields(problem, candidates.counts[chosen], first_folds)
        figures |= _curves(problem, curve, curve_press / n_repeats) | {"q2_repeats": np.array(repeats)[:, 0]}
    names = ("r2x", "r2y", *MEASURES)
    return Measured(
        observed=dict(zip(names, map(float, [*shares, *observed[: len(MEASURES)]]), strict=True)),
        nulls=dict(zip(names, [r2x, r2y, *totals[: len(MEASURES)] / n_repeats], strict=True)),
        null_correlation=correlation,
        counts=candidates.counts[chosen],
        predictions=(predictions + problem.means) * problem.y_scales,
        figures=figures,
        n_fits=n_fits,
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
