"""Against values from R and Octave."""

import numpy as np
import pytest

from gpuperm import OPLS, OPLSDA, OPLSR, OSC, PLS, PLSDA
from tests import oracle
from tests.estimators.support import assert_close, assert_close_up_to_sign
from tests.public_data import load

DOSC_RESPONSES = {
    "wide": "y1",
    "tall": "y1",
    "nir_temperature": "temperature",
    "gasoline": "octane",
    "corn_m5": "moisture",
    "colon": "class_code",
}
Y3 = {"wide": ["y1", "y2", "y3"], "tall": ["y1", "y2", "y3"], "corn_m5": ["moisture", "oil", "protein"]}
SCALES = {"auto": "unit", "xscale": "unit", "standard": "unit", "center": "center", "pareto": "pareto"}
ROPLS_CASES = [
    *("sacurine.gender.standard", "sacurine.age.standard", "tall.y1.standard", "tall.label.standard"),
    *(f"wide.{y}.{scaling}" for y in ("y1", "label") for scaling in ("standard", "center", "pareto")),
]


def reference(shared, name, prefix):
    with np.load(shared / "reference" / f"{name}.npz") as stored:
        return {key.removeprefix(f"{prefix}."): stored[key] for key in stored if key.startswith(f"{prefix}.")}


@pytest.mark.parametrize("n_orthogonal", [1, 2])
@pytest.mark.parametrize("scaling", ["center", "auto"])
@pytest.mark.parametrize("data", DOSC_RESPONSES)
def test_oplsr_matches_the_authors_dosc(shared, data, scaling, n_orthogonal):
    X, others = load(shared, data)
    y = others[DOSC_RESPONSES[data]]
    expected = reference(shared, "dosc_pls", f"{data}.{scaling}.o{n_orthogonal}")
    y_unit = y.std() if scaling == "auto" else 1
    tolerance = 1e-6 if data == "corn_m5" else 1e-8
    for index in range(3):
        model = OPLSR(index + 1, n_orthogonal, 1e-3, scale=SCALES[scaling]).fit(X, y)
        assert_close(model.beta_a_ / y_unit, expected["beta_a"][:, index], tolerance)
        assert_close(model.beta_b_ / y_unit, expected["beta_b"][:, index], tolerance)
    osc = OSC("dosc", n_orthogonal, tol=1e-3, scale=SCALES[scaling]).fit(X, y)
    assert_close((X.to_numpy() - osc.transform(X)) * osc.x_factor_, expected["T"] @ expected["P"].T)


@pytest.mark.parametrize(("algorithm", "program"), [("simpls", "simpls"), ("nipals", "kernelpls")])
@pytest.mark.parametrize(
    "case", ["wide.center", "wide.xscale", "tall.center", "tall.xscale", "corn_m5.center"]
)
def test_pls_matches_r_with_three_responses(shared, case, algorithm, program):
    data, scaling = case.split(".")
    X, others = load(shared, data)
    expected = reference(shared, "pls_coefficients", f"{case}.{program}")
    for index in range(5):
        model = PLS(index + 1, algorithm, scale=SCALES[scaling], scale_y=False).fit(X, others[Y3[data]])
        assert_close(model.beta_b_.T, expected["coef"][..., index])
        assert_close(model.intercept_, expected["intercept"][:, index])


def assert_matches_ropls(model, expected, tolerance=1e-8):
    assert_close_up_to_sign(model.x_scores_, expected["T"], tolerance)
    assert_close_up_to_sign(model.x_loadings_, expected["P"], tolerance)
    assert_close_up_to_sign(model.x_weights_, expected["W"], tolerance)
    assert_close(model.vip_, expected["vip"], tolerance)
    assert_close([model.r2x_, model.r2y_], [expected["R2X"], expected["R2Y"]], tolerance)


@pytest.mark.parametrize("n_orthogonal", [0, 1, 2])
@pytest.mark.parametrize("case", ROPLS_CASES)
def test_one_response_matches_ropls(shared, case, n_orthogonal):
    data, response, scaling = case.split(".")
    X, others = load(shared, data)
    pls, opls = (PLSDA, OPLSDA) if response in ("gender", "label") else (PLS, OPLS)
    model = opls(n_orthogonal) if n_orthogonal else pls(3)
    model.set_params(scale=SCALES[scaling]).fit(X, others[response])
    expected = reference(shared, "ropls", f"{case}.p1o{n_orthogonal}" if n_orthogonal else f"{case}.p3o0")
    assert_matches_ropls(model, expected)
    if n_orthogonal:
        assert_close_up_to_sign(model.orthogonal_scores_, expected["T_ortho"])
        assert_close_up_to_sign(model.orthogonal_loadings_, expected["P_ortho"])
        assert_close_up_to_sign(model.orthogonal_weights_, expected["W_ortho"])
        assert_close(model.vip("orthogonal"), expected["vip_ortho"])
        assert_close(np.roll(model.r2x_components_, 1), expected["table"][:-1, 0])
        osc = OSC("opls", n_orthogonal, scale=SCALES[scaling]).fit(X, others[response])
        assert_close_up_to_sign(osc.scores_, expected["T_ortho"])


@pytest.mark.parametrize("data", ["wide", "tall"])
def test_three_responses_match_ropls(shared, data):
    X, others = load(shared, data)
    model = PLS(3, "nipals").fit(X, others[Y3[data]])
    expected = reference(shared, "ropls", f"{data}.Y3.standard.p3o0")
    # ropls iterates to each weight vector and stops short of it. The exact one is the comparison for ours.
    exact = oracle.nipals(oracle.scaled(X.to_numpy()), oracle.scaled(others[Y3[data]].to_numpy()), 3)[1]
    assert_close_up_to_sign(model.x_weights_, exact, 1e-12)
    ropls_error = np.abs(np.abs(exact) - np.abs(expected["W"])).max() / np.abs(exact).max()
    assert 1e-9 < ropls_error < 1e-7
    assert_matches_ropls(model, expected, 1e-7)
    assert_close(model.predict(X), expected["fitted"], 1e-7)


@pytest.mark.parametrize("n_components", [1, 2])
@pytest.mark.parametrize("response", ["y1", "label"])
def test_fearn_matches_chemotools(shared, response, n_components):
    X, others = load(shared, "wide")
    expected = reference(shared, "osc", f"chemotools.fearn.{response}.o{n_components}")
    osc = OSC("fearn", n_components, scale="center").fit(X, others[response])
    assert_close(osc.transform(X), expected["X"])
    assert_close_up_to_sign(osc.scores_, expected["T"])
    assert_close_up_to_sign(osc.weights_, expected["W"])
    assert_close_up_to_sign(osc.loadings_, expected["P"])
