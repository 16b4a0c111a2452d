"""Every row as a whole job on all cores: cold, with no compiled kernel, and warm."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks import inputs, jobs
from benchmarks.timing import QUICK, best_time, seconds

LIBRARIES = "import jinja2, matplotlib.figure, numba, pandas, rich, scipy.linalg, sklearn.base, typer"


def python(kernels, *arguments):
    """A function that runs Python with that folder of compiled kernels, and returns what it prints."""
    environment = os.environ | ({} if QUICK else {"NUMBA_CACHE_DIR": str(kernels)})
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
def test_job(benchmark, folder, tmp_path, number):
    job, started = jobs.JOBS[number], time.time()
    printed = benchmark.pedantic(python(tmp_path / "a", "-m", "benchmarks.jobs", number, folder))
    first_ended, second = map(float, printed.split())
    times = {"Python, warm": second, "Python, cold": first_ended - started}
    if job.command:
        paths = {"TABLE": folder / f"{job.data}.csv", "OUT": folder / "out"}
        command = python(
            tmp_path / "b", "-m", "gpuperm", *(paths.get(word, word) for word in job.command.split())
        )
        cold = seconds(command)
        times |= {"Command, warm": seconds(command), "Command, cold": cold}
    assert times["Python, cold"] > 0
    benchmark.extra_info["job"] = {"label": job.label, "data": job.data, "times": times}


def test_demo(record, tmp_path):
    demo = python(tmp_path, "-m", "gpuperm", "demo")
    cold = seconds(demo)
    record.figure("`gpuperm demo`, the first run ever: seconds", cold, at_most=30)
    warm, imports = record.time(demo), best_time(python(tmp_path, "-c", LIBRARIES), 3)
    record.figure(
        f"`gpuperm demo`, warm ({warm:.1f} s): seconds beyond its imports", warm - imports, at_most=3
    )
