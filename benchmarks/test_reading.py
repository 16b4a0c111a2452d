"""Reading a table, against pandas.read_csv on the same file."""

from contextlib import contextmanager, nullcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.timing import QUICK, best_time
from gpuperm import read_table

STYLES = {"R's quotes and NA": {"quote": '"', "gap": "NA"}, "decimal commas": {"sep": ";", "decimal": ","}}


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


def write(path, shape, samples_in, sep=",", decimal=".", quote="", gap=""):
    """Peak areas with two decimals, 5% of them missing, and a class for each sample."""
    rng = np.random.default_rng(0)
    values = rng.lognormal(8, 2, shape).round(2)
    values[rng.random(shape) < 0.05] = np.nan
    samples, features = [f"S{i}" for i in range(shape[0])], [f"M{j}" for j in range(shape[1])]
    labels = np.resize(["control", "treated"], shape[0]).tolist()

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


def times(record, folder, shape, samples_in, **style):
    """Seconds for gpuperm and for pandas."""
    path, sheet = folder / "table.csv", folder / "sheet.csv" if samples_in == "columns" else None
    values = write(path, shape, samples_in, **style)
    assert np.array_equal(read_table(path, "class", samples=sheet).X, values, equal_nan=True)
    marks = {name: style[name] for name in ("sep", "decimal") if name in style}
    ours = record.time(lambda: read_table(path, "class", samples=sheet))
    theirs = best_time(lambda: [pd.read_csv(path, **marks), sheet and pd.read_csv(sheet)])
    path.unlink()
    return ours, theirs


@pytest.mark.parametrize("samples_in", ["rows", "columns"])
def test_reading(record, one_core, data, tmp_path, samples_in):
    with one_thread():
        ours, theirs = times(record, tmp_path, data.X.shape, samples_in)
    record.row("files", f"reading, samples in {samples_in}", data, ours, ("pandas", theirs))


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("samples_in", ["rows", "columns"])
def test_styles(record, tmp_path, samples_in, style):
    shape = (50, 2_000) if QUICK else (500, 50_000)
    ours, theirs = times(record, tmp_path, shape, samples_in, **STYLES[style])
    label = f"Reading {shape[0]} x {shape[1]:,} in {samples_in}, {style}, all cores: time over that of pandas"
    record.figure(label, ours / theirs, at_most=1.5)
