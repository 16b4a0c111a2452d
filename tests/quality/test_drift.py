import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline

from gpuperm.quality.drift import END_WEIGHT, PENALTIES, fit_drift


def candidates(times, values):
    """SciPy's splines, which go on straight beyond their ends."""
    yield np.poly1d([values.mean()])
    yield np.poly1d(np.polyfit(times, values, 1))
    for penalty in PENALTIES:
        spline = make_smoothing_spline(times, values, lam=penalty)

        def natural(at, spline=spline):
            inside = np.clip(at, times[0], times[-1])
            return spline(inside) + (at - inside) * spline(inside, 1)

        yield natural


def textbook(times, values):
    errors = [
        [curve(times[i]) - values[i] for curve in candidates(np.delete(times, i), np.delete(values, i))]
        for i in range(len(times))
    ]
    return list(candidates(times, values))[(np.where(times % 1, 1, END_WEIGHT) @ np.square(errors)).argmin()]


def test_curves_and_held_out_errors_are_those_of_refitting_scipys_splines():
    rng = np.random.default_rng(0)
    knots, times = np.r_[0, np.sort(rng.random(6)), 1], np.linspace(-0.1, 1.1, 13)
    qcs = np.sin(6 * knots)[:, None] * [0, 0.2, 1, 1] + rng.normal(0, 0.1, (8, 4))
    qcs[0, 3] = qcs[4, 1] = np.nan
    drift = fit_drift(100 + 50 * knots, qcs, 100 + 50 * times)
    for values, curve, held_out in zip(qcs.T, drift.curves.T, drift.held_out.T, strict=True):
        seen = ~np.isnan(values)
        t, v = knots[seen], values[seen]
        assert_allclose(curve, textbook(t, v)(np.clip(times, t[0], t[-1])), atol=1e-7)
        errors = [v[i] - textbook(np.delete(t, i), np.delete(v, i))(t[i]) for i in range(len(t))]
        assert_allclose(held_out[seen], errors, atol=1e-7)
        assert np.isnan(held_out[~seen]).all()


@pytest.mark.parametrize(("n_seen", "level"), [(0, np.nan), (1, np.nan), (2, 0.5), (3, 1.0)])
def test_a_feature_in_few_qcs_gets_a_level_or_nothing(n_seen, level):
    qcs = np.where(np.arange(6) < n_seen, np.arange(6.0), np.nan)[:, None]
    assert_allclose(fit_drift(np.arange(6.0), qcs, np.array([0.5, 4.5])).curves, level, atol=1e-5)


def test_qcs_may_share_a_time_and_come_in_any_order():
    times = np.array([9.0, 1, 1, 5, 3, 9])
    assert_allclose(fit_drift(times, 2 * times[:, None], np.array([2.0, 7])).curves[:, 0], [4, 14], atol=1e-3)
