"""Short runs of `benchmarks.calibration`. A valid test breaks each bound for one set of seeds in 1,000."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import binom, norm

from benchmarks import calibration
from tests.public_data import load

LEVEL, RISK = 0.05, 0.001


def most_errors(n_runs):
    return binom.isf(RISK, n_runs, LEVEL)


@pytest.mark.parametrize("name", ["nir_temperature", "corn_m5", "gasoline"])
def test_a_random_response_on_spectra(shared, name):
    trial = partial(calibration.found_for_random_response, load(shared, name)[0].to_numpy()[:, ::4])
    assert calibration.repeat(trial, 40)[:, 0].sum() <= most_errors(40)


@pytest.mark.parametrize("design", ["40 x 100", "batch shift, blocks", "groups of 1 against 4"])
def test_planted_signal(design):
    false_shares, found = calibration.repeat(partial(calibration.planted_errors, design), 30).T
    # A share varies no more than a coin with the same mean.
    assert false_shares.mean() <= LEVEL + norm.isf(RISK) * np.sqrt(LEVEL * (1 - LEVEL) / 30)
    assert found.mean() > 0.5


@pytest.mark.parametrize(
    "design",
    [
        "rows sorted by class",
        "classes of 20 and 4",
        "automatic components",
        "supplied stratified folds",
        "groups of 3",
    ],
)
def test_the_model_test_on_noise(design):
    assert calibration.repeat(partial(calibration.model_passes, design), 80).sum() <= most_errors(80)


def test_an_automatic_count_does_not_flatter_q2():
    automatic, best_of_curve, one_component = calibration.repeat(calibration.q2_of_noise, 40).mean(axis=0)[:3]
    assert automatic < one_component < best_of_curve
