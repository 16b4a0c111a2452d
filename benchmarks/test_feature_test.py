"""The feature test against the textbook refit, ikpls, and this machine's matrix product."""

import subprocess
import sys

import numpy as np
import pytest

import gpuperm
from benchmarks import peers
from benchmarks.simulated import table
from benchmarks.timing import QUICK, best_time
from tests import oracle, public_data

MAIN = (127, 700) if QUICK else (127, 7068)


def refit_time(X, y, model=None, n_jobs=1, n_refits=2e6, **options):
    """Seconds per refit of a whole `feature_test` call, with its set-up and marginal test."""

    def run(count):
        return gpuperm.feature_test(
            X, y, model, n_permutations=count, n_jobs=n_jobs, backend="cpu", random_state=0, **options
        )

    count = max(99, int(99 * n_refits / (100 if QUICK else 1) / run(99).n_refits))
    return best_time(lambda: run(count), 2) / run(count).n_refits


def product_time(n_samples, rank):
    """Seconds for one refit's 2nr flops, at the rate of a large matrix product."""
    square = np.random.default_rng(0).standard_normal((1500, 1500))
    other = square.copy()
    return best_time(lambda: square @ other) * n_samples * rank / 1500**3


@pytest.mark.parametrize(
    ("shape", "n_refits", "targets"),
    [
        (MAIN, 4e6, ("25,000", "400", "3 at most")),
        ((183, 109), 2e6, (None, "30", None)),
        ((110, 512), 2e6, (None, None, None)),
        ((20, 50), 2e6, (None, None, None)),
        ((5000, 200), 5e4, (None, None, None)),
        ((1000, 3000), 3e5, (None, None, "1.3 at most")),
    ][: 2 if QUICK else None],
    ids=str,
)
def test_refit_rate(report, shape, n_refits, targets):
    pytest.importorskip("ikpls")
    X, y = table(*shape)
    ours, scaled, name = refit_time(X, y, n_refits=n_refits), oracle.scaled(X), "{} x {}".format(*shape)
    report(f"feature null, {name}: µs a refit, one thread", ours * 1e6)
    report(
        f"feature null, {name}: times the textbook",
        peers.textbook_refit(scaled, y - y.mean()) / ours,
        targets[0],
    )
    report(f"feature null, {name}: times ikpls", peers.ikpls_refit(scaled, y - y.mean()) / ours, targets[1])
    report(
        f"feature null, {name}: over its floor",
        ours / product_time(shape[0], min(shape[0] - 1, shape[1])),
        targets[2],
    )


def test_variants(report):
    X, y = table(*MAIN)
    plain = refit_time(X, y, n_refits=4e6)
    report("feature null: two threads over one", plain / refit_time(X, y, n_jobs=2, n_refits=4e6), "1.7")
    report(
        "feature null: cost of two orthogonal components",
        refit_time(X, y, gpuperm.OPLSR(2, 2), n_refits=4e6) / plain,
        "3 at most",
    )
    Y = np.column_stack([y, X[:, :2]]) + np.random.default_rng(0).standard_normal((len(y), 3))
    report("feature null: cost of three responses", refit_time(X, Y, n_refits=4e6) / plain, "10 at most")


def test_default_analysis(report):
    X, y = table(*MAIN)
    lone = table(*MAIN, n_markers=0)[0]
    lone[:, 0] += 3 * y
    textbook = peers.textbook_refit(oracle.scaled(X), y - y.mean())
    for label, data in (("many markers", X), ("a lone marker", lone)):
        seconds = best_time(
            lambda data=data: gpuperm.feature_test(data, y, n_jobs=2, backend="cpu", random_state=0)
        )
        report(f"default analysis, {label}, two threads: seconds", seconds)
        report(
            f"default analysis, {label}, two threads: in textbook refits", seconds / textbook, "100 at most"
        )


@pytest.mark.parametrize("n_factors", [8, 0])
def test_subset_null(report, n_factors):
    X, y = table(*MAIN, n_factors=n_factors, n_markers=390 if n_factors else 110)
    options = {"null": "subset", "statistic": "beta_b"}
    passed = np.sum(gpuperm.feature_test(X, y, n_permutations=99, random_state=0).status == "tested")
    ratio = peers.textbook_refit(oracle.scaled(X), y - y.mean()) / refit_time(X, y, n_refits=4000, **options)
    report(
        f"subset null, {n_factors} shared factors, {passed} features past the filter: times the textbook",
        ratio,
        "200",
    )


def test_cut(report, shared):
    X, known = public_data.load(shared, "nir_temperature")
    X, y = X.to_numpy(), known["temperature"].to_numpy()
    textbook = peers.textbook_refit(oracle.scaled(X, "center"), y - y.mean(), tol=1e-3)
    model = gpuperm.OPLSR(tol=1e-3, scale="center")
    for null, n_refits in (("feature", 2e5), ("subset", 1000)):
        ours = refit_time(X, y, model, n_refits=n_refits, null=null, filter_alpha=0.1)
        report(f"{null} null with tol=1e-3 on the NIR spectra: times the textbook", textbook / ours, "10")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory(report):
    def peak(count):
        script = (
            "import gpuperm; from benchmarks.simulated import table;"
            f"gpuperm.feature_test(*table(*{MAIN}), n_permutations={count}, backend='cpu', random_state=0);"
            "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        return int(subprocess.check_output([sys.executable, "-c", script])) * 1024

    peak(99)  # compiling takes memory too
    few, many = peak(999), peak(9999 if QUICK else 99_999)
    report(
        "peak memory of the whole process: MB", many / 1e6, f"{3 * 8 * np.prod(MAIN) / 1e6 + 500:.0f} at most"
    )
    report("peak memory, 100 times the permutations: ratio", many / few, "1")
