"""A refit of the feature test, on one core."""

import numpy as np
import pytest

from benchmarks import peers
from benchmarks.cases import FEATURE_TESTS
from benchmarks.rates import per_unit
from gpuperm import OPLSR, feature_test


def flops(case, data, result):
    """Of the matrix products and factorisations that one refit cannot do without."""
    (n, p), r, q = data.X.shape, data.rank, len(result.responses)
    if (null := result.settings["null"]) == "feature":
        return 2 * n * r
    if null == "response":
        return 2 * r * q * (n + p * (2 if result.settings["statistic"] == "vip" else 1))
    size = 0.3 * np.count_nonzero(result.status == "tested")
    return 2 * r * size * (n + r) + r**3 / 3


@pytest.mark.parametrize("case", FEATURE_TESTS, ids=lambda case: case.label)
def test_refit(record, one_core, data, case):
    def run(count):
        return case.test(feature_test, data, n_permutations=count, n_jobs=1, backend="cpu")

    setup, time, result = per_unit(run, lambda result: result.n_refits, record.time)
    model, null = case.model or OPLSR(), result.settings["null"]
    refits_filter = isinstance(model, OPLSR) and result.settings["refit_osc"]
    n_components = model.n_components + (model.n_orthogonal if refits_filter else 0)
    if null == "response":
        plain = "ikpls, JAX", peers.jax_fit(data, case.response, n_components, 0)
    else:
        plain = "ikpls", peers.ikpls_refit(data, case.response, n_components)
    peer = ("textbook", peers.textbook_refit(data)) if refits_filter else plain
    more = {"setup": setup, "plain_time": plain[1], "permutes": True}
    record.row("feature", case.label, data, time, peer, flops(case, data, result), **more)
