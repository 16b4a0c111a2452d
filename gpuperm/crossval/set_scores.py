"""How well sets of features predict y and its permutations, computed in a run's batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuperm.crossval.candidates import FIRST_STAGE, fewest_best
from gpuperm.crossval.measures import total_squares
from gpuperm.crossval.set_fits import Chosen, NullResponses, SetFits, factoring_flops
from gpuperm.execution.batches import Budget, draw_ranges, fused_flops
from gpuperm.execution.run import Batch, Run
from gpuperm_kernels.arrays import namespace
from gpuperm_kernels.device import Device
from gpuperm_kernels.draws import sums_of_squares

PERFECT = 1e-14
"""PRESS below this share of y's sum of squares is rounding error, on which no model can improve."""

LONGER_BATCHES = 8
"""Each batch factors its set's folds anew, which only many draws repay."""


class SetScores(NamedTuple):
    """`unexplained` is 1 - Q² at the best count of components: models x draws, with the real y first.

    `counts` are each model's predictive and orthogonal components for the real y.
    """

    unexplained: np.ndarray
    counts: np.ndarray

    def counts_of(self, model: int) -> tuple[int, int]:
        return int(self.counts[model, 0]), int(self.counts[model, 1])


def draw_flops(fits: SetFits, chosen: Chosen) -> float:
    n_rows, n_responses = len(fits.data.units), len(fits.data.response_map)
    rank = min(n_rows, fits.size(chosen))
    return fits.folds.n_folds * n_responses * fused_flops(n_rows, rank, 1, min(rank, FIRST_STAGE))


def score(
    run: Run,
    name: str,
    fits: SetFits,
    models: list[Chosen],
    null: NullResponses,
    n_draws: int,
    is_main: bool = False,
) -> SetScores:
    """Cross-validate each of the `models` on the real y and on that many draws.

    The checkpoint keeps them under `name`, so asking again for more draws computes only the new ones. A
    search has thousands of small jobs, which suit no GPU, so only large ones and the main test go there.
    """
    state = run.checkpoint.section(
        name,
        lambda: {
            "n_folds": np.array(fits.folds.n_folds),
            "done": np.zeros(len(models), int),
            "unexplained": np.empty((len(models), 0)),
            "counts": np.zeros((len(models), 2), int),
        },
    )
    if (missing := 1 + n_draws - state["unexplained"].shape[1]) > 0:
        with run.checkpoint.changing():
            state["unexplained"] = np.pad(state["unexplained"], [(0, 0), (0, missing)])

    n_rows = len(fits.data.units)

    def remaining(budget: Budget) -> Iterator[Batch]:
        n_values = fits.data.observed.size
        for place, chosen in enumerate(models):
            rank = min(n_rows, size := fits.size(chosen))
            at_once = max(8, budget.values // max(n_values, min(2 * FIRST_STAGE * rank, 3000), 1000) // 8 * 8)
            flops = max(LONGER_BATCHES * budget.flops, 2 * fits.folds.n_folds * factoring_flops(n_rows, size))
            step = max(at_once, int(flops / max(draw_flops(fits, chosen), 1)))
            for start, stop in draw_ranges(int(state["done"][place]), 1 + n_draws, step):
                yield place, chosen, null, start, stop, at_once

    def record(
        scores: SetScores, place: int, chosen: Chosen, _: object, start: int, stop: int, *rest: int
    ) -> int:
        state["unexplained"][place, start:stop], state["done"][place] = scores.unexplained, stop
        if start == 0:
            state["counts"][place] = scores.counts
        return stop - start

    run.progress.begin(name.partition(":")[0], len(models) * (1 + n_draws))
    run.progress.advance(int(np.minimum(state["done"], 1 + n_draws).sum()))
    is_large = fits.is_large(fits.size(models[-1]))
    run.compute(_cross_validate, fits, remaining, record, "double" if is_main or is_large else "host")
    return SetScores(state["unexplained"][:, : 1 + n_draws], state["counts"])


def n_refits(run: Run) -> int:
    return sum(int(state["done"].sum() * state["n_folds"]) for state in run.checkpoint.sections.values())


def _cross_validate(
    device: Device,
    fits: SetFits,
    place: int,
    chosen: Chosen,
    null: NullResponses,
    start: int,
    stop: int,
    at_once: int,
) -> SetScores:
    """Draw 0 is the real y, and draw i is permutation i - 1."""
    data, repeat, counts, shares = fits.data, fits.repeat(chosen, device), (0, 0), []
    for first, end in draw_ranges(start, stop, at_once):
        parts = [device.upload(data.observed)] if first == 0 else []
        if end > 1:
            parts.append(null.draw(device, data.units, max(first - 1, 0), end - 1))
        xp = namespace(parts[0])
        responses = parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=2)
        press = repeat.press(device, responses, null.n_components)
        if data.nuisance.n_covariates:
            squares = sums_of_squares(repeat.unexplained(device, responses))
        else:
            squares = total_squares(responses)
        shares.append(device.download(xp.min(press, axis=0) / squares))
        if first == 0:
            counts = repeat.stages[-1].counts[fewest_best(device.download(press)[:, 0])]
    return SetScores(np.maximum(np.concatenate(shares), PERFECT), np.array(counts))
