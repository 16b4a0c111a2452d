"""The errors and power of the models, nulls and statistics of `feature_test`, on real matrices."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import zscore

from benchmarks.studies.runner import Size, public, run
from gpuperm import OPLSR, PUBLISHED, feature_test
from gpuperm.selection import FDRSelector

Rules = dict[str, dict[str, Any]]

MODELS: Rules = {
    "default": {},
    **{f"{count} components": {"model": OPLSR(count)} for count in (2, 4, 6)},
    "release 0.2.0": {"model": OPLSR(ridge=0), "equal_variance": True},
}
OTHER_RULES: Rules = {
    "feature, studentized": {"statistic": "studentized"},
    "feature, beta_b": {"statistic": "beta_b"},
    "feature, beta_a": {"statistic": "beta_a"},
    # Left to "auto", the subset null takes about a hundred times as long as the feature null.
    "subset": {"null": "subset", "n_permutations": 999},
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


def selections(data: Planted, rules: Rules, seed: int, size: Size) -> Iterator[tuple[str, np.ndarray]]:
    def test(options: dict[str, Any]) -> Any:
        return feature_test(data.X, data.y, random_state=seed, **size.options(**options))

    default = test({})
    yield "univariate BH", FDRSelector().fit(data.X, data.y).support_
    yield "associated", default.associated
    model = default.settings["model"]
    same = ("default", f"{model['n_components']} components", f"feature, {default.settings['statistic']}")
    for name, options in rules.items():
        yield name, (default if name in same else test(options)).selected


def study(
    size: Size, plant: Callable[..., Planted], rules: Rules, n_repeats: int
) -> tuple[str, pd.DataFrame]:
    rows = []
    for name, seed in product(size.cases(["gasoline", "colon", "sacurine"]), range(size.repeats(n_repeats))):
        data = plant(matrix(name), np.random.default_rng(seed))
        for rule, selected in selections(data, rules, seed, size):
            row = {
                "data": name,
                "rule": rule,
                "fdr, %": 100 * selected[data.independent].sum() / max(selected.sum(), 1),
            }
            if data.targets.any():
                row["found, %"] = 100 * selected[data.targets].mean()
            if (others := ~data.targets & ~data.independent).any():
                row["stand-ins"] = selected[others].sum()
            rows.append(row)
    runs = pd.DataFrame(rows).groupby(["rule", "data"], sort=False)
    cells = runs.agg(lambda values: f"{values.mean():.1f} ± {values.sem():.1f}").unstack("data", sort=False)
    design = plant.__name__.replace("_", " ").capitalize()
    return f"{design}, level 0.05: mean of {size.repeats(n_repeats)} repeats ± standard error", cells


def component_counts(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    for plant in (causes, markers):
        yield study(size, plant, MODELS, 30)


def nulls_and_statistics(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    for plant in (causes, markers):
        yield study(size, plant, {"default": {}} | OTHER_RULES, 8)


def no_signal(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rules that are left out can select only what is associated."""
    rules = {name: OTHER_RULES[name] for name in ("response, beta_b", "response, vip", "published")}
    yield study(size, random_response, {"default": {}} | rules, 20)


PARTS = [component_counts, nulls_and_statistics, no_signal]

if __name__ == "__main__":
    run(PARTS)
