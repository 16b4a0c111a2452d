"""Bad input gets one message, which names the cause."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit

from gpuperm import OPLS, OPLSR, PLS, PLSDA
from gpuperm.execution import machine
from tests.analysis.support import example, feature_test, model_test, null_coefficients

X, y = example((12, 6))
ROWS = np.arange(12)
TWO, THREE = (np.array(list("abc"))[ROWS % count] for count in (2, 3))


def spoiled(values, value):
    values = values.copy()
    values[(3,) * values.ndim] = value
    return values


def refusals(*cases):
    return pytest.mark.parametrize(("changes", "words"), cases, ids=[words for _, words in cases])


@pytest.mark.parametrize("run", [feature_test, model_test])
@refusals(
    ({"y": y[:-1]}, "X has 12 samples, but y has 11"),
    ({"blocks": ROWS[:5]}, "but blocks has 5"),
    ({"y": "octane"}, "y must have one value or one row for each sample"),
    ({"X": spoiled(X, -np.inf)}, "infinite values, first in feature 'x3' of sample '3'"),
    ({"y": spoiled(y, np.inf)}, "'y' has infinite values"),
    ({"y": spoiled(y, np.nan)}, "y is missing for samples '3'"),
    ({"groups": spoiled(1.0 * ROWS, np.nan)}, "groups is missing for samples '3'"),
    ({"X": X * 1e80}, "'x0', .* change their units"),
    ({"y": y * 1e200}, "'y' are beyond"),
    ({"y": np.c_[y, y * 1e-200]}, "'y1' are beyond"),
    ({"y": np.ones(12)}, "'y' is constant"),
    ({"y": np.resize([0.3, 0.1 + 0.2], 12)}, "is constant .0.3 in every sample"),
    ({"y": ["a"] * 12}, "is constant .a in every sample"),
    ({"y": spoiled(TWO, "c")}, "Class 'c' of 'y' has only one sample"),
    ({"y": np.array(["a", 1] * 6, object)}, "mixes text and numbers"),
    ({"y": pd.DataFrame({"a": y, "b": TWO})}, "y must be all numbers"),
    ({"y": TWO, "positive_class": "z"}, "the classes are 'a', 'b'"),
    ({"y": THREE, "positive_class": "a"}, "but y has 3"),
    ({"positive_class": 1}, "y is numeric"),
    ({"X": X[:3], "y": y[:3]}, "needs at least 4"),
    ({"X": X[:, 0]}, "samples in rows and features in columns"),
    ({"X": X[:, :0]}, "no features"),
    ({"X": X * 0 + 2}, "No feature can be tested"),
    ({"X": X + 0j}, "real numbers"),
    ({"X": csr_array(X)}, "toarray"),
    ({"X": pd.DataFrame(X).assign(site=TWO)}, "these columns do not: 'site'"),
    ({"X": pd.DataFrame(X), "y": pd.Series(y, ROWS + 1)}, "has no row for '0'"),
    ({"X": pd.DataFrame(X), "y": pd.Series(y, ROWS // 2)}, "is repeated"),
    ({"model": OPLSR(5, 2)}, "needs 7 components, .* rank of X is only 6"),
    ({"model": OPLSR(tol=1e3)}, "tol=1000 leaves fewer"),
    ({"model": OPLSR(tol=-1)}, "tol must be None or a number"),
    ({"model": PLS(0)}, "n_components must be a whole number"),
    ({"model": PLS(scale="range")}, "scale must be one of"),
    ({"model": PLS(1), "y": THREE}, "3 classes need at least 2 components"),
    ({"model": PLSDA()}, "has only one sample"),
    ({"model": PLSRegression()}, "model must be an instance of gpuperm's"),
    ({"y": TWO, "blocks": TWO}, "constant within every block"),
    ({"y": TWO, "groups": np.where(TWO == "a", -1, ROWS)}, "Class 'a' has only one group"),
    ({"alpha": 5}, "alpha must be above 0 and below 1"),
    ({"n_permutations": 0}, "n_permutations must be a whole number"),
    ({"random_state": -1}, "random_state must be"),
)
def test_both_tests(run, changes, words):
    with pytest.raises(ValueError, match=words):
        run(**{"X": X, "y": y} | changes)


@refusals(
    ({"statistic": "t"}, "statistic must be one of"),
    ({"null": "rows"}, "null must be one of"),
    ({"correction": "fdr"}, "correction must be one of"),
    ({"subset_fraction": 0}, "subset_fraction must be above 0"),
    ({"filter_alpha": np.nan}, "filter_alpha must be above 0"),
    ({"alpha": 1e-12}, "Raise alpha"),
    ({"correction": "max_t"}, 'max_t" needs null="response"'),
    ({"statistic": "vip"}, 'vip" needs null="response"'),
    ({"statistic": "studentized", "model": OPLSR(tol=1e-3)}, "cannot go with tol"),
    ({"statistic": "studentized", "refit_osc": False}, "needs DOSC refitted"),
    ({"statistic": "studentized", "null": "response"}, 'Use statistic="beta_b"'),
    ({"null": "response", "refit_osc": False}, "the filter must be refitted"),
    ({"model": OPLS(), "statistic": "beta_a"}, "belongs to OPLSR"),
    ({"model": OPLS(), "y": THREE}, 'O-PLS needs null="response"'),
    ({"model": PLS("auto"), "null": "response"}, "Give fixed counts"),
)
def test_feature_test(changes, words):
    with pytest.raises(ValueError, match=words):
        feature_test(**{"X": X, "y": y} | changes)


@refusals(
    ({"cv": 1}, "cv must be a whole number of at least 2"),
    ({"n_repeats": 0}, "n_repeats must be"),
    ({"cv": np.zeros(12)}, "only one fold"),
    ({"cv": ROWS[:5]}, "but cv has 5"),
    ({"cv": ShuffleSplit(3, random_state=0)}, "hold out every sample exactly once"),
    ({"cv": RepeatedKFold(n_splits=3, random_state=0)}, "use cv=7 with n_repeats"),
    ({"cv": KFold(4), "y": np.sort(y)}, "almost unmoved"),
    ({"cv": ROWS % 3, "groups": ROWS // 2}, "in different folds"),
    ({"groups": np.zeros(12)}, "All samples are in one group"),
)
def test_model_test(changes, words):
    with pytest.raises(ValueError, match=words):
        model_test(**{"X": X, "y": y} | changes)


@refusals(
    ({"features": [6]}, "beyond the 6 columns"),
    ({"features": ["x9"]}, "'x9', which is not the name"),
    ({"features": np.ones(6, bool)}, "for a mask"),
    ({"permutations": ROWS}, "of shape .draws, 12"),
    ({"permutations": [ROWS, ROWS // 2]}, "Row 1 of permutations"),
    ({"permutations": [ROWS + 2**32]}, "Row 0 of permutations"),
    ({"statistic": "vip"}, "statistic must be one of"),
)
def test_null_coefficients(changes, words):
    with pytest.raises(ValueError, match=words):
        null_coefficients(X, y, **{"features": [0], "permutations": [ROWS]} | changes)


def test_jobs_too_large_for_memory(monkeypatch):
    monkeypatch.setattr(machine, "available_memory", lambda: 1000)
    for run in (feature_test, model_test):
        with pytest.raises(ValueError, match="GB of memory"):
            run(X, y)
    monkeypatch.setattr(machine, "available_memory", lambda: 100_000)
    with pytest.raises(ValueError, match="Ask for it in parts"):
        null_coefficients(X, y, features=range(6), permutations=[ROWS] * 2000)
