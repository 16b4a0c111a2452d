"""A refit of the feature test, on one core."""

from unittest.mock import patch

import numpy as np
import pytest

from benchmarks import peers
from benchmarks.cases import FEATURE_TESTS
from benchmarks.rates import per_unit
from benchmarks.results import FIRST_ROW, LARGE
from gpuperm import OPLSR, feature_test
from gpuperm.resampling import screening


def flops(case, data, result):
    """Of the matrix products and factorisations that one refit cannot do without."""
    (n, p), r, q = data.X.shape, data.rank, len(result.responses)
    if (null := result.settings["null"]) == "feature":
        return 2 * n * r
    if null == "response":
        marginal, n_products = 4 * n * p, 2 if result.settings["statistic"] == "vip" else 1
        return q * (marginal + 2 * r * (n + p * n_products))
    size = 0.3 * np.count_nonzero(result.status == "tested")
    return 2 * r * size * (n + r) + r**3 / 3


@pytest.mark.parametrize("case", FEATURE_TESTS, ids=lambda case: case.label)
def test_refit(record, one_core, tiny, data, case):
    def run(count, data=data):
        return case.test(feature_test, data, n_permutations=count, n_jobs=1, backend="cpu")

    warming = tiny if data.X.size > 1e6 else data  # a cut is compiled only for data that needs it
    with patch.object(screening, "LEAST_FLOPS", 0):  # so that float32 is compiled too
        run(199, warming)
    # That row has a narrow target, and a long set-up whose noise must not decide it.
    longer = {"least_seconds": 8} if (case.label, data.name) == (FIRST_ROW, LARGE) else {}
    setup, time, result = per_unit(run, "n_refits", record.once, **longer)
    model, null = case.model or OPLSR(), result.settings["null"]
    refits_filter = isinstance(model, OPLSR) and result.settings["refit_osc"]
    n_components = model.n_components + (model.n_orthogonal if refits_filter else 0)
    if null == "response":
        plain = "ikpls, JAX", peers.jax_fit(data, case.response, n_components, 0)
    else:
        plain = "ikpls", peers.ikpls_refit(data, case.response, n_components)
    peer = ("textbook", peers.textbook_refit(data)) if refits_filter else plain
    is_single = (
        null != "subset" and result.settings["correction"] != "max_t" and not getattr(model, "tol", None)
    )
    more = {
        "dtype": np.float32 if is_single else np.float64,
        "setup": setup,
        "second_gain": plain[1] / time,
        "permutes": True,
    }
    record.row("feature", case.label, data, time, peer, flops(case, data, result), **more)
