import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from gpuperm import PLS, PLSDA, PermutationSelector, feature_test


@pytest.fixture
def planted():
    """Only f0, f1 and f2 enter y."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 15))).add_prefix("f")
    return X, (X["f0"] + X["f1"] - X["f2"] + 0.3 * rng.normal(size=120)).rename("yield")


@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learn_checks():
    results = check_estimator(PermutationSelector(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_options_and_defaults_are_those_of_the_test():
    theirs = {name: option.default for name, option in inspect.signature(feature_test).parameters.items()}
    ours = PermutationSelector().get_params()
    assert theirs.keys() - ours.keys() == {
        "X",
        "y",
        "blocks",
        "groups",
        "covariates",
        "checkpoint",
        "stability",
    }
    assert all(theirs[name] == ours[name] for name in ours.keys() - {"keep", "progress"})


@pytest.mark.parametrize("keep", ["selected", "associated"])
def test_support_is_the_tests_answer(planted, keep):
    X, y = planted
    options = {"alpha": 0.2, "n_permutations": 499, "random_state": 3}
    blocks = np.arange(len(X)) % 3
    selector = PermutationSelector(PLS(1), keep=keep, **options).fit(X, y[::-1], blocks=blocks)
    expected = feature_test(X, y, PLS(1), blocks=blocks, **options)
    pd.testing.assert_frame_equal(selector.result_.to_frame(), expected.to_frame())
    np.testing.assert_array_equal(selector.get_support(), getattr(expected, keep))


def test_grid_search_over_a_pipeline(planted):
    pipeline = make_pipeline(PermutationSelector(random_state=0), PLS()).set_output(transform="pandas")
    grid = {"permutationselector__alpha": [0.01, 0.05]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(*planted)
    assert {"f0", "f1", "f2"} <= set(search.best_estimator_[-1].feature_names_in_)
    assert search.best_estimator_[-1].n_features_in_ < 6
    assert search.best_score_ > 0.9


def test_a_marker_of_any_class_is_kept_and_gaps_pass_through():
    X = np.random.default_rng(0).normal(size=(90, 12))
    codes = np.arange(90) % 3
    X[:, :3] += 3 * np.eye(3)[codes]
    X[0, 0] = np.nan
    selector = PermutationSelector(PLSDA(), random_state=0).fit(X, np.array(list("abc"))[codes])
    np.testing.assert_array_equal(selector.support_, selector.result_.selected.any(axis=1))
    np.testing.assert_array_equal(selector.transform(X)[:, :3], X[:, :3])


def test_an_unknown_rule_is_refused(planted):
    with pytest.raises(ValueError, match="keep must be one of"):
        PermutationSelector(keep="best").fit(*planted)
