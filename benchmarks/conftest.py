"""How a row is timed and recorded. What the pages show is each benchmark's `extra_info`."""

import os
from functools import cache
from importlib.metadata import version

import numpy as np
import pyarrow
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import inputs
from benchmarks.timing import QUICK, best_time, rounds_for, seconds
from gpuperm.execution.machine import thread_count
from tests.conftest import shared  # noqa: F401

# Each counts the cores only once, which must not be while the process is pinned.
thread_count(None), pyarrow.cpu_count()


@pytest.fixture
def one_core():
    """For gpuperm and its peers alike. JAX has no setting for this, so the process is pinned."""
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be limited)

    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("the peers cannot be held to one core here")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with threadpool_limits(1):
        yield
    os.sched_setaffinity(0, cores)


@pytest.fixture
def tiny():
    """A table on which to compile, so that no timed call does."""
    return inputs.simulated("20x50")


@pytest.fixture(scope="session", params=inputs.NAMES)
def data(request):
    if request.param in inputs.PUBLIC:
        return inputs.public(request.param, request.getfixturevalue("shared"))
    return inputs.simulated(request.param)


@cache
def gemm_rate(dtype=np.float64):
    """Flops a second of a large matrix product on one core."""
    left, right = np.random.default_rng(0).standard_normal((2, 1500, 1500), dtype)
    with threadpool_limits(1):
        return 2 * 1500**3 / best_time(lambda: left @ right, 1)


class Recorder:
    def __init__(self, benchmark):
        self.benchmark = benchmark

    def time(self, function):
        """The best time of the benchmark's subject, a call that warms up included."""
        first = seconds(function)
        self.benchmark.pedantic(function, rounds=rounds_for(first))
        return min(first, self.benchmark.stats["min"])

    def once(self, function):
        self.benchmark.pedantic(function)
        return self.benchmark.stats["min"]

    def row(self, section, label, data, time, peer, flops=None, dtype=np.float64, **more):
        """`time`, `peer` (name, seconds) and `flops` are for one unit of work: a refit, or a fit."""
        assert time > 0 or QUICK
        self.benchmark.extra_info["row"] = {
            "section": section,
            "label": label,
            "data": data.name,
            "shape": data.X.shape,
            "time": time,
            "peer": peer and peer[0],
            "gain": peer and peer[1] / time,
            "over_floor": flops and time / (flops / gemm_rate(dtype)),
            "flops": flops,
            "dgemm_rate": gemm_rate(),
            **more,
        }

    def figure(self, label, value, at_least=None, at_most=None):
        assert value > 0 or QUICK
        entry = {"label": label, "value": float(value), "at_least": at_least, "at_most": at_most}
        self.benchmark.extra_info.setdefault("figures", []).append(entry)


@pytest.fixture
def record(benchmark):
    return Recorder(benchmark)


def pytest_benchmark_update_machine_info(machine_info):
    versions = {
        name: version(name)
        for name in ("gpuperm", "numpy", "numba", "scikit-learn", "pandas", "ikpls", "jax")
    }
    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    machine_info |= {
        "versions": versions,
        "blas": f"{blas['internal_api']} {blas['version']} {blas.get('architecture', '')}".strip(),
    }
