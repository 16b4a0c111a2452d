"""Whole tests give the CPU's answers: on a GPU, and on host arrays that are as strict as a GPU's."""

import numpy as np
import pytest

import gpuperm
from gpuperm import OPLS, OPLSDA, OPLSR, PLS
from gpuperm.execution.backends import choose_backend
from gpuperm.resampling import screening
from tests.kernels.cases import MATRICES

BATCH, SUBJECT = np.arange(48) % 3, np.arange(48) // 2


@pytest.fixture(params=["pretend", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request, monkeypatch):
    if request.param == "pretend":
        pytest.importorskip("cupy")
        from tests.kernels.pretend_gpu import PretendGpu

        def choose(name, *sizes):
            return PretendGpu() if name == "cuda" else choose_backend(name, *sizes)

        monkeypatch.setattr("gpuperm.execution.workers.choose_backend", choose)


def data(kind="numbers", n_features=120):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((48, n_features)) + rng.standard_normal((48, 1))
    y = {
        "numbers": rng.standard_normal(48),
        "two": SUBJECT % 2,
        "three": SUBJECT % 3,
        "several": rng.standard_normal((48, 3)),
    }[kind]
    X[:, :6] += 1.5 * np.tile(y.reshape(48, -1), 6)[:, :6]
    return X, y.astype(str) if kind == "three" else y


def assert_same_features(*arguments, **options):
    cpu, cuda = (
        gpuperm.feature_test(*arguments, **options, random_state=1, backend=name) for name in ("cpu", "cuda")
    )
    assert cuda.settings["backend"] == "cuda"
    for name in ("p_marginal", "p_permutation", "p_adjusted", "selected", "n_permutations", "n_refits"):
        np.testing.assert_array_equal(getattr(cuda, name), getattr(cpu, name))
    np.testing.assert_allclose(cuda.z, cpu.z, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(cuda.null_high, cpu.null_high, rtol=1e-6)


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.usefixtures("gpu")
def test_every_kind_of_matrix(name):
    rng = np.random.default_rng(0)
    X = MATRICES[name][0](rng)
    y = X[:, 5] / X[:, 5].std() + rng.standard_normal(len(X))
    assert_same_features(X, y, OPLSR(scale=MATRICES[name][1]), n_permutations=199, filter_alpha=0.2)


@pytest.mark.parametrize(
    ("kind", "model", "options"),
    [
        ("numbers", None, {}),
        ("numbers", None, {"statistic": "beta_b", "refit_osc": False, "blocks": BATCH}),
        ("two", None, {"groups": SUBJECT}),
        ("three", None, {}),
        ("numbers", None, gpuperm.PUBLISHED),
        ("several", None, {"null": "subset", "n_permutations": 99}),
        ("numbers", OPLSR(tol=4.0), {"n_permutations": 49}),
        ("numbers", None, {"null": "response"}),
        ("several", None, {"null": "response", "correction": "max_t"}),
        ("three", PLS(3), {"null": "response", "statistic": "vip"}),
    ],
    ids=str,
)
@pytest.mark.parametrize("n_features", [120, 20])
@pytest.mark.usefixtures("gpu")
def test_feature_test(kind, model, options, n_features):
    assert_same_features(*data(kind, n_features), model, **options)


@pytest.mark.usefixtures("gpu")
def test_enumeration():
    X, y = data("two")
    assert_same_features(np.round(X[:8]), y[:8])


@pytest.mark.parametrize(
    ("kind", "model", "options"),
    [
        ("two", None, {"groups": SUBJECT}),
        ("numbers", OPLSR(tol=4.0), {"blocks": BATCH}),
        ("numbers", OPLS(2), {"cv": 48}),
        ("several", None, {}),
        ("three", OPLSDA(2), {}),
    ],
    ids=str,
)
@pytest.mark.usefixtures("gpu")
def test_model_test(kind, model, options):
    cpu, cuda = (
        gpuperm.model_test(
            *data(kind), model, **options, n_permutations=199, n_repeats=2, random_state=1, backend=name
        )
        for name in ("cpu", "cuda")
    )
    np.testing.assert_array_equal(cuda.to_frame()["p_value"], cpu.to_frame()["p_value"])
    for name in ("null_q2", "null_r2x", "null_r2y", "null_correlation"):
        np.testing.assert_allclose(getattr(cuda, name), getattr(cpu, name), atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "model"), [("two", None), ("several", PLS(3)), ("three", OPLSDA(1))], ids=str
)
@pytest.mark.usefixtures("gpu")
def test_model_test_of_very_tall_data(kind, model):
    X, y = data(kind, 6)
    cpu, cuda = (
        gpuperm.model_test(X[:, 2:], y, model, cv=3, n_permutations=99, random_state=1, backend=name)
        for name in ("cpu", "cuda")
    )
    np.testing.assert_allclose(cuda.to_frame(), cpu.to_frame(), atol=1e-9)


@pytest.mark.usefixtures("gpu")
def test_null_coefficients():
    orders = np.argsort(np.random.default_rng(0).random((50, 48)))
    cpu, cuda = (
        gpuperm.null_coefficients(*data(), features=[3, 0], permutations=orders, backend=name)
        for name in ("cpu", "cuda")
    )
    np.testing.assert_allclose(cuda, cpu, atol=1e-10)


@pytest.mark.parametrize("null", ["feature", "response"])
@pytest.mark.parametrize("kind", ["numbers", "two", "three"])
@pytest.mark.usefixtures("gpu")
def test_float32_counts_as_the_cpu_does_in_float64(kind, null, monkeypatch):
    X, y = data(kind)
    options = {
        "null": null,
        "n_permutations": 1999,
        "covariates": X[:, -1] + X[:, -2] ** 2,
        "random_state": 1,
    }
    cpu = gpuperm.feature_test(X, y, **options, backend="cpu")
    monkeypatch.setattr(screening, "LEAST_FLOPS", 0)
    cuda = gpuperm.feature_test(X, y, **options, backend="cuda")
    np.testing.assert_array_equal(cuda.p_marginal, cpu.p_marginal)
    np.testing.assert_array_equal(cuda.p_permutation, cpu.p_permutation)


@pytest.mark.parametrize("n_features", [120, 20])
@pytest.mark.usefixtures("gpu")
def test_factoring_on_the_device(n_features, monkeypatch):
    monkeypatch.setattr("gpuperm.execution.run.PARALLEL_BLAS_FLOPS", 0)
    X, y = data("numbers", n_features)
    assert_same_features(X, y, blocks=BATCH)
    cpu, cuda = (
        gpuperm.model_test(X, y, blocks=BATCH, n_permutations=49, n_repeats=1, random_state=1, backend=name)
        for name in ("cpu", "cuda")
    )
    np.testing.assert_allclose(cuda.null_q2, cpu.null_q2, atol=1e-9)


@pytest.mark.gpu
def test_batches_shrink_until_they_fit():
    import cupy

    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(size=pool.total_bytes() + (64 << 20))
    try:
        assert_same_features(*data(), n_permutations=200_000)
    finally:
        pool.set_limit(size=0)
