"""What the forward search selects, where that is known."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuperm import PLS
from gpuperm.crossval.set_fits import NullResponses
from gpuperm.crossval.set_search import _reaching_gains
from tests.execution.support import assert_same
from tests.public_data import load
from tests.sets.support import set_test


def test_a_set_that_later_ones_make_needless_is_dropped():
    rng = np.random.default_rng(0)
    a, b, noise, error = rng.normal(size=(4, 60))
    X, y = np.column_stack([a + b + 0.6 * noise, a, b]), a + b + 0.1 * error
    result = set_test(X, y, ["stand-in", "a", "b"], validate_search=False)
    assert result.q2.argmax() == 0
    assert_array_equal(result.selected, [False, True, True])
    assert "made needless by later ones: 'stand-in'" in result.notes[-1]


def test_a_gain_of_all_sets_together_counts_for_the_best_one():
    gains = np.random.default_rng(0).normal(0, 0.1, (4, 100))
    gains[:, 0] = -1, 0.02, 0.05, -0.01
    assert _reaching_gains(gains).min() > 20
    gains[0, 0] = 1
    weaker, best, harmful = _reaching_gains(gains)
    assert weaker > 20
    assert (best, harmful) == (0, 99)


def test_a_selection_that_predicts_worse_than_all_features_says_so():
    rng = np.random.default_rng(0)
    y = rng.normal(size=40)
    X = y[:, None] + 2 * rng.normal(size=(40, 60))
    result = set_test(X, y, np.arange(60) // 5, PLS(1), cv=3, alpha=0.01)
    assert result.q2_selected < result.q2_all - 0.02
    assert "predict from all features" in result.findings[-1]


def selected_limits(shared, name, response):
    X, known = load(shared, name)
    table = set_test(X, known[response], n_permutations=199, validate_search=False).to_frame()
    return table[table["selected"]].sort_values("step")[["low", "high"]].to_numpy()


def test_temperature_shows_first_in_the_water_band(shared):
    low, high = selected_limits(shared, "nir_temperature", "temperature")[0]
    assert 930 <= low < high <= 1000


@pytest.mark.parametrize(("response", "wavelengths"), [("moisture", [1908, 2108]), ("protein", [2160])])
def test_the_known_wavelengths_of_corn(shared, response, wavelengths):
    low, high = selected_limits(shared, "corn_m5", response).T
    assert [each for each in wavelengths if ((low <= each) & (each <= high)).any()] == wavelengths
    assert len(low) <= 4


def test_skipping_the_first_stages_of_components_changes_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(70, 24))
    X = latent * np.geomspace(1, 1e-3, 24) @ rng.normal(size=(24, 48))
    X, y = X + 1e-5 * rng.normal(size=X.shape), latent[:, :16].sum(axis=1) + 0.1 * rng.normal(size=70)
    run = partial(set_test, X, y, np.arange(48) // 16, cv=5)
    skipping = run()
    assert skipping.n_components[skipping.selected].max() > 10
    monkeypatch.setattr(NullResponses, "n_components", property(lambda _: 0, lambda *_: None))
    assert_same(run(), skipping)
