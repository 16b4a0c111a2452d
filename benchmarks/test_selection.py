"""One fit of each selector, on one core."""

import numpy as np
import pytest
from sklearn.base import clone

from benchmarks import selection_peers
from benchmarks.cases import SELECTORS
from gpuperm.selection.genetic import Fitness
from gpuperm.selection.training import TuningData

LARGEST = 1e6
"""Beyond this many values, the methods that follow a path take minutes on one side or both."""


@pytest.mark.parametrize("case", [c for c in SELECTORS if c.label != "genetic"], ids=lambda case: case.label)
def test_fit(record, one_core, data, case):
    if data.X.size > LARGEST and case.label.startswith(("lasso", "elastic", "sparse")):
        pytest.skip("takes minutes")
    model = clone(case.model)
    if permutes := case.label == "permutation":
        model.set_params(n_jobs=1, backend="cpu")
    time = (record.time if data.X.size <= LARGEST else record.once)(lambda: model.fit(data.X, data.y))
    peer = selection_peers.PEERS[case.label](data, model)
    record.row("selectors", case.label, data, time, peer, permutes=permutes)


def test_genetic_fitness(record, one_core, data):
    """A search's length varies, so its unit is one subset's cross-validated Q²."""
    masks = np.random.default_rng(0).random((100 if data.X.size <= LARGEST else 10, data.X.shape[1])) < 0.5
    fitness = Fitness(TuningData(data.X, data.y[:, None], None, "unit", "auto"), 7, 0, 10, "cpu", 0)
    time = record.time(lambda: fitness(masks)) / len(masks)
    record.row(
        "selectors", "genetic, one subset", data, time, selection_peers.genetic_fitness(data, masks, 10)
    )
