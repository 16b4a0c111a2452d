"""What five covariates add to a refit of the feature test, and to a permutation of the model test."""

import numpy as np
import pytest

from benchmarks import inputs
from benchmarks.rates import per_unit
from benchmarks.results import spell
from gpuperm import PLS, feature_test, model_test

TESTS = {
    "Feature test: time of a refit": (feature_test, "n_refits", {"statistic": "beta_b"}),
    "Model test: time of a permutation": (model_test, "n_permutations", {"model": PLS(2), "n_repeats": 1}),
    "Default model test: time of a permutation": (model_test, "n_permutations", {"n_repeats": 1}),
}


@pytest.mark.parametrize("shape", [inputs.MAIN, "183x109"])
@pytest.mark.parametrize("label", TESTS)
def test_five_covariates(record, one_core, label, shape):
    data, (test, units, options) = inputs.simulated(shape), TESTS[label]

    def rate(covariates, **timer):
        def run(count):
            common = {"backend": "cpu", "n_jobs": 1, "random_state": 0}
            return test(data.X, data.y, covariates=covariates, n_permutations=count, **options, **common)

        run(99)
        return per_unit(run, units, **timer).time

    adjusted = rate(np.random.default_rng(0).normal(size=(len(data.X), 5)), timer=record.once)
    title = f"{label} with five covariates over that without, at {spell(shape)}"
    record.figure(title, adjusted / rate(None), at_most=1.3)
