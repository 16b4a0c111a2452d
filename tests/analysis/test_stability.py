import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuperm
from gpuperm.data.dataset import collect
from gpuperm.data.design import make_design
from gpuperm.data.subsamples import subsample_rows

ROWS = np.arange(60)
NOISE = np.random.default_rng(0).normal(size=(60, 20))


def subsamples(y, **design):
    dataset = collect(NOISE, y, **design)
    return list(subsample_rows(dataset, make_design(dataset, 0, True), 30, 0))


def test_classes_and_blocks_keep_their_shares():
    y, blocks = ROWS % 3 == 0, ROWS // 30
    drawn = subsamples(y, blocks=blocks)
    assert all(np.bincount((2 * blocks + y)[rows]).tolist() == [16, 8, 16, 8] for rows in drawn)
    assert len({tuple(rows) for rows in drawn}) == 30
    assert np.bincount(np.concatenate(drawn)).max() < 30


@pytest.mark.parametrize(("role", "y"), [("groups", ROWS < 20), ("groups", ROWS % 2), ("blocks", ROWS % 2)])
def test_subjects_and_matched_sets_stay_whole(role, y):
    for rows in subsamples(y, **{role: ROWS // 4}):
        assert sorted(np.bincount(rows // 4, minlength=15)) == [0] * 3 + [4] * 12


def test_a_class_of_two_is_kept():
    assert all({0, 1} <= set(rows) for rows in subsamples(ROWS < 2))


def test_stability_tells_a_firm_finding_from_a_borderline_one_and_changes_nothing_else():
    y, X = ROWS % 2, NOISE - np.array([NOISE[0::2].mean(axis=0), NOISE[1::2].mean(axis=0)])[ROWS % 2]
    X[:, :2] += np.outer(y, [3, 0.78 * X[:, 1].std()])
    plain, result = (gpuperm.feature_test(X, y, stability=count, random_state=0) for count in (None, 10))
    table = result.to_frame()
    assert table["stability_associated"].iloc[0] == table["stability_selected"].iloc[0] == 1
    assert 0 < table["stability_associated"].iloc[1] < 1
    assert not table["stability_associated"].iloc[2:].any()
    assert (result.stability_selected <= result.stability_associated).all()
    assert_array_equal(result.p_adjusted, plain.p_adjusted)
    assert "stability_selected" not in plain.to_frame()


def test_subsamples_that_cannot_be_tested_are_named():
    rare = np.where(ROWS == 0, "smoker", "not")
    result = gpuperm.feature_test(
        NOISE, ROWS % 2, covariates=rare, stability=20, n_permutations=19, random_state=0
    )
    assert f"{20 - result.settings['stability']} of the 20 subsamples could not be tested" in result.notes[-1]
