import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.refits.column import ColumnRefits
from gpuperm_kernels.refits.pool import make_pool
from gpuperm_kernels.ridge import RIDGE_GRID
from tests import oracle, public_data
from tests.kernels.cases import MATRICES, assert_close, check_column_refits, observe, permutations, problem

# In these, some columns or permutations are known to need the stacked core.
PARTLY_FUSED = {"one huge column", "binary, tall"}


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("recipe", [Recipe(2, 1), Recipe(1, 0), Recipe(10, 3)], ids=str)
def test_every_kind_of_matrix_matches_the_textbook(device, name, recipe):
    X, Y, tolerance = problem(name)
    share = check_column_refits(device, X, Y, recipe, tolerance, n_draws=4)
    assert share > 0.5 if name in PARTLY_FUSED else share == 1


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("simpls", [True, False])
def test_several_responses(device, name, simpls):
    X, Y, tolerance = problem(name, 3)
    statistics = ["studentized"] if simpls else ["beta_a"]
    check_column_refits(
        device, X, Y, Recipe(4, 2, simpls=simpls), tolerance, n_draws=3, statistics=statistics
    )


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("ridges", [RIDGE_GRID, (1e-6,), (100.0,)], ids=["auto", "small", "large"])
@pytest.mark.parametrize(("n_responses", "refit_osc"), [(1, True), (3, True), (1, False)])
def test_a_ridge(device, name, ridges, n_responses, refit_osc):
    X, Y, tolerance = problem(name, n_responses)
    recipe = Recipe(2, 1, ridges=ridges)
    share = check_column_refits(device, X, Y, recipe, tolerance, refit_osc=refit_osc, n_draws=4)
    assert share > 0.5 if name in PARTLY_FUSED else share == 1


@pytest.mark.parametrize("n_features", [58, 59, 60, 61])
@pytest.mark.parametrize("ridges", [(), RIDGE_GRID[:1]], ids=["no ridge", "smallest ridge"])
def test_square_matrices_stay_in_the_fused_loop(n_features, ridges):
    rng = np.random.default_rng(0)
    X = oracle.scaled(rng.standard_normal((60, n_features)))
    X[:, -1] = oracle.scaled(X[:, 6:30] @ rng.standard_normal((24, 1)) + 1e-4 * X[:, :1])[:, 0]
    Y = oracle.scaled(X[:, :1] + rng.standard_normal((60, 1)))
    assert check_column_refits(CpuDevice(), X, Y, Recipe(2, 1, ridges=ridges), 1e-7) == 1


@pytest.mark.parametrize("name", MATRICES)
def test_a_fixed_filter(device, name):
    X, Y, tolerance = problem(name)
    assert check_column_refits(device, X, Y, Recipe(3, 2), tolerance, refit_osc=False, n_draws=4) > 0.5


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("refit_osc", [True, False])
def test_a_tolerance_that_cuts(device, name, refit_osc):
    X, Y, tolerance = problem(name)
    tol = np.median(np.linalg.svd(X, compute_uv=False)[:14]) * 0.9
    recipe = Recipe(3, 2, tol=tol)
    options = {"refit_osc": refit_osc, "n_draws": 4, "statistics": ["beta_a", "beta_b"]}
    share = check_column_refits(device, X, Y, recipe, tolerance, **options)
    # These have eigenvalues at or near 0, which the cut leaves to the stacked core for some refits.
    assert share == 1 or name in {
        *PARTLY_FUSED,
        "duplicate columns, tall",
        "constant column",
        "nearly collinear",
    }


@pytest.mark.parametrize("name", ["wide", "tall"])
def test_a_tolerance_that_cuts_nothing(device, name):
    X, Y, tolerance = problem(name)
    assert check_column_refits(device, X, Y, Recipe(2, 1, tol=1e-3), tolerance, n_draws=4) == 1


@pytest.mark.parametrize("shape", [(70, 90), (127, 300), (183, 109), (300, 400), (600, 700)], ids=str)
def test_every_size_of_team(device, shape):
    rng = np.random.default_rng(0)
    X = oracle.scaled(rng.standard_normal(shape) + rng.standard_normal((shape[0], 1)))
    Y = oracle.scaled(X[:, :1] + rng.standard_normal((shape[0], 1)))
    assert check_column_refits(device, X, Y, Recipe(2, 1), 1e-8, n_draws=2, statistics=["studentized"]) == 1


@pytest.mark.parametrize("n_orthogonal", [1, 3])
def test_crowded_eigenvalues_never_give_the_wrong_one(n_orthogonal):
    X, Y, tolerance = problem("noise")
    recipe = Recipe(2, n_orthogonal)
    assert (
        check_column_refits(CpuDevice(), X, Y, recipe, tolerance, n_draws=300, statistics=["beta_b"]) > 0.99
    )


def test_a_refit_does_not_depend_on_its_neighbours(device):
    X, Y, _ = problem("noise")
    refits = ColumnRefits(make_pool(observe(X, Y, Recipe(2, 1)), np.arange(4), Readout.STUDENTIZED, True))
    orders = permutations(len(X), 21)
    together = device.download(refits(device, np.arange(4), device.upload(orders)))
    alone = device.download(refits(device, np.array([2]), device.upload(orders[7:8])))
    assert_close(alone, together[2:3, :, 7:8], 1e-12)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(8, 30),
    st.integers(7, 40),
    st.integers(1, 4),
    st.integers(0, 2),
    st.booleans(),
    st.integers(0, 999),
)
def test_any_shape_and_model(n, p, n_components, n_orthogonal, refit_osc, seed):
    rng = np.random.default_rng(seed)
    X, Y = oracle.scaled(rng.standard_normal((n, p))), oracle.scaled(rng.standard_normal((n, 1)))
    check_column_refits(
        CpuDevice(), X, Y, Recipe(n_components, n_orthogonal), 1e-8, refit_osc=refit_osc, n_draws=4
    )


@pytest.mark.parametrize(
    ("name", "response"),
    [("corn_m5", "moisture"), ("nir_temperature", "temperature"), ("selwood", "activity")],
)
@pytest.mark.parametrize(("scale", "tolerance"), [("unit", 1e-8), ("center", 1e-5)])
def test_public_data(shared, name, response, scale, tolerance):
    X, known = public_data.load(shared, name)
    X, Y = oracle.scaled(X.to_numpy(), scale), oracle.scaled(known[[response]].to_numpy())
    assert check_column_refits(CpuDevice(), X, Y, Recipe(3, 1), tolerance, n_draws=5) == 1


@pytest.mark.parametrize(("name", "response"), [("corn_m5", "moisture"), ("nir_temperature", "temperature")])
def test_the_published_tolerance_on_spectra(shared, name, response):
    X, known = public_data.load(shared, name)
    X, Y = oracle.scaled(X.to_numpy(), "center"), oracle.scaled(known[[response]].to_numpy())
    options = {"n_draws": 20, "statistics": ["beta_a", "beta_b"]}
    assert check_column_refits(CpuDevice(), X, Y, Recipe(3, 1, tol=1e-3), 1e-8, **options) == 1
