"""What the studies share: the command line, the public data, and printing."""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from tests.public_data import load


class NoPublicData(Exception):
    pass


@dataclass(frozen=True)
class Size:
    """`times` multiplies the recorded numbers of repeats. `quick` only shows that a study runs."""

    quick: bool
    times: float

    def repeats(self, recorded: int) -> int:
        return 2 if self.quick else max(2, round(recorded * self.times))

    def cases(self, cases: list) -> list:
        return cases[:1] if self.quick else cases

    def options(self, **options: Any) -> dict[str, Any]:
        """For a feature test on one thread."""
        return options | {"n_jobs": 1} | ({"n_permutations": 39} if self.quick else {})


Table = Callable[[Size], Iterator[tuple[str, pd.DataFrame]]]
"""One part of a study, which yields titled tables."""


def public_folder() -> Path:
    folder = os.environ.get("GPUPERM_SHARED")
    if not folder or not Path(folder, "data").is_dir():
        raise NoPublicData("set GPUPERM_SHARED to the folder that holds data/")
    return Path(folder)


def public(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A public data set's features, and its other columns."""
    return load(public_folder(), name)


def repeat(trial: Callable[[np.random.Generator], Any], n_runs: int) -> np.ndarray:
    return np.array([trial(np.random.default_rng(seed)) for seed in range(n_runs)], dtype=float)


def summary(runs: dict[str, np.ndarray], *names: str) -> pd.DataFrame:
    """The mean of each measure, and its standard error."""
    rows = {}
    for case, values in runs.items():
        values = values.reshape(len(values), -1)
        means, errors = values.mean(axis=0), values.std(axis=0, ddof=1) / len(values) ** 0.5
        rows[case] = [len(values), *map("{:.3f} ± {:.3f}".format, means, errors)]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["runs", *names])


def run(parts: list[Table]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="a few seconds, to show that the study runs")
    parser.add_argument("--times", type=float, default=1.0, help="multiply the numbers of repeats")
    names = [part.__name__ for part in parts]
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="run these parts")
    arguments = parser.parse_args()
    size = Size(arguments.quick, arguments.times)
    for part in (part for part in parts if part.__name__ in arguments.only):
        started, name = time.process_time(), part.__name__
        try:
            with threadpool_limits(1):
                for title, table in part(size):
                    print(f"\n{title}\n{table.to_string(float_format='{:.3g}'.format)}", flush=True)
        except NoPublicData as remedy:
            print(f"\nSkipped {name}, which needs public data: {remedy}.")
        else:
            print(f"({name}: {time.process_time() - started:.0f} CPU seconds)")
