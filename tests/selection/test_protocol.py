"""What holds for every selection method."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from gpuperm import selection
from tests.estimators.support import latent_data

SMALL_NET = {"lambda2": [0, 0.01], "fractions": [0.5, 0.9], "cv": 3}
METHODS = [
    selection.SparsePLS(),
    selection.SparsePLSCV(3, [0.3, 0.8], cv=3),
    selection.ElasticNet(),
    selection.ElasticNetCV(**SMALL_NET),
    selection.SparsePLSElasticNet(2, [0.3, 0.8], **SMALL_NET),
    selection.FDRSelector(),
    *(selection.RankingSelector(method, cv=3) for method in ("pls", "pcr", "vip")),
    selection.GeneticSelector(
        2, population_size=6, patience=1, cv=2, outer_cv=2, near_constant=0, random_state=0
    ),
]
every_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: type(method).__name__)


@every_method
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learn_checks(method):
    assert sum(result["status"] == "passed" for result in check_estimator(method, on_skip=None)) > 40


@every_method
@pytest.mark.parametrize("n_responses", [1, 2])
def test_constant_features_are_never_selected_and_gaps_are_filled(method, n_responses):
    X, y = latent_data(24, 10, n_responses)
    X[3, 3] = np.nan
    given = np.column_stack([np.tile([0, 0.1, np.nan], (24, 1)), X])
    assert_array_equal(clone(method).fit(given, y).support_, [0, 0, 0, *clone(method).fit(X, y).support_])
    assert_array_equal(given[:, 3:], X)


@every_method
def test_names_are_kept_and_pandas_input_is_joined_by_index(method):
    X, y = latent_data(24, 10)
    frame, groups = pd.DataFrame(X).add_prefix("x"), np.arange(24) // 3
    joined = (
        clone(method).set_output(transform="pandas").fit(frame, pd.Series(y)[::-1], pd.Series(groups)[::-1])
    )
    pd.testing.assert_frame_equal(
        joined.transform(frame), frame.loc[:, clone(method).fit(X, y, groups).support_]
    )


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (selection.SparsePLS(eta=1), "eta must be at least 0 and below 1"),
        (selection.SparsePLS(eta=[0.1, 0.2]), "one number"),
        (selection.SparsePLS(0), "n_components"),
        (selection.SparsePLSCV(etas=[]), "etas"),
        (selection.SparsePLSCV(cv=1), "cv must be a whole number"),
        (selection.ElasticNet(-1), "lambda2"),
        (selection.ElasticNet(fraction=np.nan), "fraction must be at least 0 and at most 1"),
        (selection.FDRSelector(5), "alpha"),
        (selection.RankingSelector("lasso"), "method must be one of"),
        (selection.GeneticSelector(population_size=1), "population_size"),
        (selection.GeneticSelector(crossover_rate=2), "crossover_rate"),
        (selection.GeneticSelector(near_constant=30), "lower near_constant"),
        (selection.GeneticSelector(backend="tpu"), "backend"),
    ],
)
def test_bad_options_are_refused(method, message):
    with pytest.raises(ValueError, match=message):
        method.fit(*latent_data(24, 10))


def test_bad_data_is_refused():
    X, y = latent_data(24, 10)
    for arguments, message in [
        ((np.where(y > 5, "a", "b"),), "0/1 column"),
        ((y, np.arange(5)), "groups has 5"),
        ((y, np.zeros(24)), "at least two groups"),
    ]:
        with pytest.raises(ValueError, match=message):
            selection.SparsePLSCV().fit(X, *arguments)
