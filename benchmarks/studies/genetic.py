"""The genetic algorithm on Selwood: are there 5 to 10 times fewer descriptors, and better predictions?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.studies.runner import Size, public, run
from gpuperm import PLS, GeneticSelector, compare
from gpuperm.selection.genetic import Fitness
from gpuperm.selection.training import TuningData


def search_settings(size: Size) -> dict[str, int]:
    return {"population_size": 20, "patience": 3} if size.quick else {}


def selwood(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    X, others = public("selwood")
    y, n = others["activity"].to_numpy(), size.repeats(10)
    settings = search_settings(size)
    everything = TuningData(X.to_numpy(), y[:, None], None, "unit", "auto")
    rows = []
    for seed in range(n):
        real = GeneticSelector(random_state=seed, **settings).fit(X, y)
        shuffled = np.random.default_rng(seed).permutation(y)
        chance = GeneticSelector(random_state=seed, outer_cv=None, **settings).fit(X, shuffled)
        count = everything.best_components(real.max_components, real.cv, seed)
        rows.append(
            {
                "descriptors": real.support_.sum(),
                "times fewer": X.shape[1] / real.support_.sum(),
                "R2, subset": PLS(real.n_components_).fit(real.transform(X), y).r2y_,
                "R2, all": PLS(count).fit(X, y).r2y_,
                "own Q2, subset": real.fitness_,
                "own Q2, all": Fitness(everything, real.cv, seed, count, "cpu", 1)(np.ones((1, X.shape[1])))[
                    0
                ],
                "own Q2, shuffled y": chance.fitness_,
                "outer Q2, subset": real.q2_,
            }
        )
    yield f"Selwood, {n} seeds", pd.DataFrame(rows).agg(["mean", "min", "max"]).T


def selwood_held_out(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    X, others = public("selwood")
    methods = {"genetic": GeneticSelector(outer_cv=None, **search_settings(size)), "all": "all_features"}
    result = compare(X, others["activity"], methods, n_splits=size.repeats(50), test_size=0.2, random_state=0)
    # A few compounds lie far outside the others in some descriptors, and dominate the pooled error.
    by_split = 1 - (result.mse / result.baseline_mse)[..., 0]
    best = np.bincount(by_split.argmax(axis=0), minlength=2)
    yield (
        f"Selwood, {result.title}",
        result.to_frame().assign(median_q2=np.median(by_split, axis=1), wins=best),
    )


PARTS = [selwood, selwood_held_out]

if __name__ == "__main__":
    run(PARTS)
