"""Blocks and groups, as the feature test shows them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuperm.data.dataset import collect
from gpuperm.data.design import make_design
from tests.analysis.support import assert_same, example, feature_test, model_test


def test_a_shift_of_x_and_y_between_blocks_changes_nothing():
    X, y = example((24, 30))
    blocks = np.arange(24) % 3
    shifted = feature_test(X + np.outer(blocks, np.arange(30)), y + 5 * blocks, blocks=blocks)
    assert_same(shifted, feature_test(X, y, blocks=blocks), but=("top_values", "y"))
    assert shifted.selected.any()


def test_several_columns_of_blocks_are_crossed():
    X, y = example((24, 30))
    rows = np.arange(24)
    crossed = pd.DataFrame({"site": np.where(rows % 2, "north", "south"), "day": rows % 3})
    assert_same(feature_test(X, y, blocks=crossed), feature_test(X, y, blocks=rows % 6))


def test_whole_groups_are_tested_by_their_means():
    X, _ = example((18, 10))
    y, groups = np.array([0.3, 1, 2, 2, 5, -1]), np.arange(18) % 6
    result = feature_test(X, y[groups], groups=groups, filter_alpha=1)
    expected = feature_test(X.reshape(3, 6, 10).mean(axis=0), y, filter_alpha=1)
    assert_same(result, expected, but=("notes", "n_samples"))
    assert result.settings["exact"]


@pytest.mark.parametrize(
    ("sizes", "n_used"),
    [([2] * 6 + [4] * 6, 24), ([2, 4] * 6, 36), ([1, 1, 1, 1, 1, 1, 1, 1, 1, 6, 6, 6], 12)],
)
def test_sizes_are_made_equal_only_where_they_follow_y(sizes, n_used):
    groups = np.repeat(np.arange(12), sizes)
    X, y = example((len(groups), 10))[0], groups >= 6
    for result in (feature_test(X, y, groups=groups), model_test(X, y, groups=groups, n_permutations=9)):
        assert result.n_samples == n_used
        assert any("same number of rows" in note for note in result.notes) == (n_used < len(groups))


def test_groups_that_span_blocks_move_among_those_with_the_same_pattern():
    groups, blocks = np.repeat(np.arange(8), 2), np.array([0, 1] * 4 + [1, 2] * 2 + [0, 0] * 2)
    X, y = example((16, 10))[0], groups % 2
    design = make_design(collect(X, y, blocks, groups), 0, True)
    assert_array_equal(design.strata.starts, [0, 0, 0, 0, 4, 4, 6, 6])
    shifted = feature_test(X + 9 * blocks[:, None], y, blocks=blocks, groups=groups, filter_alpha=1)
    assert_allclose(shifted.z, feature_test(X, y, blocks=blocks, groups=groups, filter_alpha=1).z)
    blocks[-1] = 2
    with pytest.raises(ValueError, match="Groups '7' each span"):
        feature_test(X, y, blocks=blocks, groups=groups)
