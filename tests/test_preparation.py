import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuperm.data.history import History
from gpuperm.data.preparation import Preparation, prepare


@pytest.fixture
def X():
    return np.random.default_rng(0).lognormal(3, 1, (8, 30))


def test_by_default_nothing_changes_and_gaps_stay(X):
    X[0, 0] = np.nan
    prepared = prepare(X)
    assert_array_equal(prepared.X, X)
    assert prepared.steps == ()
    assert prepared.n_missing[0] == 1


def test_the_input_is_left_alone(X):
    frame = pd.DataFrame(X.copy())
    prepare(frame, normalize="pqn", log=True, snv=True, derivative=1)
    assert_array_equal(frame, X)


def test_total_sum(X):
    assert_allclose(prepare(X, normalize="sum").X, X / X.sum(axis=1, keepdims=True))


def test_pqn_undoes_dilution_despite_a_huge_peak_and_gaps(X):
    diluted = np.outer(np.arange(1, 9), X[0])
    diluted[3, 0] *= 1000
    diluted[5, 1] = np.nan
    normalised = prepare(diluted, normalize="pqn").X.to_numpy()[:, 2:]
    assert_allclose(normalised, np.tile(normalised[0], (8, 1)))


def test_gaps_and_zeros_become_half_the_minimum_before_the_log():
    prepared = prepare([[4, 0], [np.nan, 8], [16, 32], [8, np.nan]], log=True)
    assert_array_equal(prepared.X, [[2, 2], [1, 3], [4, 5], [3, 2]])
    assert list(prepared.n_missing) == [1, 1]
    assert [step.split(" were")[0] for step in prepared.steps] == [
        "Zeros (1)",
        "Missing values (2)",
        "Values",
    ]


def test_a_zero_stays_low_when_gaps_take_the_median():
    assert list(prepare([[0], [np.nan], [2], [4], [8]], log=True, missing="median").X["x0"]) == [
        0,
        2,
        1,
        2,
        3,
    ]


def test_impute_on_request():
    assert list(prepare([[4], [np.nan], [16], [8]], impute=True).X["x0"]) == [4, 2, 16, 8]


def test_snv_removes_offset_and_gain(X):
    prepared = prepare(X, snv=True).X
    assert_allclose(prepare(X * np.arange(1, 9)[:, None] + 5, snv=True).X, prepared)
    assert_allclose(prepared.std(axis=1), 1)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_derivatives_are_per_unit_of_the_axis_and_stop_at_a_gap(derivative, order):
    axis = np.r_[900:960:2, 1200:1260:2][::order]
    curves = [np.polynomial.Polynomial([1, a, a / 100]) for a in (1, 2, 4)]
    spectra = pd.DataFrame([curve(axis) for curve in curves], columns=axis)
    expected = [curve.deriv(derivative)(axis) for curve in curves]
    assert_allclose(prepare(spectra, derivative=derivative).X, expected, rtol=1e-7)


@pytest.mark.parametrize("options", [{"normalize": "pqn"}, {"log": True}, {"snv": True}, {"derivative": 1}])
def test_unusable_features_are_marked_and_stay_unusable(X, options):
    X[:, 0], X[:, 1], X[2:, 28], X[:, 29] = 5, 0, np.nan, np.nan
    prepared = prepare(X, **options)
    assert list(prepared.status[[0, 1, 2, 28, 29]]) == ["constant"] * 2 + ["usable"] + ["too_few_values"] * 2
    assert_array_equal(prepared.X.loc[:, ~prepared.usable], X[:, [0, 1, 28, 29]])
    assert np.isfinite(prepared.X.loc[:, prepared.usable]).all(axis=None)
    assert "constant (2)" in repr(prepared)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([[1, 2], [3, -4], [5, 6]], {"log": True}, "x1 in sample 1 is negative"),
        ([[1, 2], [3, np.inf], [5, 6]], {}, "x1 in sample 1 is infinite"),
        ([[1, 2], [3, np.nan], [5, 6]], {"missing": "error"}, "missing values"),
        ([[1, 2], [0, 0], [5, 6]], {"normalize": "sum"}, "sample 1 do not have a positive total"),
        ([[1, 2], [3, 3], [5, 6]], {"snv": True}, "Sample 1 is flat"),
        ([[1, 2], [3, 4], [5, 6]], {"derivative": 1}, "fewer than the window"),
        ([[1, 2], [3, 4], [5, 6]], {"derivative": 1, "window": 4}, "odd window"),
        ([[1, 2], [3, 4], [5, 6]], {"normalize": "median"}, "normalize must be one of"),
        ([[1, 2], [1, 2], [1, 2]], {"snv": True}, "No feature varies"),
        ([["a", 2]], {}, "x0 of X is not numeric"),
        ([1, 2, 3], {}, "samples x features"),
    ],
)
def test_bad_input_names_the_cause(values, options, message):
    with pytest.raises(ValueError, match=message):
        prepare(values, **options)


