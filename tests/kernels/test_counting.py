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
