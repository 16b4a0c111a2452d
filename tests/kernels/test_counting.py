import numpy as np
import pytest

every_width = pytest.mark.parametrize("n_draws", [1, 7, 8, 21, 200])


def draws(n_draws):
    """Rounded, so that many tie with their threshold; and not contiguous."""
    rng = np.random.default_rng(n_draws)
    return rng.standard_normal((13, n_draws + 3)).round(1)[:, :n_draws], np.arange(13) / 4 - 0.5


@every_width
@pytest.mark.parametrize("most_wanted", [0, 5, 1000])
def test_count(device, n_draws, most_wanted):
    values, thresholds = draws(n_draws)
    values[4, ::5] = np.nan
    wanted = np.minimum(np.arange(13) ** 3 % 400, most_wanted)
    totals, hits = device.count(device.upload(values), thresholds, wanted)
    reaches = np.abs(values) >= thresholds[:, None]
    np.testing.assert_allclose(totals, np.sum([reaches, values, values**2], axis=2), atol=1e-12)
    expected = [[test, draw] for test in range(13) for draw in np.flatnonzero(reaches[test])[: wanted[test]]]
    assert hits.T.tolist() == expected


@every_width
def test_count_maxima_goes_on_from_earlier_tests(device, n_draws):
    values, thresholds = draws(n_draws)
    largest = device.upload(np.zeros(n_draws))
    counts = [
        device.count_maxima(device.upload(values[part]), thresholds[part], largest)
        for part in (slice(6), slice(6, None))
    ]
    maxima = np.maximum.accumulate(np.abs(values))
    np.testing.assert_array_equal(np.concatenate(counts), np.sum(maxima >= thresholds[:, None], axis=1))
    np.testing.assert_array_equal(device.download(largest), maxima[-1])


def test_what_is_near_the_threshold_or_not_finite_is_doubtful(device):
    values = np.array([[0.5, -0.99, 1.01, 3, np.nan], [np.inf, 1, 2, -2.05, 0]])
    places = device.doubtful(device.upload(values), np.array([1.0, 2.0]), np.array([0.02, 0.1]))
    assert places.tolist() == [1, 2, 4, 5, 7, 8]


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_variance_lost_to_cancellation_gives_no_t_in_float32(device):
    slopes, squares = (device.upload(np.array(each, np.float32)) for each in ([[3, 3]], [[13, 9.1]]))
    t = device.download(device.studentize(slopes, squares, slopes, (1.0, 1e-9, 0.02)))
    assert t.dtype == np.float64
    assert t.tolist() == [[1.5, np.inf]]
