import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage

from gpuperm import datasets


@pytest.fixture
def template():
    """Six clusters of ten features, on different scales."""
    rng = np.random.default_rng(0)
    factors = np.repeat(rng.standard_normal((30, 6)), 10, axis=1)
    return 5 + rng.normal(factors, 0.3) * rng.uniform(0.5, 2, 60)


def test_is_reachable_after_a_plain_import():
    code = "import gpuperm; print(gpuperm.datasets.three_layer_network().X.shape)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "(40, 1000)"


def test_network_follows_the_recipe():
    data = datasets.three_layer_network(4000, random_state=0)
    assert np.bincount(data.layer).tolist() == [610, 30, 90, 270]
    assert_array_equal(data.relevant, np.arange(1000) < 390)
    assert data.y.mean() == pytest.approx(0.4, abs=0.03)
    ones, zeros = data.X[data.y == 1], data.X[data.y == 0]
    shift = ones.mean(axis=0) - zeros.mean(axis=0)
    assert_allclose(shift[:9], [-2] * 4 + [2] * 5, atol=0.05)
    assert_allclose(shift[9:30], [1, 2, 3] * 7, atol=0.5)
    assert_allclose(np.cov(zeros[:, 9:12].T), [[12, 10, 8], [10, 12, 10], [8, 10, 12]], atol=1.2)
    sums = data.X[:, 30:390].reshape(4000, 120, 3).sum(axis=-1)
    assert np.std(sums / data.X[:, :120] - 1) == pytest.approx(0.1, rel=0.01)


def test_network_noise_is_not_screened():
    data = datasets.three_layer_network(random_state=0)
    correlations = np.corrcoef(data.y, data.X[:, data.layer == 0].T)[0, 1:]
    assert 15 <= np.sum(np.abs(correlations) > 0.312) <= 50  # 5% of 610, within three SD


def test_network_never_has_a_class_of_one():
    assert all(datasets.three_layer_network(4, seed).y.sum() == 2 for seed in range(20))


def test_autoregressive_correlation_decays():
    data = datasets.autoregressive(20000, 6, 2, correlation=0.7, noise=2, random_state=0)
    assert_allclose(np.cov(data.X.T), 0.7 ** np.abs(np.subtract.outer(range(6), range(6))), atol=0.04)
    assert np.std(data.y - data.X @ (3 * data.relevant)) == pytest.approx(2, rel=0.03)


def test_only_the_first_two_groups_carry_the_response():
    data = datasets.grouped(5000, random_state=0)
    correlations = np.corrcoef(data.y, data.X.T)
    assert_array_equal(correlations[0, 1:] > 0.3, data.relevant)
    assert np.sum(correlations[1:, 1:] > 0.9) == 6**2 + 7**2 + 17**2


def test_copied_covariance_keeps_the_moments(template):
    data = datasets.copied_covariance(template, 50000, relevant_share=0.1, noise=0.5, random_state=0)
    assert_allclose(data.X.mean(axis=0), template.mean(axis=0), atol=0.05)
    assert_allclose(np.cov(data.X.T), np.cov(template.T), atol=0.15)
    signal = data.X @ data.relevant
    assert_allclose((data.y - signal).std(axis=0) / signal.std(axis=0), 0.5, rtol=0.02)


@pytest.mark.parametrize("clustered", [True, False])
def test_relevant_sets_are_disjoint_branches_or_scattered(template, clustered):
    data = datasets.copied_covariance(
        template, 20, 4, relevant_share=1 / 6, clustered=clustered, random_state=0
    )
    assert data.relevant.sum(axis=0).tolist() == [10] * 4
    assert data.relevant.sum(axis=1).max() == 1
    in_one_cluster = data.relevant.reshape(6, 10, 4).all(axis=1).any(axis=0)
    assert in_one_cluster.tolist() == [clustered] * 4


def test_tree_is_scipys_average_linkage(template):
    def branches(merges):
        members = [frozenset([leaf]) for leaf in range(len(merges) + 1)]
        for left, right in merges.astype(int):
            members.append(members[left] | members[right])
        return set(members)

    expected = linkage(template.T, "average", "correlation")[:, :2]
    assert branches(datasets.cluster_tree(template)) == branches(expected)


def test_copes_with_gaps_copies_and_constants(template):
    template[0, 0], template[:, 1:4], template[:, 4:7] = np.nan, 1.0, template[:, [8]]
    data = datasets.copied_covariance(template, n_responses=1, random_state=0)
    assert np.isfinite(data.X).all()
    assert (data.y.shape, data.relevant.shape) == ((100,), (60,))


def test_no_square_matrix_is_formed():
    template = np.random.default_rng(0).standard_normal((10, 2000))
    tracemalloc.start()
    datasets.copied_covariance(template, 10, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000**2 * 8 / 10


def test_scores_against_the_truth():
    data = datasets.Simulation(np.empty((1, 4)), np.empty(1), np.array([True, True, False, False]))
    assert data.precision([1, 0, 1, 1]) == pytest.approx(1 / 3)
    assert data.recall([1, 0, 1, 1]) == 0.5
    assert np.isnan(data.precision([0, 0, 0, 0]))
    assert data.auc([-4, 2, 3, 1]) == 0.75


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: datasets.three_layer_network(3), "n_samples"),
        (lambda X: datasets.autoregressive(10, 5, 6), "n_features"),
        (lambda X: datasets.autoregressive(correlation=1), "correlation"),
        (lambda X: datasets.copied_covariance(X, relevant_share=0.6), "lower relevant_share"),
        (lambda X: datasets.copied_covariance(X[0]), "two samples"),
        (lambda X: datasets.copied_covariance(X, tree=datasets.cluster_tree(X[:, :5])), "does not fit"),
        (lambda X: datasets.grouped().recall([1, 2]), "one value per feature"),
    ],
)
def test_bad_input_is_refused(template, call, message):
    with pytest.raises(ValueError, match=message):
        call(template)
