"""Counting in float32 gives the counts of float64. `benchmarks.precision` does the same at length."""

import numpy as np
import pytest

from benchmarks.precision import AWKWARD, compare
from gpuperm.execution.batches import Cost
from gpuperm.resampling.screening import Screen, Sketch
from gpuperm_kernels.cpu.device import CpuDevice


@pytest.mark.parametrize("null", ["feature", "response"])
@pytest.mark.parametrize("name", AWKWARD)
def test_counts_are_those_of_float64(name, null):
    X, y, options = AWKWARD[name](np.random.default_rng(0))
    outcome = compare(X, y, 399, null=null, **options)
    assert outcome.n_different == 0
    assert outcome.n_sketched > 0


class Rounded:
    """A null whose sketch is out by the given share for each feature."""

    cost, least_margin, most_doubts = Cost(1, 1, 1, 1, 1, 1), 1e-3, 0.05

    def __init__(self, values, errors):
        self.values, self.errors, self.n_rechecked = values, np.array(errors), 0

    def draw(self, device, features, start, stop):
        return self.values[features, :, start:stop]

    def sketch(self, device, features, start, stop):
        values = self.draw(device, features, start, stop)

        def exact(places, draws):
            self.n_rechecked += len(places)
            return values[places, :, draws].T

        return Sketch(values * (1 + self.errors[features, None, None]), exact)


def test_only_doubtful_draws_are_repeated_and_an_inexact_feature_stays_in_float64():
    values = np.random.default_rng(0).standard_normal((3, 2, 5000))
    values[0, 1, 100:110] = 1 - 1e-9
    null = Rounded(values, [1e-6, 1e-3, np.nan])
    screen = Screen(null, np.ones((3, 2)))
    screened = screen.draw(CpuDevice(), np.arange(3), 0, 5000)
    np.testing.assert_array_equal(np.abs(screened) >= 1, np.abs(values) >= 1)
    np.testing.assert_array_equal(screened[1:], values[1:])
    assert 10 <= null.n_rechecked < 50


def test_a_feature_with_many_ties_goes_back_to_float64():
    values = np.random.default_rng(0).integers(-2, 3, (1, 1, 1000)).astype(float)
    screen = Screen(Rounded(values, [-1e-6]), np.full((1, 1), 1 - 1e-7))
    np.testing.assert_array_equal(screen.draw(CpuDevice(), np.arange(1), 0, 1000), values)
    assert np.isinf(screen.margins).all()
