"""The cross-validation of y and of its permutations. One repeat's training sets are held at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpuperm.crossval.candidates import Candidates, curve_model, fewest_best
from gpuperm.crossval.folds import Folds
from gpuperm.crossval.measures import classification, regression, total_squares
from gpuperm.crossval.repeat import CandidateFits, Repeat, explained_shares
from gpuperm.crossval.training import Partition, TrainingData
from gpuperm.data.permutations import Permutations, permuted_columns
from gpuperm.execution.batches import Budget, Cost, batch_shape, draw_ranges, fused_flops
from gpuperm.execution.run import Batch, Run
from gpuperm.execution.workers import Task
from gpuperm.options import ValidationOptions
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.device import Device
from gpuperm_kernels.draws import sums_of_squares, user_responses
from gpuperm_kernels.nuisance import Nuisance
from gpuperm_kernels.refits.training_set import TrainingSet

Measures = dict[str, np.ndarray]
"""By name, with the draws along the last axis."""

CACHED_RANK = 400
LONGER_BATCHES = 3
"""Each batch packs the basis of every fold anew, which only many draws repay."""


class Validation:
    """Call `add_repeat` for each repeat, and then `fit_all_samples`.

    `observed` and `nulls` then hold each measure of the real y and of the permutations, averaged over the
    repeats, and `counts` the components of the model on all samples. `first` is the first repeat without
    its inner folds, and `predictions` are its held-out ones.
    """

    def __init__(
        self, data: TrainingData, folds: Folds, permutations: Permutations, options: ValidationOptions
    ) -> None:
        self.data, self.folds, self.permutations, self.options = data, folds, permutations, options
        self.n_draws = permutations.count or options.n_permutations
        self.candidates, self.curve = (
            data.candidates(model, folds.fewest_training, options.max_components)
            for model in (data.model, curve_model(data.model))
        )
        self.cost = _draw_cost(data, self.candidates.stages[0], folds.n_training_sets(data.model))
        self.repeats, self.curve_q2, self.n_fits = list[Measures](), list[np.ndarray](), 0
        self.fewest_held = np.inf

    def add_repeat(self, run: Run, mapper: Callable[..., Iterator[TrainingSet]]) -> None:
        data, candidates, turn = self.data, self.candidates, len(self.repeats)
        cpu, y, partition = CpuDevice(), data.observed, Partition(data, self.folds, turn)
        outer = list(mapper(partition.outer_fold, range(self.folds.n_folds)))
        repeat, plain = Repeat(partition, candidates.stages, outer), Repeat(partition, [self.curve], outer)
        if len(candidates.counts) > 1:
            repeat.nest(partition, mapper)
        job = self._job(repeat)
        measures, residuals, class_scores = job.validate(cpu, y, lambda: data.y[data.units].T[..., None])
        self.repeats.append(measures)
        press = measures["press"] if [self.curve] == candidates.stages else plain(cpu, y).press
        self.curve_q2.append(1 - press[:, 0] / measures.pop("squares"))
        for fold in outer:
            held = fold.capped(candidates.recipes[0], len(data.response_map))
            self.fewest_held = min(self.fewest_held, held.n_components + held.n_orthogonal)
        if turn == 0:
            errors = user_responses(cpu, residuals, data.response_map)[..., 0].T * data.y_scales
            self.first = plain
            self.predictions = data.y[data.units] - errors if class_scores is None else class_scores[..., 0].T
        self._totals = self._accumulate(run, "validation", turn, _validate, job, self.cost)
        self.n_fits += (len(outer) + len(repeat.inner)) * len(candidates.stages[0].passes)

    def fit_all_samples(self, run: Run) -> None:
        """R²X and R²Y, each with the counts that its own cross-validation chose."""
        data, stages = self.data, self.candidates.stages
        whole = [CandidateFits(data, data.whole, stage) for stage in stages]
        choices, cost = fewest_best(self._totals.pop("press")), _draw_cost(data, stages[0], 2)
        self.nulls = self._accumulate(run, "whole", 0, _fit_whole, self._job(whole), cost, choices)
        self.nulls |= {name: totals / len(self.repeats) for name, totals in self._totals.items()}
        self.observed = {
            name: np.mean([measures[name][..., 0] for measures in self.repeats], axis=0)
            for name in self.repeats[0]
        }
        chosen = int(fewest_best(self.observed.pop("press")))
        self.counts = self.candidates.counts[chosen]
        shares = explained_shares(CpuDevice(), whole[-1], data.observed)[:, chosen, 0]
        self.observed["r2x"], self.observed["r2y"] = shares

    def _job(self, fits: Any) -> "_Job":
        data = self.data
        nuisance, indicators = (
            data.nuisance if data.is_adjusted else None,
            data.y if data.response.classes else None,
        )
        return _Job(
            fits,
            self.permutations,
            data.responses,
            data.units,
            data.response_map,
            nuisance,
            indicators,
            self.options.boundary,
        )

    def _accumulate(
        self, run: Run, name: str, turn: int, task: Task, job: "_Job", cost: Cost, *per_draw: np.ndarray
    ) -> Measures:
        """Add this turn's measures of every draw to the named totals, and return those."""
        state = run.checkpoint.section(f"{name} {self.permutations.count}", dict)
        with run.checkpoint.changing():
            done = state.setdefault(f"draws {turn}", np.array(0))

        def remaining(budget: Budget) -> Iterator[Batch]:
            _, step = batch_shape(cost, 1, self.n_draws, budget._replace(flops=LONGER_BATCHES * budget.flops))
            for start, stop in draw_ranges(int(done), self.n_draws, step):
                yield start, stop, *(values[start:stop] for values in per_draw)

        def record(measures: Measures, start: int, stop: int, *asked: object) -> int:
            for measure, part in measures.items():
                totals = state.get(measure, part[..., :0])
                if missing := self.n_draws - totals.shape[-1]:
                    state[measure] = np.concatenate([totals, np.zeros((*part.shape[:-1], missing))], axis=-1)
                state[measure][..., start:stop] += part
            done[...] = stop
            return stop - start

        run.progress.advance(int(done))
        run.compute(task, job, remaining, record)
        return {measure: totals for measure, totals in state.items() if totals.ndim}


