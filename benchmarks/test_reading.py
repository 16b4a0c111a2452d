"""Reading a wide table, against pandas.read_csv on the same file."""

from contextlib import contextmanager, nullcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.timing import QUICK, best_time
from gpuperm import read_table

N_SAMPLES, N_FEATURES = (50, 2_000) if QUICK else (500, 50_000)
STYLES = {
    "plain": {},
    "R's quotes and NA": {"quote": '"', "gap": "NA"},
    "decimal commas": {"sep": ";", "decimal": ","},
}


@contextmanager
def one_thread():
    """Both readers use several threads; pandas since 3.1."""
    before = pa.cpu_count()
    pa.set_cpu_count(1)
    with (
        pd.option_context("mode.max_threads", 1) if hasattr(pd.options.mode, "max_threads") else nullcontext()
    ):
        yield
    pa.set_cpu_count(before)


def write(path, samples_in, sep=",", decimal=".", quote="", gap=""):
    """Peak areas with two decimals, 5% of them missing, and a class for each sample."""
    rng = np.random.default_rng(0)
    values = rng.lognormal(8, 2, (N_SAMPLES, N_FEATURES)).round(2)
    values[rng.random(values.shape) < 0.05] = np.nan
    samples, features = [f"S{i}" for i in range(N_SAMPLES)], [f"M{j}" for j in range(N_FEATURES)]
    labels = ["control", "treated"] * (N_SAMPLES // 2)

    def line(words, numbers=()):
        cells = sep.join(map(repr, numbers)).replace("nan", gap).replace(".", decimal)
        return sep.join([*(quote + word + quote for word in words), *([cells] if numbers else [])]) + "\n"

    with open(path, "w") as file:
        if samples_in == "rows":
            file.write(line(["sample", "class", *features]))
            file.writelines(
                line(words, row.tolist()) for *words, row in zip(samples, labels, values, strict=True)
            )
        else:
            # The classes go in a sheet: a row of text would slow pandas down several times.
            file.write(line(["feature", *samples]))
            file.writelines(line([name], row.tolist()) for name, row in zip(features, values.T, strict=True))
    pd.DataFrame({"sample": samples, "class": labels}).to_csv(path.with_name("sheet.csv"), index=False)
    return values


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("samples_in", ["rows", "columns"])
def test_reading(tmp_path, report, samples_in, style):
    path, marks = tmp_path / "table.csv", {"sep": ",", "decimal": "."} | STYLES[style]
    values = write(path, samples_in, **marks)
    sheet = tmp_path / "sheet.csv" if samples_in == "columns" else None
    assert np.array_equal(read_table(path, "class", samples=sheet).X, values, equal_nan=True)

    for label, threads in (("one thread", one_thread()), ("all threads", nullcontext())):
        with threads:
            ours = best_time(lambda: read_table(path, "class", samples=sheet))
            theirs = best_time(lambda: pd.read_csv(path, sep=marks["sep"], decimal=marks["decimal"]))
        shape = f"{N_SAMPLES} x {N_FEATURES:,} in {samples_in}"
        report(f"read_table / read_csv, {shape}, {style}, {label}", ours / theirs, "at most 1.5")
    path.unlink()
