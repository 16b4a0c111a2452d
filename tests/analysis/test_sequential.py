"""`n_permutations="auto"` by counting alone, against a loop over single draws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuperm import OPLSR
from gpuperm.data.permutations import Stream
from gpuperm.resampling.corrections import adjust
from tests import oracle
from tests.analysis import textbook
from tests.analysis.support import drawn, example, feature_test, null_coefficients


def besag_clifford(exceeds, stop_at):
    """The p-value after these draws, and whether it is frozen."""
    count = 0
    for draw, is_exceedance in enumerate(exceeds, 1):
        count += is_exceedance
        if count == stop_at:
            return stop_at / draw, True
    return stop_at / (len(exceeds) + stop_at - count), False


@pytest.mark.parametrize("response", ["number", "two numbers"])
@pytest.mark.parametrize("correction", ["fdr_bh", "holm"])
def test_p_values_and_decisions_are_those_of_an_endless_run(response, correction):
    X, y = example((30, 8), response)
    result = feature_test(
        X, y, statistic="beta_b", filter_alpha=0.5, correction=correction, estimate_tails=False
    )
    frame, n_draws = result.to_frame(), 20_000
    Z, Y = oracle.scaled(X), oracle.scaled(textbook.as_matrix(y))
    marginal = [textbook.marginal(Z, Y[order]) for order in drawn(Stream.RESPONSE, n_draws, 30)]
    marginal = textbook.exceeds(np.array(marginal), textbook.marginal(Z, Y)).reshape(n_draws, -1)
    null = null_coefficients(X, y, features=range(8), permutations=drawn(Stream.COLUMN, n_draws, 30))
    null = null.reshape(n_draws, -1)
    assert frame["n_permutations"].max() > 999
    endless = np.ones((2, len(frame)))
    for test, row in enumerate(frame.itertuples()):
        endless[0, test] = p_marginal = besag_clifford(marginal[:, test], 50)[0]
        assert row.p_marginal >= p_marginal
        assert (row.associated and row.p_marginal_is_bound) or row.p_marginal == p_marginal
        assert (row.status == "tested") == (p_marginal < 0.5)
        if row.status == "tested":
            exceeds, used = textbook.exceeds(null[:, test], row.statistic), null[: row.n_permutations, test]
            assert row.p_permutation == besag_clifford(exceeds[: len(used)], 20)[0]
            assert row.z == pytest.approx((row.statistic - used.mean()) / used.std())
            assert_allclose([row.null_low, row.null_high], np.quantile(used[:999], [0.025, 0.975]))
            endless[1, test] = max(p_marginal, besag_clifford(exceeds, 20)[0])
            assert row.p_permutation_is_bound or row.p_permutation == besag_clifford(exceeds, 20)[0]
            assert row.p_is_bound or row.p_value == endless[1, test]
    assert_array_equal(frame["associated"], adjust(endless[0], correction) <= 0.05)
    assert_array_equal(frame["selected"], adjust(endless[1], correction) <= 0.05)
    is_value = ~frame["p_adjusted_is_bound"]
    assert_allclose(frame["p_adjusted"][is_value], adjust(endless[1], correction)[is_value])
    assert is_value[~frame["selected"]].all()


def test_a_lone_hit_is_found_among_thousands():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2000)), rng.normal(size=30)
    X[:, 7] = y + 0.1 * X[:, 7]
    result = feature_test(X, y, estimate_tails=False)
    assert list(np.flatnonzero(result.selected)) == [7]
    assert result.n_permutations[7] >= 20 * 2000 / 0.05 - 20
    assert result.p_is_bound[7]


def test_uncorrected_refits_go_on_past_a_frozen_marginal_test():
    # Column 1 is unrelated to y, but the model needs it to take the noise out of column 0.
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 4)), rng.normal(size=60)
    X[:, 0] = y + 2 * X[:, 1]
    result = feature_test(
        X, y, OPLSR(3, 1), filter_alpha=1, correction="none", alpha=0.001, estimate_tails=False
    )
    assert result.p_marginal[1] > 0.02
    assert result.p_permutation[1] < 0.001
    assert result.selected[1]