@dataclass(frozen=True)
class _Job:
    """What a worker needs for a batch: the fits, and the responses without X.

    `nuisance` is None if there is no design to adjust for, and `indicators` (units x classes) for numbers.
    """

    fits: Any
    permutations: Permutations
    responses: np.ndarray
    units: np.ndarray
    response_map: np.ndarray
    nuisance: Nuisance | None
    indicators: np.ndarray | None
    boundary: str

    def permuted(self, device: Device, values: np.ndarray, start: int, stop: int) -> Array:
        """From units x columns to (columns, rows, draws)."""
        columns = permuted_columns(device, self.permutations, values, start, stop)
        stacked = namespace(columns[0]).empty((len(columns), *columns[0].shape))
        for place, column in enumerate(columns):
            stacked[place] = column
        return stacked if len(self.units) == len(values) else stacked[:, device.resident(self.units)]

    def draw(self, device: Device, start: int, stop: int) -> Array:
        """Freedman and Lane's null: what the design leaves of y is permuted, and adjusted again."""
        responses = self.permuted(device, self.responses, start, stop)
        if self.nuisance is not None and self.nuisance.n_covariates:
            covariates = device.resident(self.nuisance.covariates)
            responses -= covariates @ (covariates.T @ responses)
        return responses

    def validate(
        self, device: Device, responses: Array, indicators: Callable[[], Array]
    ) -> tuple[Measures, Array, Array]:
        """The measures and the held-out residuals; and for classes, the scores by which they were told apart.

        Those are the features' part of the prediction, so that AUROC takes no credit for the covariates.
        """
        press, residuals = self.fits(device, responses)
        is_adjusted = self.nuisance is not None and self.nuisance.n_covariates > 0
        target = self.fits.unexplained(device, responses) if is_adjusted else responses
        squares = sums_of_squares(target) if is_adjusted else total_squares(target)
        measures = {
            "press": press,
            "squares": squares,
            **regression(squares, residuals, self.response_map.shape[1]),
        }
        predictions = None
        if self.indicators is not None:
            means = device.upload(self.indicators.mean(axis=0)[:, None, None])
            predictions = user_responses(device, target - residuals, self.response_map) + means
            if self.nuisance is None:
                is_member = user_responses(device, responses, self.response_map) > 0.5 - means
            else:
                is_member = indicators() > 0.5
            measures |= classification(predictions.copy(), is_member, self.boundary)
        return {name: device.download(values) for name, values in measures.items()}, residuals, predictions


def _validate(device: Device, job: _Job, start: int, stop: int) -> Measures:
    indicators = partial(job.permuted, device, job.indicators, start, stop)  # type: ignore[arg-type]
    measures = job.validate(device, job.draw(device, start, stop), indicators)[0]
    del measures["squares"]
    measures.pop("class_errors", None)  # reported for the real y alone
    return measures


def _fit_whole(device: Device, job: _Job, start: int, stop: int, choices: np.ndarray) -> Measures:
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


def _draw_cost(data: TrainingData, candidates: Candidates, n_folds: int) -> Cost:
    n_rows, rank, n_responses = len(data.units), len(data.whole.singular_values), len(data.response_map)
    steps = [recipe.n_components + 2 * recipe.n_orthogonal for recipe in candidates.passes]
    n_seen = data.n_fold_rows
    flops = 4 * n_rows * rank * n_responses * (n_seen < n_rows) + n_folds * sum(
        n_responses * fused_flops(n_seen, rank, 1, count) + count * n_seen * rank / 2 for count in steps
    )
    # A fold's scores are read again at once, so keep them in the cache if its basis fits there too.
    scores = 2 * rank * max(steps) if rank < CACHED_RANK else 0
    responses = min(n_rows * n_responses, max(n_rows, 3000))  # several must not leave the batch too few draws
    return Cost(flops, 1, 0, max(responses, min(scores, 3000), 1000), 1, 1)
