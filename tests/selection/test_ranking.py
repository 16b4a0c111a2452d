import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpuperm.selection import FDRSelector, RankingSelector
from tests import oracle
from tests.estimators.support import assert_close, latent_data
from tests.selection.support import plain_press

X, Y = latent_data(24, 40, 2)
SPLITS = list(KFold(4).split(X))


def fitted(method):
    return RankingSelector(method, max_components=8, cv=SPLITS, scale_y=False).fit(X, Y)


def assert_ranks_by(selector, weights):
    expected = np.abs(weights) / np.sqrt(np.mean(np.square(weights), axis=1, keepdims=True))
    assert_close(selector.importances_, expected)
    assert_array_equal(selector.support_, (expected > 1).any(axis=0))


def test_pls_ranks_by_one_nipals_model():
    selector, count = fitted("pls"), plain_press(X, Y, SPLITS, 8, "nipals").argmin() + 1
    assert selector.n_components_.tolist() == [count, count]
    assert_ranks_by(selector, oracle.nipals(oracle.scaled(X), Y - Y.mean(axis=0), count)[0].T)


def test_vip_ranks_by_a_model_of_each_response():
    responses = np.hsplit(Y - Y.mean(axis=0), 2)
    vips = [oracle.vip(oracle.scaled(X), y, plain_press(X, y, SPLITS, 8).argmin() + 1) for y in responses]
    assert_ranks_by(fitted("vip"), vips)


def test_pcr_matches_scikit_learn():
    pipeline = make_pipeline(StandardScaler(), PCA(svd_solver="full"), LinearRegression())
    grid = {"pca__n_components": range(1, 9)}
    _, pca, regression = (
        GridSearchCV(pipeline, grid, cv=SPLITS, scoring="neg_mean_squared_error").fit(X, Y).best_estimator_
    )
    assert_ranks_by(fitted("pcr"), regression.coef_ @ pca.components_)


def test_fdr_on_two_classes_is_students_test_over_the_features_that_vary():
    labels = np.where(Y[:, 0] > np.median(Y[:, 0]), "high", "low")
    selector = FDRSelector(0.1).fit(np.column_stack([X, np.ones(24)]), labels)
    expected = stats.false_discovery_control(stats.ttest_ind(X[labels == "high"], X[labels == "low"]).pvalue)
    assert_close(selector.p_adjusted_[0, :-1], expected)
    assert_array_equal(selector.support_, [*(expected <= 0.1), False])


@pytest.mark.parametrize("column", range(8))
def test_fdr_selects_a_feature_that_is_the_response(column):
    assert FDRSelector().fit(X, X[:, column]).support_[column]


def test_several_columns_of_labels_are_refused():
    X = np.random.default_rng(0).normal(size=(12, 5))
    with pytest.raises(ValueError, match="several columns of labels"):
        RankingSelector().fit(X, np.resize(["a", "b", "c"], (12, 2)))
