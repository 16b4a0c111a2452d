"""One fit of each estimator, on one core."""

import pytest

from benchmarks import peers
from benchmarks.cases import ESTIMATORS
from gpuperm import OPLSDA, OPLSR, OSC
from tests import oracle

TEXTBOOK = {
    OPLSDA: lambda X, Y: peers.opls(X, Y, 2),
    OPLSR: lambda X, Y: oracle.oplsr(X, Y, 2, 1),
    OSC: lambda X, Y: oracle.dosc(X, Y, 1),
}


@pytest.mark.parametrize("case", ESTIMATORS, ids=lambda case: case.label)
def test_fit(record, one_core, data, case):
    time = record.time(lambda: case.fit(data))
    model, y = case.model, getattr(data, case.response)
    if isinstance(model, OPLSR | OSC):
        flops = data.X.size * data.rank
    else:
        n_components = model.n_components_ + model.n_orthogonal_
        flops = 2 * data.X.size * (model.y_loadings_.shape[0] + 2 * n_components)
    if type(model) in TEXTBOOK:
        record.row(
            "estimators", case.label, data, time, peers.textbook_fit(TEXTBOOK[type(model)], data.X, y), flops
        )
        return
    # With one response, O-PLS predicts as PLS does.
    ikpls, scikit_learn = (fit(data.X, y, n_components) for fit in (peers.ikpls_fit, peers.scikit_learn_fit))
    best = min(ikpls, scikit_learn, key=lambda peer: peer[1])
    record.row("estimators", case.label, data, time, best, flops, second_gain=scikit_learn[1] / time)
