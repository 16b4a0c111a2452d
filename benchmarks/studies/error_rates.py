"""The false discovery rate and power of each null and statistic of `feature_test`, on real matrices."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, zscore

from benchmarks.studies.runner import Size, public, run
from gpuperm import PUBLISHED, feature_test
from gpuperm.selection import FDRSelector

RULES: dict[str, dict[str, Any]] = {
    "feature, studentized": {"statistic": "studentized"},
    "feature, beta_b": {"statistic": "beta_b"},
    "feature, beta_a": {"statistic": "beta_a"},
    # Left to "auto", the subset null takes about a hundred times as long as the feature null.
    "subset, studentized": {"null": "subset", "statistic": "studentized", "n_permutations": 999},
    "response, beta_b": {"null": "response"},
    "response, vip": {"null": "response", "statistic": "vip"},
    "published": dict(PUBLISHED),
}
N_MARKERS, N_CAUSES = 20, 3


class Planted(NamedTuple):
    """`targets` are the features to find, and `independent` those that it is an error to select."""

    X: np.ndarray
    y: np.ndarray
    targets: np.ndarray
    independent: np.ndarray


def matrix(name: str) -> np.ndarray:
    X = public(name)[0].to_numpy()
    return zscore(np.log2(X[:, ::4]) if name == "colon" else X)


def random_response(X: np.ndarray, rng: np.random.Generator) -> Planted:
    nothing = np.zeros(X.shape[1], dtype=bool)
    return Planted(X, rng.standard_normal(len(X)), nothing, ~nothing)


def markers(X: np.ndarray, rng: np.random.Generator) -> Planted:
    """A random y is added to neighbouring columns, each to a t statistic of about 3.5."""
    y, place = rng.standard_normal(len(X)), np.arange(X.shape[1]) - rng.integers(X.shape[1] - N_MARKERS)
    band = (place >= 0) & (place < N_MARKERS)
    return Planted(X + np.outer(3.5 / np.sqrt(len(X)) * y, band), y, band, ~band)


def causes(X: np.ndarray, rng: np.random.Generator) -> Planted:
    """y is the sum of a few columns of the first half (R² 0.8). The other half has its rows shuffled."""
    columns = np.arange(X.shape[1])
    independent = columns >= len(columns) // 2
    targets = np.isin(columns, rng.choice(columns[~independent], N_CAUSES, replace=False))
    signal = X @ targets
    return Planted(
        np.where(independent, rng.permutation(X), X),
        rng.normal(signal, signal.std() / 2),
        targets,
        independent,
    )


def selections(data: Planted, seed: int, size: Size) -> Iterator[tuple[str, np.ndarray]]:
    yield "univariate BH", FDRSelector().fit(data.X, data.y).support_
    for name, options in RULES.items():
        result = feature_test(data.X, data.y, random_state=seed, **size.options(**options))
        if name == "published":
            yield "subset, beta_b", false_discovery_control(result.p_value) <= 0.05
        yield name, result.selected


def study(size: Size, plant: Callable[..., Planted], n_repeats: int) -> tuple[str, pd.DataFrame]:
    rows = []
    for name, seed in product(size.cases(["gasoline", "colon", "sacurine"]), range(n_repeats)):
        data = plant(matrix(name), np.random.default_rng(seed))
        for rule, selected in selections(data, seed, size):
            row = {
                "data": name,
                "rule": rule,
                "fdr": selected[data.independent].sum() / max(selected.sum(), 1),
            }
            if data.targets.any():
                row["power"] = selected[data.targets].mean()
            if (others := ~data.targets & ~data.independent).any():
                row["stand-ins"] = selected[others].sum()
            rows.append(row)
    means = pd.DataFrame(rows).groupby(["rule", "data"], sort=False).mean().unstack("data", sort=False)
    return f"{plant.__name__.replace('_', ' ').capitalize()}, level 0.05, {n_repeats} repeats", means


def with_no_signal(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    yield study(size, random_response, size.repeats(40))


def with_markers(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    yield study(size, markers, size.repeats(15))


def with_causes(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    yield study(size, causes, size.repeats(15))


PARTS = [with_no_signal, with_markers, with_causes]

if __name__ == "__main__":
    run(PARTS)