STEPS = [
    {},
    {"normalize": "sum"},
    {"normalize": "pqn", "log": True},
    {"log": True, "missing": "median"},
    {"snv": True, "derivative": 1},
    {"msc": True, "derivative": 2},
    {"impute": True},
]


@pytest.fixture
def spectra():
    rng, axis = np.random.default_rng(1), np.arange(1100, 1180, 2)
    shapes = np.sin(axis / 9) + 2 + 0.1 * rng.random((12, 40))
    return pd.DataFrame(shapes * rng.uniform(1, 2, (12, 1)) + rng.random((12, 1)), columns=axis.astype(str))


@parametrize_with_checks([Preparation(), Preparation(impute=True)])
def test_it_is_a_scikit_learn_transformer(estimator, check):
    check(estimator)


@pytest.mark.parametrize("steps", STEPS, ids=str)
def test_each_sample_is_prepared_as_it_was_among_the_training_samples(spectra, steps):
    spectra.iloc[0, 3], spectra.iloc[1, 5] = np.nan, 0
    preparation, together = Preparation(**steps).fit(spectra), prepare(spectra, **steps).X
    alone = np.vstack([preparation.transform(spectra.iloc[[i]]) for i in range(len(spectra))])
    assert_allclose(alone, together, rtol=1e-12, atol=1e-14)
    assert_allclose(preparation.apply(spectra.iloc[:1]).X, together.iloc[:1], rtol=1e-12, atol=1e-14)


def test_new_samples_take_their_fills_and_their_reference_from_the_training_samples():
    training = np.array([[4.0, 8, 2], [8, 16, 4], [16, 32, 8]])
    assert_array_equal(Preparation(log=True).fit(training).transform([[np.nan, 0, 1]]), [[1, 2, 0]])
    assert_allclose(Preparation(normalize="pqn").fit(training).transform([[80, 160, 4000]]), [[8, 16, 400]])


def test_msc_agrees_with_chemotools_on_training_and_new_spectra(spectra):
    from chemotools.scatter import MultiplicativeScatterCorrection

    training, new = spectra.to_numpy()[:8], spectra.to_numpy()[8:]
    theirs = MultiplicativeScatterCorrection().fit(training)
    assert_allclose(prepare(training, msc=True).X, theirs.transform(training), rtol=1e-10)
    assert_allclose(Preparation(msc=True).fit(training).transform(new), theirs.transform(new), rtol=1e-10)


def test_a_feature_with_too_few_training_values_cannot_reach_a_model(spectra):
    spectra.iloc[2:, 0] = np.nan
    assert not Preparation(log=True).fit(spectra).transform(spectra.fillna(1e9))[:, 0].any()


def test_bad_new_samples_name_the_cause(spectra):
    fitted = Preparation(msc=True, missing="error").fit(spectra)
    for new, message in (
        (-spectra, "Sample 0 does not rise and fall"),
        (spectra.iloc[:, 1:], "1100"),
        (spectra.mask(spectra > 3), "missing values"),
    ):
        with pytest.raises(ValueError, match=message):
            fitted.transform(new)
    with pytest.raises(ValueError, match="only one"):
        prepare(spectra, snv=True, msc=True)


def test_the_history_knows_what_was_undetected_in_any_order(spectra):
    spectra.iloc[0, 3], spectra.iloc[1, 5] = np.nan, 0
    part = prepare(spectra, log=True).X.iloc[::-1, ::-1]
    undetected = History.of(part, part.to_numpy()).undetected
    assert_array_equal(undetected[::-1, ::-1], ~(spectra > 0))
