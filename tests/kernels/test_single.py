"""The fused loop in float32, with each member's own permutations, and with a block for each refit."""

import numpy as np
import pytest

from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.refits.column import ColumnRefits
from gpuperm_kernels.refits.pool import make_pool
from gpuperm_kernels.refits.response import ResponseRefits
from gpuperm_kernels.refits.single import fits_single
from gpuperm_kernels.ridge import RIDGE_GRID
from tests import oracle
from tests.kernels.cases import STATISTICS, assert_close, observe, permutations, problem, textbook

DEFAULT = Recipe(4, 1, ridges=RIDGE_GRID)
MEMBERS = np.arange(3)


def refits(X, Y, recipe=DEFAULT, statistic=Readout.STUDENTIZED, refit_osc=True):
    return ColumnRefits(make_pool(observe(X, Y, recipe), MEMBERS, statistic, refit_osc))


@pytest.mark.parametrize(
    ("name", "n_responses", "recipe", "statistic", "refit_osc"),
    [
        *((name, 1, DEFAULT, "studentized", True) for name in ("wide", "tall", "spectra", "units of 1e9")),
        ("units of 1e-9", 1, Recipe(2, 1), "beta_b", True),
        ("tall", 1, Recipe(2, 1), "beta_b", False),
        ("wide", 3, Recipe(3, 1), "beta_a", True),
    ],
)
def test_float32_follows_the_textbook(device, name, n_responses, recipe, statistic, refit_osc):
    X, Y, _ = problem(name, n_responses)
    orders = permutations(len(X), 6)[1:]
    engine = refits(X, Y, recipe, STATISTICS[statistic], refit_osc)
    values = device.download(engine.fused(device, MEMBERS, device.upload(orders), single=True))
    for j in MEMBERS:
        expected = [textbook(X, Y, recipe, {j: order}, refit_osc)[statistic][j] for order in orders]
        assert_close(values[j].T, np.array(expected), 2e-5)


def test_a_cut_stays_in_float64():
    X, Y, _ = problem("wide")
    plain, cut = refits(X, Y), refits(X, Y, Recipe(2, 1, tol=4.0), Readout.BETA_B)
    assert fits_single(plain.frame, plain.plan)
    assert not fits_single(cut.frame, cut.plan)


@pytest.mark.parametrize("name", ["wide", "binary, tall"])
def test_each_member_can_have_its_own_permutations(device, name):
    X, Y, _ = problem(name)
    engine, orders = refits(X, Y, Recipe(2, 1)), permutations(len(X), 15).reshape(3, 5, -1)
    own = device.download(engine(device, MEMBERS, device.upload(orders)))
    for j in MEMBERS:
        assert_close(own[[j]], engine(CpuDevice(), MEMBERS[[j]], orders[j]), 1e-9)


@pytest.mark.parametrize(("n_samples", "single"), [(150, False), (300, True), (1100, False)])
def test_a_block_for_each_refit(device, n_samples, single):
    rng = np.random.default_rng(0)
    X = oracle.scaled(rng.standard_normal((n_samples, n_samples + 50)) + rng.standard_normal((n_samples, 1)))
    Y = oracle.scaled(X[:, :1] + rng.standard_normal((n_samples, 1)), "center")
    engine, orders = refits(X, Y), permutations(n_samples, 3)[1:]
    values = device.download(engine.fused(device, MEMBERS[:1], device.upload(orders), single))
    assert_close(values, engine(CpuDevice(), MEMBERS[:1], orders), 2e-5 if single else 1e-9)

    plain = engine.pool.observed.plain_factorization
    responses = ResponseRefits(plain.singular_values, n_samples - 1, 1, Recipe(3, 1), Readout.BETA_B)
    fitted = (Y[orders, 0] @ plain.vectors).T[None].copy()
    loadings = device.download(responses.fused(device, device.upload(fitted))[1])
    assert_close(loadings, responses.fused(CpuDevice(), fitted)[1], 1e-9)
