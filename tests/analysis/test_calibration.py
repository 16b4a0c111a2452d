"""The error rates of `benchmarks.calibration`, with enough runs to tell 10% from 5%.

Related designs take turns in a pool of runs. A valid test breaks a pool's bound for one set of seeds in
1,000, and one that errs in 10% of the runs breaks it for nine sets in ten.
"""

from functools import partial
from itertools import cycle

import numpy as np
import pytest
from scipy.stats import binom, norm

from benchmarks import calibration
from tests.public_data import load

LEVEL, RISK = 0.05, 0.001
TOO_HIGH, POWER = 0.10, 0.9
N_RUNS = 540

FEATURE_POOLS = {
    "independent samples": ["40 x 100", "120 x 30", "three classes", "a quarter missing"],
    "blocks and groups": [
        "batch shift, blocks",
        "pairs",
        "groups of 1 to 4",
        "groups of 1 against 4",
        "6 groups of 1 against 24 of 4",
    ],
}
MODEL_POOLS = {
    "folds": ["rows sorted by class", "classes of 20 and 4", "three classes", "supplied stratified folds"],
    "choices that look at y": ["automatic components", "OPLSR, numeric y, 40 x 8"],
    "blocks and groups": [
        "batch shift, blocks",
        "pairs",
        "groups of 3",
        "groups of 1 to 4",
        "groups of 1 against 4",
    ],
}


def most_errors(n_runs, risk=RISK):
    return binom.isf(risk, n_runs, LEVEL)


def pooled(trial, designs, n_runs=N_RUNS):
    """Each run has its own seed, so the runs are independent."""
    turns = cycle(designs)
    return calibration.repeat(lambda rng: trial(next(turns), rng), n_runs)


def assert_holds_its_level(trial, designs):
    """A trial says whether it erred, in one way or several. One badly wrong design must not hide either."""
    errors = pooled(trial, designs).reshape(N_RUNS, -1).any(axis=1)
    assert errors.sum() <= most_errors(N_RUNS)
    for turn in range(len(designs)):
        own = errors[turn :: len(designs)]
        assert own.sum() <= most_errors(len(own), RISK / len(designs)), f"design {turn} of the pool"


def test_the_runs_can_tell_a_rate_of_ten_percent():
    assert binom.sf(most_errors(N_RUNS), N_RUNS, TOO_HIGH) >= POWER


def test_every_design_is_in_a_pool():
    assert set().union(*FEATURE_POOLS.values()) == set(calibration.FEATURE_DESIGNS)
    assert set().union(*MODEL_POOLS.values()) == set(calibration.MODEL_DESIGNS)


def test_a_random_response_on_spectra(shared):
    spectra = [
        load(shared, name)[0].to_numpy()[:, ::5] for name in ("nir_temperature", "corn_m5", "gasoline")
    ]
    assert_holds_its_level(calibration.found_for_random_response, spectra)


@pytest.mark.parametrize("pool", FEATURE_POOLS)
def test_the_feature_test_on_noise(pool):
    assert_holds_its_level(calibration.found_in_noise, FEATURE_POOLS[pool])


def test_the_feature_test_on_classes_of_unequal_spread():
    designs = ["10 against 40, SD x 2", "10 against 40, SD x 3"]
    assert_holds_its_level(partial(calibration.found_in_spread, n_features=200), designs)


def test_planted_signal():
    designs = ["40 x 100", "batch shift, blocks", "groups of 1 against 4"]
    false_shares, found = pooled(calibration.planted_errors, designs, 90).T
    error = false_shares.std(ddof=1) / np.sqrt(len(false_shares))
    assert (norm.isf(RISK) + norm.ppf(POWER)) * error <= TOO_HIGH - LEVEL, "too few runs to tell"
    assert false_shares.mean() <= LEVEL + norm.isf(RISK) * error
    assert (found.reshape(-1, len(designs)).mean(axis=0) > 0.5).all()


@pytest.mark.parametrize("pool", MODEL_POOLS)
def test_the_model_test_on_noise(pool):
    assert_holds_its_level(calibration.model_passes, MODEL_POOLS[pool])


def test_an_automatic_count_does_not_flatter_q2():
    automatic, best_of_curve, one_component = calibration.repeat(calibration.q2_of_noise, 40).mean(axis=0)[:3]
    assert automatic < one_component < best_of_curve
