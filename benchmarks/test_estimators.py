"""One PLS fit, beside scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import PLSRegression

from benchmarks.timing import QUICK, best_time
from gpuperm import PLS

SHAPES = [(24, 60), (110, 512), (183, 109), (127, 7068), (20_000, 100), (1000, 20_000)]


@pytest.mark.parametrize("shape", SHAPES[:2] if QUICK else SHAPES, ids=str)
@pytest.mark.parametrize(
    ("n_components", "n_responses", "container"),
    [(2, 1, np.asarray), (10, 1, np.asarray), (2, 3, np.asarray), (2, 1, pd.DataFrame)],
    ids=["default", "ten components", "three responses", "DataFrame"],
)
def test_pls_fit(report, request, shape, n_components, n_responses, container):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = np.squeeze(X[:, :5] @ rng.normal(size=(5, n_responses)) + rng.normal(size=(len(X), n_responses)))
    X = container(X)
    ours = best_time(lambda: PLS(n_components).fit(X, y), 0.3)
    theirs = best_time(lambda: PLSRegression(n_components).fit(X, y), 0.3)
    report(f"PLS.fit against scikit-learn, {request.node.callspec.id}", theirs / ours, 1)
