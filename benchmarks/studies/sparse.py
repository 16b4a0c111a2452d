"""Fu et al. (2019): does the elastic net select fewer features, and sparse PLS fit better?"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import toeplitz

from benchmarks.studies.runner import Size, public, public_folder, run
from gpuperm import compare, datasets
from gpuperm.selection import ElasticNetCV, SparsePLSCV, SparsePLSElasticNet

SHAPES = [(100, 25, 6), (200, 37, 12), (400, 55, 18), (100, 120, 6), (100, 300, 15), (100, 800, 35)]
NOISE = 3.0


def methods(size: Size, cv: Any = 10) -> dict[str, Any]:
    """The paper sets the ridge penalty to large numbers; the usual grid also has small ones."""
    cv = 2 if size.quick and cv == 10 else cv
    return {
        "sparse PLS": SparsePLSCV(cv=cv),
        "net, large ridge": ElasticNetCV([1, 10, 100], cv=cv),
        "net, tuned ridge": ElasticNetCV(cv=cv),
        "sparse PLS, then net": SparsePLSElasticNet(cv=cv),
    }


def counts(data: datasets.Simulation, model: Any) -> dict[str, int]:
    return {
        "relevant": model.support_[data.relevant].sum(),
        "irrelevant": model.support_[~data.relevant].sum(),
    }


def wins(table: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """In how many cases each method has a lower value than sparse PLS."""
    by_case = {measure: table[measure].unstack("method") for measure in measures}
    return pd.DataFrame({name: one.lt(one["sparse PLS"], axis=0).sum() for name, one in by_case.items()})


def autoregressive(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    n, rows = size.repeats(3), []
    designs = size.cases(list(product(SHAPES, [0.3, 0.6, 0.9])))
    for (case, (shape, rho)), repeat in product(enumerate(designs), range(n)):
        rng = np.random.default_rng([case, repeat])
        data = datasets.autoregressive(*shape, correlation=rho, noise=NOISE, random_state=rng)
        for name, model in methods(size).items():
            error = model.fit(data.X, data.y).coef_ - 3 * data.relevant
            rpe = error @ toeplitz(rho ** np.arange(shape[1])) @ error / NOISE**2
            design = {"tall": shape[0] > shape[1], "case": case, "method": name}
            rows.append({**design, "rpe": rpe, "selected": model.support_.sum(), **counts(data, model)})
    table = pd.DataFrame(rows).groupby(["tall", "case", "method"]).mean()
    yield f"AR(1) designs, {n} repeats a case", table.groupby(["tall", "method"]).mean()
    yield f"Cases of {len(designs)} with a lower value than sparse PLS", wins(table, ["rpe", "selected"])


def grouped(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    n, rows = size.repeats(100), []
    for repeat in range(n):
        data = datasets.grouped(random_state=repeat)
        for name, model in methods(size, cv=[(np.arange(120), np.arange(120, 180))]).items():
            errors = model.fit(data.X[:180], data.y[:180]).predict(data.X[180:]) - data.y[180:]
            spread = np.mean([model.coef_[:6].std(), model.coef_[6:13].std()])
            rows.append(
                {"method": name, "mse": np.mean(errors**2), **counts(data, model), "sd in group": spread}
            )
    yield f"Grouped design, {n} repeats", pd.DataFrame(rows).groupby("method").mean()


def held_out(size: Size, X: pd.DataFrame, y: pd.Series, n_test: int, n_splits: int) -> pd.DataFrame:
    result = compare(X, y, methods(size), n_splits=n_splits, test_size=n_test, random_state=0)
    return result.to_frame()[["train_mse", "mse", "q2", "n_selected"]]


def corn(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    m5, properties = public("corn_m5")
    n, tables = size.repeats(4), {}
    for instrument, response in size.cases(list(product(["m5", "mp5", "mp6"], properties))):
        X = pd.read_csv(public_folder() / "data" / f"corn_{instrument}.csv", index_col=0)[m5.columns]
        tables[instrument, response] = held_out(size, X, properties[response], 30, n)
    table = pd.concat(tables, names=["instrument", "response"])
    yield f"Corn, {n} splits a case", table[["q2", "n_selected"]].groupby(["instrument", "method"]).mean()
    yield f"Cases of {len(tables)} with a lower value than sparse PLS", wins(table, ["mse", "n_selected"])


def gasoline(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    X, others = public("gasoline")
    n = size.repeats(20)
    yield f"Gasoline, {n} splits", held_out(size, X, others["octane"], 22, n)


PARTS = [autoregressive, grouped, corn, gasoline]

if __name__ == "__main__":
    run(PARTS)
