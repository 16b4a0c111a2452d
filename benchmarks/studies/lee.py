"""Lee and Lee (2021): the simulated network, and the NIR spectra of mixtures at five temperatures."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.studies.runner import Size, public, run
from gpuperm import OPLSR, PUBLISHED, PermutationSelector, compare, datasets
from gpuperm.selection import ElasticNetCV, FDRSelector

LEVELS = [0.01, 0.05, 0.1]
LAYERS = {1: "layer 1 (30)", 2: "layer 2 (90)", 3: "layer 3 (270)", 0: "noise (610)"}


def methods(size: Size, counts: list[int], seed: int | None = None) -> dict[str, Any]:
    """The paper's procedure on centred data, as its authors run it; then its rivals, and our default."""
    published = size.options(**PUBLISHED, random_state=seed)
    found: dict[str, Any] = {
        f"{statistic}, filter {level}, {count} components": PermutationSelector(
            OPLSR(count, scale="center"), **published | {"statistic": statistic, "filter_alpha": level}
        )
        for statistic, level, count in size.cases(list(product(["beta_a", "beta_b"], LEVELS, counts)))
    }
    found |= {f"FDR {level}": FDRSelector(level) for level in LEVELS}
    return found | {
        "lasso": ElasticNetCV(0),
        "gpuperm's default": PermutationSelector(random_state=seed, n_jobs=1),
    }


def network(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    n, rows = size.repeats(5), []
    for seed in range(n):
        data = datasets.three_layer_network(random_state=seed)
        for name, method in methods(size, [1, 2, 3], seed).items():
            hits = np.bincount(data.layer[method.fit(data.X, data.y).get_support()], minlength=4)
            rows.append({"method": name, **{label: hits[layer] for layer, label in LAYERS.items()}})
    yield (
        f"Features selected in each layer, {n} repeats",
        pd.DataFrame(rows).groupby("method", sort=False).mean(),
    )


def variance_shares(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    n, rows = size.repeats(100), []
    for seed, scale in product(range(n), ["center", "unit"]):
        data = datasets.three_layer_network(random_state=seed)
        model = OPLSR(1, ridge=0, scale=scale).fit(data.X, data.y)
        orthogonal, predictive = model.r2x_components_
        shares = {
            "X, both": model.r2x_,
            "filtered X, PLS": predictive / (1 - orthogonal),
            "y, PLS": model.r2y_,
        }
        rows.append({"scale": scale, **shares})
    yield (
        f"Shares in the first OSC and PLS components, {n} repeats",
        pd.DataFrame(rows).groupby("scale").mean(),
    )


def nir_table(
    X: pd.DataFrame, y: pd.Series, compared: dict[str, Any], n_splits: int, **design: Any
) -> pd.DataFrame:
    result = compare(X, y, compared, n_splits=n_splits, scale="center", random_state=0, **design)
    nm, counts = X.columns.astype(float), result.selected.sum(axis=(1, 2))
    in_band = result.selected[..., (nm >= 930) & (nm <= 1060)].sum(axis=(1, 2))
    table = result.to_frame()[["n_selected", "mse", "q2"]]
    empty = np.sum(~result.selected.any(axis=2), axis=1)
    return table.assign(precision=in_band / np.where(counts, counts, np.nan), empty_splits=empty)


def nir(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    X, others = public("nir_temperature")
    n = size.repeats(20)
    for count in size.cases([110, 80]):
        kept = X.sample(count, random_state=0)
        table = nir_table(kept, others["temperature"], methods(size, [3]), n)
        yield f"NIR, {count} samples, {n} splits; precision against 930-1060 nm", table


def nir_with_the_authors_cut(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    X, others = public("nir_temperature")
    n, options = size.repeats(20), size.options(**PUBLISHED)
    compared = {
        f"tol={tol}": PermutationSelector(OPLSR(3, tol=tol, scale="center"), **options)
        for tol in (None, 1e-3)
    }
    yield f"NIR, beta_b, filter 0.05, {n} splits", nir_table(X, others["temperature"], compared, n)


def nir_within_mixtures(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    X, others = public("nir_temperature")
    n, design = size.repeats(10), {"blocks": others["mixture"], "groups": others["mixture"]}
    rules = {"default": {}, "beta_b": {"statistic": "beta_b"}, "associated": {"keep": "associated"}}
    compared = {name: PermutationSelector(**size.options(**rule)) for name, rule in rules.items()}
    yield (
        f"NIR, whole mixtures held out and used as blocks, {n} splits",
        nir_table(X, others["temperature"], compared, n, **design),
    )


PARTS = [network, variance_shares, nir, nir_with_the_authors_cut, nir_within_mixtures]

if __name__ == "__main__":
    run(PARTS)
