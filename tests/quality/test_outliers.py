import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

from gpuperm import check_samples, feature_test, prepare
from gpuperm.quality import outliers


def cloud(rng, n, p, n_factors=3):
    return rng.normal(size=(n, n_factors)) @ rng.normal(size=(n_factors, p)) + rng.normal(size=(n, p))


def test_distances_are_those_of_scikit_learns_pca():
    X = cloud(np.random.default_rng(0), 40, 60, n_factors=5)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    pca = PCA(5).fit(scaled)
    scores = pca.transform(scaled)
    squares = np.square(scaled - pca.inverse_transform(scores)).sum(axis=1)
    check = check_samples(X, qcs=X[:2])
    assert_allclose(check.explained, pca.explained_variance_ratio_, rtol=1e-6)
    assert_allclose(check.table["t2"], (scores**2 / pca.explained_variance_).sum(axis=1), rtol=1e-4)
    assert_allclose(check.table["dmodx"], np.sqrt(squares / np.median(squares)), rtol=1e-4)
    assert_allclose(check.qc_scores, check.table.filter(like="pc")[:2])


@pytest.mark.parametrize(("n", "p"), [(10, 100), (40, 12), (80, 100)])
def test_few_ordinary_studies_are_told_of_an_outlier(n, p):
    rng = np.random.default_rng(n)
    assert sum(bool(check_samples(cloud(rng, n, p)).outliers) for _ in range(60)) <= 8  # 5% would be 3


def test_each_kind_of_outlier_is_named_with_its_reason():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(cloud(rng, 60, 200)).rename(index="s{}".format)
    X.iloc[3] += rng.normal(0, 20, 200)
    X.iloc[[7, 8, 9]] += rng.normal(0, 1.4, (3, 200))
    X.iloc[20, :120] = np.nan
    check = check_samples(X)
    assert set(check.outliers) == {"s3", "s7", "s8", "s9", "s20"}
    assert check.table["reason"]["s3"].startswith("T²")
    assert check.table["reason"]["s20"].endswith("missing values")


@pytest.mark.parametrize("shape", [(4, 1), (4, 2), (5, 300), (30, 2)])
def test_the_smallest_tables_are_checked(shape):
    check = check_samples(np.random.default_rng(2).normal(size=shape))
    assert np.isfinite(check.table[["t2", "dmodx"]]).all(axis=None)
    assert not check.outliers


def test_a_large_table_is_judged_by_some_of_its_features(monkeypatch):
    monkeypatch.setattr(outliers, "MOST_VALUES", 1000)
    X = cloud(np.random.default_rng(3), 30, 4000)
    X[5] *= 3
    check = check_samples(X)
    assert (check.n_features, check.outliers) == (1000, ["5"])


@pytest.mark.parametrize("steps", [{}, {"log": True}], ids=str)
def test_findings_that_come_from_gaps_are_flagged(steps):
    rng, y = np.random.default_rng(4), np.repeat(["a", "b"], 20)
    X = np.exp(rng.normal(8, 0.2, (40, 12)))
    X[:18, 0] = np.nan  # alike where measured, but hardly ever detected in one class
    X[20:, 1:3] *= 2
    X[:3, 2] = np.nan
    X[::2, 3] = np.nan  # no finding
    result = feature_test(prepare(X, **steps).X, y, n_permutations=999, random_state=0)
    assert result.associated[:3].all()
    assert_array_equal(np.flatnonzero(result.to_frame()["mostly_imputed"]), [0])
    assert any("mostly on imputed values (1): 'x0'" in note for note in result.notes)
    assert_allclose(result.class_detected[0], [0.1, 1])
