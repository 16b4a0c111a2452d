"""Whether OPLSR predicts, selects and keeps its speed at every ratio of features to samples."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import zscore

from benchmarks import simulated
from benchmarks.studies.runner import Size, public_folder, run
from gpuperm import OPLS, OPLSR, feature_test, model_test, prepare, read_table
from gpuperm.resampling import screening

TABLES: dict[str, dict[str, Any]] = {
    "gasoline.csv": {"response": "octane"},
    "corn_m5.csv": {"response": "moisture"},
    "corn_mp5.csv": {"response": "protein"},
    "corn_mp6.csv": {"response": "oil"},
    "nir_temperature.csv": {"response": "temperature"},
    "selwood.csv": {"response": "activity"},
    "sacurine.csv": {"response": "gender", "ignore": ["age", "bmi"]},
    "colon.csv.gz": {"response": "class", "ignore": ["class_code"]},
    "leukemia.csv.gz": {"response": "class", "ignore": ["class_code"]},
    "srbct.csv.gz": {"response": "class", "ignore": ["class_code"]},
    "mtbls79.csv.gz": {"response": "class", "keep": {"class": ["C", "S"]}, "groups": "replicate_group"},
    "lcms_dom_features.csv": {
        "response": "Time-Point",
        "samples": "lcms_dom_metadata.txt",
        "keep": {"Sample_Type": ["Sample"]},
        "missing_value": 0,
    },
}
LOGGED = ("colon", "srbct", "mtbls79", "lcms_dom_features")
MOST_ROWS, N_MARKERS, SHIFT, Q2_MARGIN = 60, 10, 2, 0.1


class Shape(NamedTuple):
    """`width` names the number of features in terms of n, the number of samples."""

    table: str
    width: str
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None


def widths(n: int) -> dict[str, int]:
    return {
        "n/2": n // 2,
        "3n/4": 3 * n // 4,
        "n-1": n - 1,
        "n": n,
        "n+1": n + 1,
        "3n/2": 3 * n // 2,
        "2n": 2 * n,
    }


def shapes(size: Size) -> Iterator[Shape]:
    """Each public table whole, and then up to 60 random rows of it with more and more random columns."""
    folder = public_folder() / "data"
    for file in size.cases(list(TABLES)):
        name, options = file.partition(".")[0], TABLES[file]
        sheet = {"samples": folder / options["samples"]} if "samples" in options else {}
        table = read_table(folder / file, **options | sheet)
        prepared = prepare(table.X, log=name in LOGGED)
        X, y = prepared.X.to_numpy()[:, prepared.usable], np.asarray(table.y)
        groups = None if table.groups is None else np.ravel(table.groups)
        yield Shape(name, "whole", X, y, groups)
        rng = np.random.default_rng(0)
        rows = rng.permutation(len(X))[: min(MOST_ROWS, X.shape[1] // 2)]
        columns = rng.permutation(np.flatnonzero(np.ptp(X[rows], axis=0) > 0))
        for width, p in size.cases(list(widths(len(rows)).items())):
            part = X[np.ix_(rows, columns[:p])]
            yield Shape(name, width, part, y[rows], None if groups is None else groups[rows])


def by_shape(values: dict[tuple[str, str], Any]) -> pd.DataFrame:
    return pd.Series(values).unstack(sort=False)


def q2(shape: Shape, model: Any) -> float:
    """Every model has the same folds."""
    options = {"groups": shape.groups, "n_repeats": 2, "n_permutations": 1, "random_state": 0, "n_jobs": 1}
    return model_test(shape.X, shape.y, model, **options).q2


def prediction(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    rows = {}
    for shape in shapes(size):
        least = max(2, len(set(shape.y)) - 1 if shape.y.dtype == object else 0)
        models = {"O-PLS": OPLS("auto"), "OPLSR": OPLSR(least), "no ridge": OPLSR(least, ridge=0)}
        row = rows[shape[:2]] = {name: q2(shape, model) for name, model in models.items()}
        if row["OPLSR"] < row["O-PLS"] - Q2_MARGIN:
            row["OPLSR, auto"] = q2(shape, OPLSR("auto"))
    table = pd.DataFrame.from_dict(rows, orient="index")
    yield "Q² of O-PLS with automatic components", by_shape(table["O-PLS"].to_dict()).round(2)
    for name in ("OPLSR", "no ridge"):
        yield f"Q² of {name}, less that of O-PLS", by_shape((table[name] - table["O-PLS"]).to_dict()).round(2)
    yield f"Where OPLSR is more than {Q2_MARGIN} behind", table[table["OPLSR"] < table["O-PLS"] - Q2_MARGIN]


def markers_selected(X: np.ndarray, seed: int, size: Size) -> int:
    """The samples are split in two at random, and ten random features are shifted in one half."""
    rng = np.random.default_rng(seed)
    y, markers = rng.permutation(len(X)) % 2, rng.choice(X.shape[1], N_MARKERS, replace=False)
    X = zscore(X)
    X[:, markers] += SHIFT * y[:, None]
    return int(feature_test(X, y, random_state=rng, **size.options()).selected[markers].sum())


def strong_markers(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    n_repeats = size.repeats(2)
    found = {
        shape[:2]: np.mean([markers_selected(shape.X, seed, size) for seed in range(n_repeats)])
        for shape in shapes(size)
        if shape.table != "lcms_dom_features"  # twelve samples have too few arrangements
    }
    yield f"Of {N_MARKERS} markers shifted by {SHIFT} SD, selected; mean of {n_repeats}", by_shape(found)


def microseconds_per_refit(X: np.ndarray, y: np.ndarray, draws: tuple[int, int], n_rounds: int) -> float:
    """From the CPU times of two calls that refit every feature, with few and with many draws."""

    def seconds(n_permutations: int) -> float:
        started = time.process_time()
        feature_test(X, y, filter_alpha=1, n_permutations=n_permutations, random_state=0, n_jobs=1)
        return time.process_time() - started

    with patch.object(screening, "LEAST_FLOPS", 0):  # or only the longer call might count in float32
        few, many = (min(seconds(count) for _ in range(n_rounds)) for count in draws)
    return 1e6 * (many - few) / ((draws[1] - draws[0]) * X.shape[1])


def refit_time(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    times = {
        shape[:2]: microseconds_per_refit(shape.X, shape.y, (1000, 3000), 2)
        for shape in shapes(size)
        if shape.width != "whole" and shape.table != "lcms_dom_features"
    }
    for width, p in [] if size.quick else widths(1000).items():
        times["simulated, n = 1,000", width] = microseconds_per_refit(*simulated.table(1000, p), (10, 40), 1)
    table = by_shape(times)
    steps = np.abs(np.diff(np.log(table.to_numpy()), axis=1))
    yield "CPU µs per refit", table.assign(**{"largest step": np.exp(steps.max(axis=1, initial=0))})


PARTS = [prediction, strong_markers, refit_time]

if __name__ == "__main__":
    run(PARTS)
