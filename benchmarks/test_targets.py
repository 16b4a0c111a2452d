"""What the rows do not show of the feature test and the model test."""

import os
import subprocess
import sys

import numpy as np
import pytest

from benchmarks import inputs, peers
from benchmarks.rates import per_unit
from benchmarks.simulated import table
from benchmarks.timing import QUICK, best_time
from gpuperm import OPLSR, feature_test, model_test

MAIN = inputs.simulated(inputs.MAIN)
OPTIONS = {"backend": "cpu", "random_state": 0}


def refit_rate(data, model=None, n_jobs=1, **options):
    def run(count):
        return feature_test(data.X, data.y, model, n_permutations=count, n_jobs=n_jobs, **OPTIONS, **options)

    run(99)
    return per_unit(run)


@pytest.mark.parametrize("n_markers", [1, 2])
def test_late_rounds(record, one_core, n_markers):
    """A lower alpha adds only rounds in which the markers alone are left."""
    X, y = table(*MAIN.X.shape, n_markers=0)
    X[:, :n_markers] += 3 * y[:, None]

    def run(alpha):
        return feature_test(X, y, alpha=alpha, estimate_tails=False, n_jobs=1, **OPTIONS)

    added = run(0.05).n_permutations
    short, long = best_time(lambda: run(0.05)), record.time(lambda: run(0.02))
    added = run(0.02).n_permutations - added
    assert added[:n_markers].sum() > 0.9 * np.abs(added).sum()
    share = refit_rate(MAIN).time / ((long - short) / added.sum())
    record.figure(f"Late rounds with {n_markers} left: share of the full rate", share, at_least=0.5)


def test_subset_null_with_a_cut(record, one_core, shared):
    data = inputs.public("nir_temperature", shared)
    model = OPLSR(tol=1e-3, scale="center")
    assert np.linalg.svdvals(data.X - data.X.mean(axis=0))[-2] < model.tol
    record.time(lambda: feature_test(data.X, data.y, model, null="subset", n_permutations=39, **OPTIONS))
    ratio = peers.textbook_refit(data, tol=model.tol) / refit_rate(data, model, null="subset").time
    record.figure("Subset null with `tol` on the NIR spectra: times the textbook", ratio, at_least=10)


def test_two_threads(record):
    def run(n_jobs):
        return feature_test(MAIN.X, MAIN.y, n_permutations=999 if QUICK else 9999, n_jobs=n_jobs, **OPTIONS)

    record.figure(
        "Feature test: two threads over one", best_time(lambda: run(1)) / record.time(lambda: run(2))
    )


@pytest.mark.parametrize("test", [feature_test, model_test])
def test_defaults(record, test):
    def run():
        return test(MAIN.X, MAIN.y, n_jobs=2, **OPTIONS)

    label = f"Default `{test.__name__}` on two threads, {run().n_refits:,} refits: seconds"
    record.figure(label, record.time(run))


def script(code, **environment):
    prelude = "import gpuperm; from benchmarks.simulated import table;"
    return subprocess.check_output(
        [sys.executable, "-c", prelude + code], text=True, env=os.environ | environment
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory(record, benchmark):
    def peak(count):
        test = f"gpuperm.feature_test(*table(*{MAIN.X.shape}), n_permutations={count}, **{OPTIONS});"
        return int(script(test + "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"))

    few = min(peak(999), peak(999))  # compiling takes memory too
    many = benchmark.pedantic(peak, [9999 if QUICK else 99_999])
    record.figure("Feature test: peak memory of the process, MB", many * 1024 / 1e6)
    record.figure("Feature test: peak memory with 100 times the permutations, ratio", many / few)


def test_vector_width(record, benchmark, tmp_path):
    """Numba shows the assembly only of what it has just compiled."""
    code = (
        "from gpuperm_kernels.cpu.refits import refit_columns as loop;"
        f"gpuperm.feature_test(*table(20, 50), n_permutations=99, **{OPTIONS});"
        "print(*loop.inspect_asm().values())"
    )
    assembly = benchmark.pedantic(script, [code], {"NUMBA_CACHE_DIR": str(tmp_path)})
    arithmetic = [
        line for line in assembly.splitlines() if line.split()[:1] and _is_arithmetic(line.split()[0])
    ]
    if not arithmetic:
        pytest.skip("reads AVX assembly")
    register = "zmm" if "zmm" in assembly else "ymm"
    share = np.mean([register in line for line in arithmetic])
    record.figure(f"Fused loop: share of its arithmetic instructions that fill a {register} register", share)


def _is_arithmetic(instruction):
    return instruction.startswith(("vadd", "vsub", "vmul", "vdiv", "vsqrt", "vf")) and instruction.endswith(
        "d"
    )
