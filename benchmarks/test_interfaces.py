"""Every row as a whole job on all cores, and the first run ever."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from benchmarks import inputs, jobs
from benchmarks.timing import QUICK, best_time, seconds

LIBRARIES = "import jinja2, matplotlib.figure, numba, pandas, rich, scipy.linalg, sklearn.base, typer"


def python(*arguments, kernels=None):
    """A function that runs Python, and returns what it prints. `kernels` is a folder to compile into."""
    environment = os.environ | ({} if QUICK or not kernels else {"NUMBA_CACHE_DIR": str(kernels)})
    command, root = [sys.executable, *map(str, arguments)], Path(__file__).parents[1]
    return lambda: subprocess.check_output(command, env=environment, cwd=root, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for name in {job.data for job in jobs.JOBS}:
        jobs.write_table(inputs.simulated(name), folder)
    return folder


@pytest.mark.parametrize(
    "number", range(0, len(jobs.JOBS), 7 if QUICK else 1), ids=lambda n: jobs.JOBS[n].label
)
def test_job(record, folder, number):
    job = jobs.JOBS[number]
    times = {"Python": record.time(partial(job.call, inputs.simulated(job.data), folder))}
    if job.command:
        paths = {"TABLE": folder / f"{job.data}.csv", "OUT": folder / "out"}
        times["Command"] = seconds(
            python("-m", "gpuperm", *(paths.get(word, word) for word in job.command.split()))
        )
    assert min(times.values()) > 0
    record.benchmark.extra_info["job"] = {"label": job.label, "data": job.data, "times": times}


def test_first_large_run(record, tmp_path):
    code = (
        "import gpuperm; from benchmarks.simulated import table;"
        f"gpuperm.feature_test(*table({inputs.MAIN.replace('x', ', ')}), n_permutations=999)"
    )
    cold = record.once(python("-c", code, kernels=tmp_path))
    record.figure("The first large `feature_test` ever, which compiles both precisions: seconds", cold)


def test_demo(record, tmp_path):
    demo = python("-m", "gpuperm", "demo", kernels=tmp_path)
    cold = seconds(demo)
    record.figure("`gpuperm demo`, the first run ever: seconds", cold, at_most=30)
    warm, imports = record.time(demo), best_time(python("-c", LIBRARIES), 3)
    record.figure(
        f"`gpuperm demo`, warm ({warm:.1f} s): seconds beyond its imports", warm - imports, at_most=3
    )
