"""The set test as a selector, and in the comparison."""

import pytest
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

from gpuperm import PLS
from gpuperm.selection import SetSelector, compare
from tests.sets.support import spectra


@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learn_checks():
    selector = SetSelector(1, cv=2, n_permutations=19, max_components=2, random_state=0, n_jobs=1)
    assert sum(result["status"] == "passed" for result in check_estimator(selector, on_skip=None)) > 40


def test_it_keeps_the_features_of_the_selected_bands():
    X, y = spectra()
    selector = SetSelector([(1000, 1010), (1020, 1040), (1080, 1100)], random_state=0, n_jobs=1).fit(X, y)
    assert selector.get_feature_names_out().astype(int).tolist() == [
        *range(1020, 1041, 2),
        *range(1080, 1101, 2),
    ]


def test_compare_gives_it_the_names_of_the_features():
    X, y = spectra(50)
    method = SetSelector({"both": ["1000", "1030", "1090"], "other": ["1060"]}, PLS(3), cv=3, n_jobs=1)
    result = compare(X, y, {"mine": method}, n_splits=2, random_state=0)
    assert_array_equal(result.selected[0][:, X.columns.isin(method.sets["both"])], True)
    assert result.to_frame().loc["mine", "q2"] > 0.9
