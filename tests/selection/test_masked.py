import array_api_strict as strict
import numpy as np
import pytest
from sklearn.model_selection import KFold

from gpuperm.selection.training import TuningData, stack
from gpuperm_kernels.stacked.masked import masked_coefficients, masked_press
from tests import oracle
from tests.estimators.support import assert_close, latent_data
from tests.selection.support import plain_press


def problem(shape, n_responses):
    """With folds of unequal size, and subsets of 1, 2, about half and all of the features."""
    X, y = latent_data(*shape, n_responses)
    masks = (
        np.random.default_rng(0).permutation(shape[1]) < np.array([1, 2, shape[1] // 2, shape[1]])[:, None]
    )
    splits = list(KFold(4).split(X))
    samples = TuningData(X, y.reshape(len(X), -1), None, "unit", "auto")
    return X, samples.Y, masks, splits, stack(samples.folds(splits, None))


@pytest.mark.parametrize("shape", [(22, 40), (45, 12)])
@pytest.mark.parametrize(("n_responses", "algorithm"), [(1, "simpls"), (3, "simpls"), (3, "nipals")])
def test_held_out_errors_match_separate_fits(shape, n_responses, algorithm):
    X, Y, masks, splits, folds = problem(shape, n_responses)
    press = masked_press(*folds, masks.astype(float), 5, simpls=algorithm == "simpls")
    assert_close(press, [plain_press(X[:, mask], Y, splits, 5, algorithm) for mask in masks], 1e-11)


@pytest.mark.parametrize("n_responses", [1, 3])
def test_coefficients_match_separate_fits(n_responses):
    X, Y, masks, *_ = problem((22, 40), n_responses)
    X, Y = oracle.scaled(X), Y - Y.mean(axis=0)
    for mask, found in zip(masks, masked_coefficients(X, Y, masks.astype(float), 4), strict=True):
        assert_close(found[:, mask].T, oracle.pls(X[:, mask], Y, min(4, mask.sum()))[0], 1e-11)
        assert not found[:, ~mask].any()


def test_copied_columns_add_no_components():
    X, Y, _, splits, _ = problem((22, 3), 1)
    folds = stack(TuningData(np.tile(X, 3), Y, None, "unit", "auto").folds(splits, None))
    assert_close(masked_press(*folds, np.ones((1, 9)), 6)[0], plain_press(X, Y, splits, 6), 1e-11)


def test_a_wild_held_out_sample_does_not_move_the_fit():
    *_, masks, _, folds = problem((24, 40), 1)
    X, Y, X_held, Y_held = (array[:1] for array in folds)

    def errors(rows):
        return masked_press(X, Y, X_held[:, rows], Y_held[:, rows], masks.astype(float), 4)

    X_held[:, 0] *= 1e3
    assert_close(errors([0, 1]) - errors([0]), errors([1]), 1e-7)


@pytest.mark.parametrize("n_responses", [1, 3])
def test_no_host_array_is_mixed_in(n_responses):
    *_, masks, _, folds = problem((22, 40), n_responses)
    arrays = [*folds, masks.astype(float)]
    press = masked_press(*(strict.asarray(array, device=strict.Device("device1")) for array in arrays), 3)
    assert_close(np.asarray(press.to_device(strict.Device("CPU_DEVICE"))), masked_press(*arrays, 3), 1e-12)
