import numpy as np
from numpy.testing import assert_array_equal

from gpuperm.crossval.candidates import fewest_best
from gpuperm.selection.training import TuningData
from tests import oracle
from tests.estimators.support import assert_close, latent_data


def test_a_fold_is_filled_and_scaled_by_its_training_rows():
    X, Y = latent_data(12, 4, 2)
    X = np.abs(X)
    X[[0, 11], 0], X[10, 0] = np.nan, 1e-6
    fold = TuningData(X, Y, None, "pareto", "auto").fold(np.arange(9), np.arange(9, 12))
    filled = np.where(np.isnan(X), np.nanmin(X[:9, 0]) / 2, X)
    assert_close(np.vstack([fold.X, fold.X_held]), oracle.scaled(filled, "pareto", like=filled[:9]))
    assert_close(np.vstack([fold.Y, fold.Y_held]), Y - Y[:9].mean(axis=0))


def test_groups_stay_whole_and_cap_the_folds():
    groups = np.arange(12) % 4
    splits = TuningData(*latent_data(12, 4, 2), groups, "unit", "auto").splits(10, 0)
    assert sorted(tuple(groups[held]) for _, held in splits) == [(group,) * 3 for group in range(4)]


def test_identical_rows_stay_in_one_fold():
    X, Y = (np.tile(values, (2, 1)) for values in latent_data(12, 8, 2))
    for train, held in TuningData(X, Y, None, "unit", "auto").splits(4, 0):
        assert len(held) == 6
        assert not set(train % 12) & set(held % 12)


def test_a_tie_goes_to_the_first():
    assert_array_equal(fewest_best(np.array([[3, 1 + 1e-14, 1], [3, 1.01, 1]]).T), [1, 2])
