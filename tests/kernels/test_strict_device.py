"""The stacked core on a device that refuses host arrays and anything outside the array API standard."""

import numpy as np
import pytest

from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.stacked import changed, diagonal
from tests import oracle
from tests.kernels.cases import STATISTICS, assert_close, problem

xp = pytest.importorskip("array_api_strict")


def on_device(host):
    return xp.asarray(np.stack([host, host]), device=xp.Device("device1"))


def second(array):
    assert array.device == xp.Device("device1")
    return np.asarray(array.to_device(xp.Device("CPU_DEVICE")))[1]


@pytest.fixture(params=[1, 3])
def data(request):
    X, Y, _ = problem("wide", request.param)
    basis = np.linalg.svd(X)[0][:, :-1]
    return X, Y, basis.T @ X, basis.T @ Y


@pytest.mark.parametrize(
    ("name", "tol"), [("beta_a", None), ("beta_b", None), ("studentized", None), ("beta_b", 2.0)]
)
def test_refits_from_a_gram_matrix_and_from_a_factor(data, name, tol):
    X, Y, rotated, fitted = data
    recipe, expected = Recipe(3, 2, tol=tol), oracle.oplsr(X, Y, 3, 2, tol)[name][-4:]
    inputs = on_device(rotated @ rotated.T), on_device(fitted), on_device(rotated[:, -4:])
    start = on_device(changed.generic_vector(len(rotated)))
    values, settled = changed.refit_gram(*inputs, recipe, STATISTICS[name], start, on_device(1.0))
    assert second(settled)
    assert_close(second(values), expected, 1e-8)
    values = changed.refit_factor(
        on_device(X), on_device(Y), on_device(X[:, -4:]), recipe, STATISTICS[name], 1e-10
    )
    assert_close(second(values), expected, 1e-8)


def test_refits_without_a_filter(data):
    X, Y, *_ = data
    gram = on_device(X @ X.T)
    values, settled = changed.refit_unfiltered(
        lambda v: gram @ v, on_device(Y), on_device(X), Recipe(3), on_device(1.0)
    )
    assert second(settled)
    assert_close(second(values), oracle.pls(X, Y, 3)[0], 1e-8)


def test_opls(data):
    X, Y, rotated, fitted = data
    values = on_device(np.linalg.norm(rotated, axis=1, keepdims=True))
    components = diagonal.fit(values, on_device(fitted), Recipe(Y.shape[1], 2, opls=True, simpls=False))[1]
    coefficients = diagonal.read(values, components, on_device(rotated), Readout.BETA_B)
    assert_close(second(coefficients), oracle.opls(X, Y, Y.shape[1], 2)[0], 1e-8)


def test_a_large_system_is_solved_by_halves(data, monkeypatch):
    solve, sizes = xp.linalg.solve, []
    monkeypatch.setattr(changed, "LARGEST_BATCHED", 6)
    monkeypatch.setattr(
        xp.linalg, "solve", lambda gram, sides: sizes.append(gram.shape[-1]) or solve(gram, sides)
    )
    _, _, rotated, fitted = data
    gram = rotated[:, 5:] @ rotated[:, 5:].T
    solved = changed._solve_symmetric(on_device(gram), on_device(fitted))
    assert_close(second(solved), np.linalg.solve(gram, fitted), 1e-10)
    assert 0 < max(sizes) <= 6
