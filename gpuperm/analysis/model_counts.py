"""The permutations of the model test. One repeat's training sets are held at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuperm.execution.batches import Cost, batch_shape
from gpuperm.execution.run import Run
from gpuperm.execution.workers import Task, run_in_order, until_it_fits
from gpuperm.inference.nulls import fused_flops, permuted_responses
from gpuperm.inference.permutations import Arrangements, Shuffles
from gpuperm.validation.candidates import Candidates
from gpuperm.validation.cross_validation import explained_shares, total_squares
from gpuperm.validation.measures import classification
from gpuperm.validation.problem import Problem
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.device import Device
from gpuperm_kernels.draws import sums_of_squares
from gpuperm_kernels.mixing import unmixed

Measures = dict[str, np.ndarray]
"""By name, with the draws along the last axis."""

CACHED_RANK = 400
LONGER_BATCHES = 3
"""Each batch packs the basis of every fold anew, which only many draws repay."""


@dataclass(frozen=True)
class Job:
    """What a worker needs for a batch: the fits, and the responses without X."""

    fits: Any
    permutations: Shuffles | Arrangements
    responses: np.ndarray
    units: np.ndarray
    mixing: np.ndarray
    class_means: np.ndarray | None
    boundary: str

    @classmethod
    def of(cls, fits: Any, problem: Problem, permutations: Shuffles | Arrangements, boundary: str) -> "Job":
        means = problem.means if problem.response.classes else None
        return cls(fits, permutations, problem.responses, problem.units, problem.mixing, means, boundary)

    def draw(self, device: Device, start: int, stop: int) -> Array:
        """(q, rows, draws)."""
        columns = permuted_responses(device, self.permutations, self.responses, start, stop)
        stacked = namespace(columns[0]).empty((len(columns), *columns[0].shape))
        for place, column in enumerate(columns):
            stacked[place] = column
        return stacked if len(self.units) == len(self.responses) else stacked[:, device.resident(self.units)]

    def measure(self, device: Device, responses: Array, press: Array, residuals: Array) -> Measures:
        xp = namespace(responses)
        chosen_press = sums_of_squares(residuals)
        measures = {
            "press": press,
            "q2": 1 - chosen_press / total_squares(responses),
            "rmsecv": xp.sqrt(chosen_press / (len(self.units) * self.mixing.shape[1])),
        }
        if self.class_means is not None:
            means = device.resident(self.class_means)[:, None, None]
            predictions = unmixed(device, responses - residuals, self.mixing)
            predictions += means
            is_member = unmixed(device, responses, self.mixing) > 0.5 - means
            measures |= classification(predictions, is_member, self.boundary)
        return {name: device.download(values) for name, values in measures.items()}


def validate(device: Device, job: Job, start: int, stop: int) -> Measures:
    responses = job.draw(device, start, stop)
    measures = job.measure(device, responses, *job.fits(device, responses))
    measures.pop("class_errors", None)  # reported for the real y alone
    return measures


def fit_whole(device: Device, job: Job, start: int, stop: int, choices: np.ndarray) -> Measures:
    """R²X and R²Y of each draw's chosen candidate, and its absolute correlation with the real y."""
    responses = job.draw(device, start, stop)
    xp, observed = namespace(responses), job.responses[job.units].T
    observed = observed - observed.mean(axis=1, keepdims=True)
    products = device.upload(observed.ravel() / np.linalg.norm(observed)) @ responses.reshape(
        observed.size, -1
    )
    correlation = device.download(xp.abs(products) / xp.sqrt(total_squares(responses)))
    fits = next(fits for fits in job.fits if len(fits.places) > choices.max())
    r2x, r2y = device.download(explained_shares(device, fits, responses))[:, choices, np.arange(len(choices))]
    return {"r2x": r2x, "r2y": r2y, "correlation": correlation}


def draw_cost(problem: Problem, candidates: Candidates, n_folds: int) -> Cost:
    n_rows, rank, n_responses = len(problem.units), len(problem.whole.singular_values), len(problem.mixing)
    steps = [recipe.n_components + 2 * recipe.n_orthogonal for recipe in candidates.passes]
    n_seen = problem.n_fold_rows
    flops = 4 * n_rows * rank * n_responses * (n_seen < n_rows) + n_folds * sum(
        n_responses * fused_flops(n_seen, rank, 1, count) + count * n_seen * rank / 2 for count in steps
    )
    # A fold's scores are read again at once, so keep them in the cache if its basis fits there too.
    scores = 2 * rank * max(steps) if rank < CACHED_RANK else 0
    responses = min(n_rows * n_responses, max(n_rows, 3000))  # several must not leave the batch too few draws
    return Cost(flops, 1, 0, max(responses, min(scores, 3000), 1000), 1, 1)


def accumulate(
    run: Run,
    name: str,
    task: Task,
    job: Job,
    cost: Cost,
    n_draws: int,
    turn: int = 0,
    more: Callable[[int, int], tuple[Any, ...]] = lambda start, stop: (),
) -> Measures:
    """Add this turn's measures for every draw to the named totals, and return those."""
    state = run.checkpoint.section(f"{name} {job.permutations.count}", dict)
    with run.checkpoint.changing():
        done = state.setdefault(f"draws {turn}", np.array(0))

    def work() -> None:
        budget = run.workers.budget
        step = batch_shape(cost, 1, n_draws, budget._replace(flops=LONGER_BATCHES * budget.flops))[1]
        ranges = ((start, min(start + step, n_draws)) for start in range(done, n_draws, step))
        for (start, stop, *_), values in run_in_order(
            run.workers, task, job, ((*ends, *more(*ends)) for ends in ranges)
        ):
            with run.checkpoint.changing():
                for measure, part in values.items():
                    totals = state.get(measure, part[..., :0])
                    if missing := n_draws - totals.shape[-1]:
                        state[measure] = np.concatenate(
                            [totals, np.zeros((*part.shape[:-1], missing))], axis=-1
                        )
                    state[measure][..., start:stop] += part
                done[...] = stop
            run.progress.advance(stop - start)

    run.progress.advance(int(done))
    until_it_fits(run.workers, work)
    return {measure: totals for measure, totals in state.items() if totals.ndim}
