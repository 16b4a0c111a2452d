"""How often the set test is wrong, where the truth is known: `python -m benchmarks.set_calibration`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.studies.runner import Size, public, run, summary
from gpuperm.analysis.set_test import set_test

Rng = np.random.Generator

TABLES = ["corn_m5", "nir_temperature", "sacurine"]
SPECTRA = [
    ("gasoline", "octane"),
    ("nir_temperature", "temperature"),
    *product(["corn_m5", "corn_mp5", "corn_mp6"], ["moisture", "oil", "protein", "starch"]),
]
NOISE = 0.5
"""Its standard deviation, beside 1 for the planted signal."""


def unequal_sets(features: pd.Index) -> dict[str, pd.Index]:
    """Twelve runs of neighbours in a fixed random order, the largest 30 times the size of the smallest."""
    shares = np.random.default_rng(0).permutation(np.geomspace(1, 30, 12))
    ends = np.cumsum(np.maximum(1, shares / shares.sum() * len(features)).astype(int))[:-1]
    return {str(place): features[run] for place, run in enumerate(np.split(np.arange(len(features)), ends))}


def tested(X: pd.DataFrame, y: np.ndarray, sets: Any, rng: Rng) -> Any:
    return set_test(X, y, sets, n_permutations=199, validate_search=False, random_state=rng, n_jobs=1)


def found_for_random_response(X: pd.DataFrame, sets: Any, rng: Rng) -> list[bool]:
    result = tested(X, rng.normal(size=len(X)), sets, rng)
    is_large = result.n_features > np.median(result.n_features)
    return [result.associated.any(), result.associated[is_large].any(), result.associated[~is_large].any()]


def planted(X: pd.DataFrame, members: list[np.ndarray], rng: Rng) -> tuple[int, np.ndarray]:
    """A set, and a y that follows a mix of its first five principal components.

    The first alone would not do: in a spectrum it is the baseline, which every band has.
    """
    place = rng.choice([place for place, columns in enumerate(members) if len(columns) >= 5])
    part = X.iloc[:, members[place]]
    signal = np.linalg.svd((part - part.mean()) / part.std(), full_matrices=False)[0][:, :5] @ rng.normal(
        size=5
    )
    return place, signal / signal.std() + NOISE * rng.normal(size=len(X))


def found_when_planted(X: pd.DataFrame, sets: Any, members: list[np.ndarray], rng: Rng) -> list[bool]:
    place, y = planted(X, members, rng)
    result = tested(X, y, sets, rng)
    return [result.step[place] == 1, result.selected[place] and result.n_selected > 1]


def cases(size: Size) -> Iterator[tuple[str, pd.DataFrame, Any]]:
    for name in size.cases(TABLES):
        X = public(name)[0]
        yield f"{name}, default sets", X, None
        yield f"{name}, unequal sets", X, unequal_sets(X.columns)


def runs_of(case: str, trial: Callable[[Rng], list[bool]], n_runs: int) -> np.ndarray:
    """Each case has seeds of its own, so that their runs can be pooled."""
    return np.array([trial(np.random.default_rng([run, *case.encode()])) for run in range(n_runs)], float)


def pooled(runs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return runs | {"all": np.concatenate(list(runs.values()))}


def sets_for_random_responses(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    runs = {
        case: runs_of(case, partial(found_for_random_response, X, sets), size.repeats(100))
        for case, X, sets in cases(size)
    }
    names = "any associated", "one above the median size", "one of the rest"
    yield "Set test, random response: share of runs", summary(pooled(runs), *names)


def planted_sets(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    runs = {}
    for case, X, sets in cases(size):
        members = tested(X, np.arange(len(X)), sets, np.random.default_rng(0)).members
        runs[case] = runs_of(case, partial(found_when_planted, X, sets, members), size.repeats(50))
    names = "it is first", "another is added"
    yield "Set test, y planted in one set: share of runs", summary(pooled(runs), *names)


def public_spectra(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    rows = {}
    for name, response in size.cases(SPECTRA):
        X, known = public(name)
        result = set_test(X, known[response], n_permutations=199, random_state=0, n_jobs=1)
        bands = ", ".join(result.sets[result.ranking()[: result.n_selected]])
        rows[f"{name}, {response}"] = bands, f"{result.q2_selected:.4f}", f"{result.q2_all:.4f}"
    columns = ["selected", "Q² of the search", "of all wavelengths"]
    yield "Set test, 20 bands of public spectra", pd.DataFrame.from_dict(rows, "index", columns=columns)


if __name__ == "__main__":
    run([planted_sets, sets_for_random_responses, public_spectra])
