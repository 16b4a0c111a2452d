import numpy as np
import pytest

from gpuperm_kernels.draws import cross_products, outside_coordinates
from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.refits.response import ResponseRefits
from gpuperm_kernels.ridge import RIDGE_GRID
from tests import oracle
from tests.kernels.cases import MATRICES, assert_close, observe, permutations, problem, textbook


def refit(device, X, responses, recipe, statistic):
    """For each of the responses: the vectors in the space of the features, and the loadings."""
    spectrum = observe(X, responses[0], recipe).plain_factorization
    refits = ResponseRefits(spectrum.singular_values, len(X) - 1, responses.shape[2], recipe, statistic)
    fitted = np.einsum("nr,dnq->qrd", spectrum.vectors, responses)
    if refits.reads_outside:
        fitted = np.hstack([fitted, outside_coordinates(cross_products(responses.T), fitted)])
    vectors, loadings = map(device.download, refits(device, device.upload(fitted)))
    duals = vectors[recipe.n_orthogonal :].T
    if statistic == Readout.BETA_B:
        duals = duals / spectrum.eigenvalues[:, None]
    return (X.T @ spectrum.vectors) @ duals, loadings.transpose(2, 0, 1)


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize(
    ("recipe", "n_responses", "statistic"),
    [
        (Recipe(2, 1), 1, "beta_b"),
        (Recipe(10, 3), 1, "beta_a"),
        (Recipe(4, 2), 3, "beta_b"),
        (Recipe(3, 2, tol=0.3), 1, "beta_b"),
        (Recipe(2, 1, ridges=RIDGE_GRID), 1, "beta_b"),
        (Recipe(2, 1, ridges=RIDGE_GRID), 1, "beta_a"),
        (Recipe(4, 2, ridges=RIDGE_GRID), 3, "beta_b"),
    ],
    ids=lambda value: str(value)[:100],
)
def test_dosc_and_simpls_match_the_textbook(device, name, recipe, n_responses, statistic):
    X, Y, tolerance = problem(name, n_responses)
    if recipe.tol:
        recipe = Recipe(3, 2, tol=recipe.tol * np.linalg.svd(X, compute_uv=False)[2])
    responses = Y[permutations(len(X), 5)]
    weights, loadings = refit(device, X, responses, recipe, Readout[statistic.upper()])
    for actual, y in zip(weights @ loadings, responses, strict=True):
        assert_close(actual, textbook(X, y, recipe, {})[statistic], tolerance)


@pytest.mark.parametrize("name", ["wide", "tall", "noise", "every row twice", "spectra"])
def test_opls_matches_the_textbook(device, name):
    X, Y, tolerance = problem(name, 3)
    responses = Y[permutations(len(X), 5)]
    weights, loadings = refit(device, X, responses, Recipe(3, 4, opls=True, simpls=False), Readout.BETA_B)
    for actual, y in zip(weights @ loadings, responses, strict=True):
        assert_close(actual, oracle.opls(X, y, 3, 4)[0], tolerance)


@pytest.mark.parametrize(("n_responses", "algorithm"), [(1, "simpls"), (3, "simpls"), (3, "nipals")])
def test_directions_are_the_weight_vectors(device, n_responses, algorithm):
    X, Y, tolerance = problem("wide", n_responses)
    weights = refit(device, X, Y[None], Recipe(4, simpls=algorithm == "simpls"), Readout.VIP)[0][0]
    assert_close(
        np.abs(weights) / np.linalg.norm(weights, axis=0),
        np.abs(oracle.pls(X, Y, 4, algorithm)[1]),
        tolerance,
    )


@pytest.mark.parametrize("recipe", [Recipe(4, 2), Recipe(4, 2, ridges=(0.1, 1.0))], ids=str)
def test_dependent_responses_leave_the_fused_loop(device, recipe):
    X, Y, tolerance = problem("wide", 3)
    Y[:, 2] = Y[:, 0] - Y[:, 1]
    weights, loadings = refit(device, X, Y[None], recipe, Readout.BETA_B)
    assert_close(weights[0] @ loadings[0], textbook(X, Y, recipe, {})["beta_b"], tolerance)


def test_equal_eigenvalues_are_settled(device):
    X = np.linalg.qr(oracle.scaled(np.random.default_rng(0).standard_normal((12, 6))))[0]
    y = oracle.scaled(np.arange(12.0)[:, None])
    weights, loadings = refit(device, X, y[None], Recipe(2, 1), Readout.BETA_B)
    assert_close(weights[0] @ loadings[0], X.T @ y, 1e-8)  # one component is least squares here
