import numpy as np
import pytest
from sklearn.datasets import make_blobs

from gpuperm import OPLS, OPLSDA, PLS, PLSDA
from tests.estimators.support import assert_close, two_class_data

PAIRS = [(PLSDA(3), PLS(3, scale_y=False)), (OPLSDA(2), OPLS(2, scale_y=False))]


@pytest.mark.parametrize(("classifier", "regressor"), PAIRS, ids=repr)
def test_two_classes_are_one_column_with_the_later_label_as_one(classifier, regressor):
    X, y = two_class_data()
    classifier.fit(X, np.where(y, "treated", "control"))
    fitted = regressor.fit(X, y).predict(X)
    assert_close(classifier.coef_[0], regressor.coef_)
    assert_close(classifier.decision_function(X), fitted - 0.5)
    assert_close(X @ classifier.coef_[0] + classifier.intercept_, fitted - 0.5)
    assert (classifier.predict(X) == np.where(fitted > 0.5, "treated", "control")).all()


@pytest.mark.parametrize(("classifier", "regressor"), PAIRS, ids=repr)
def test_more_classes_are_unscaled_indicators(classifier, regressor):
    X, codes = make_blobs([5, 10, 20], n_features=30, cluster_std=8, random_state=0)
    labels = np.array(["a", "b", "c"])
    fitted = regressor.fit(X, np.eye(3)[codes]).predict(X)
    assert_close(classifier.fit(X, labels[codes]).coef_, regressor.coef_)
    assert (classifier.predict(X) == labels[fitted.argmax(axis=1)]).all()


@pytest.mark.parametrize("classifier", [PLSDA(), PLSDA(1), OPLSDA(), OPLSDA(n_components=1)], ids=repr)
def test_every_class_gets_a_direction(classifier):
    X, y = make_blobs(100, n_features=20, centers=5, random_state=0)
    classifier.fit(X[:60], y[:60])
    assert classifier.n_components_ == 4
    assert classifier.score(X[60:], y[60:]) == 1


def test_orthogonal_scores_have_equal_class_means():
    X, y = make_blobs(40, n_features=15, centers=4, random_state=0)
    scores = OPLSDA(2).fit(X, y).transform_orthogonal(X)
    assert np.abs(np.eye(4)[y].T @ scores).max() < 1e-10 * np.abs(scores).max()


def test_unusable_labels_are_refused():
    X, y = two_class_data()
    with pytest.raises(ValueError, match="only one class, 'a'"):
        PLSDA().fit(X, ["a"] * len(X))
    with pytest.raises(ValueError, match="continuous"):
        OPLSDA().fit(X, X[:, 0])
    with pytest.raises(ValueError, match="use PLSDA"):
        PLS().fit(X, np.where(y, "1", "0"))


def test_labels_that_look_like_a_measurement_are_warned_of():
    X = np.random.default_rng(0).normal(size=(30, 40))
    with pytest.warns(UserWarning, match="unique classes"):
        PLSDA().fit(X, np.arange(30) % 20)
