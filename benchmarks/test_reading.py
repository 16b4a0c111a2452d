"""Reading a table, against pandas.read_csv on the same file."""

import time
from contextlib import contextmanager, nullcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.timing import QUICK, best_time, seconds
from gpuperm import read_table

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


def readers(folder, shape, samples_in, **style):
    """gpuperm and pandas, each ready to read the same files."""
    path, sheet = folder / "table.csv", folder / "sheet.csv" if samples_in == "columns" else None
    values = write(path, shape, samples_in, **style)
    assert np.array_equal(read_table(path, "class", samples=sheet).X, values, equal_nan=True)
    marks = {name: style[name] for name in ("sep", "decimal") if name in style}
    return (
        lambda: read_table(path, "class", samples=sheet),
        lambda: [pd.read_csv(path, **marks), sheet and pd.read_csv(sheet)],
    )


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    (tmp_path / "table.csv").unlink(missing_ok=True)


@pytest.mark.parametrize("samples_in", ["rows", "columns"])
def test_reading(record, one_core, data, folder, samples_in):
    with one_thread():
        ours, theirs = readers(folder, data.X.shape, samples_in)
        record.row(
            "files",
            f"reading, samples in {samples_in}",
            data,
            record.time(ours),
            ("pandas", best_time(theirs)),
        )


def wall_and_cpu(read):
    started = time.process_time()
    return seconds(read), time.process_time() - started


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("samples_in", ["rows", "columns"])
def test_styles(record, folder, samples_in, style):
    shape, rounds = ((50, 2_000), 1) if QUICK else ((500, 50_000), 3)
    both, taken = readers(folder, shape, samples_in, **STYLES[style]), []
    # In turns, so that a change in the machine's load meets both readers.
    record.once(lambda: taken.extend([wall_and_cpu(read) for read in both] for _ in range(rounds)))
    wall, cpu = np.divide(*np.min(taken, axis=0))
    label = f"Reading {shape[0]} x {shape[1]:,} in {samples_in}, {style}, all cores"
    record.figure(f"{label}: time over that of pandas", wall, at_most=1.5)
    record.figure(f"{label}: CPU time over that of pandas", cpu)
    print(f"\n{label}: {wall:.2f} times the time of pandas, {cpu:.2f} times its CPU time")
