"""What the feature test finds in real data, and what it says about its own limits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gpuperm import OPLSR, PLS, PUBLISHED
from gpuperm.data.permutations import Stream
from tests.analysis import textbook
from tests.analysis.support import drawn, example, feature_test, model_test, null_coefficients
from tests.public_data import load


def test_corn_moisture(shared):
    X, known = load(shared, "corn_m5")
    result = feature_test(X, known["moisture"])
    assert result.associated.all()
    assert 12 <= result.selected.sum() <= 60
    assert {1908, 2108} <= set(result.features[result.selected].astype(float))


@pytest.mark.parametrize("statistic", ["beta_a", "beta_b"])
def test_published_procedure_finds_the_temperature_band(shared, statistic):
    X, known = load(shared, "nir_temperature")
    model, options = OPLSR(3, tol=1e-3, scale="center"), {**PUBLISHED, "statistic": statistic}
    result = feature_test(X, known["temperature"], model, filter_alpha=0.1, **options)
    found = result.features[result.selected].astype(float)
    assert np.isin(np.arange(960, 971), found).all()
    assert not np.isin([950, 980], found).any()


def test_a_small_table_with_many_undetected_peaks(shared):
    peaks = pd.read_csv(shared / "data/lcms_dom_features.csv").filter(like=" Peak area")
    sheet = pd.read_csv(shared / "data/lcms_dom_metadata.txt", sep="\t", index_col="filename")
    sheet = sheet[sheet.filter(like="Sample_Type").iloc[:, 0] == "Sample"]
    X = np.log(peaks[sheet.index + " Peak area"].replace(0, np.nan).to_numpy().T)
    X = X[:, (np.isnan(X).sum(axis=0) >= 8) | (np.arange(X.shape[1]) < 50)]
    result = feature_test(X, sheet.filter(like="Time-Point").to_numpy(float), filter_alpha=0.2)
    tested = result.to_frame().query("status == 'tested'")
    is_enumerated = tested["n_missing"] >= 8
    assert tested.loc[is_enumerated, "n_permutations"].nunique() > 1
    assert not is_enumerated.all()
    assert np.isfinite(tested[["z", "p_value", "null_low", "null_high"]]).all(axis=None)


def test_near_duplicates_in_srbct_are_named_and_refitted_exactly(shared):
    X, known = load(shared, "srbct")
    X, y, model = np.log(X), known["class"].to_numpy(str), OPLSR(3)
    result = feature_test(X, y, n_permutations=19, filter_alpha=0.001)
    assert "Samples '10', '18', '19', '73' are near-duplicates" in result.notes[0]
    assert result.settings["statistic"] == "beta_b"
    orders = drawn(Stream.COLUMN, 2, len(X))
    expected = textbook.column_null(
        *textbook.prepared(X.to_numpy(), y, model), model, orders, "studentized", True, [0]
    )
    actual = null_coefficients(X, y, model, features=[0], permutations=orders, statistic="studentized")
    assert_allclose(actual, expected, rtol=1e-8)


@pytest.mark.parametrize("name", ["nir_temperature", "corn_m5", "gasoline", "colon", "leukemia"])
def test_other_real_tables_have_no_near_duplicates(shared, name):
    X = load(shared, name)[0]
    assert not any(
        "duplicates" in note for note in feature_test(X, np.arange(len(X)), n_permutations=1).notes
    )


@pytest.mark.parametrize(
    ("distance", "options", "is_noted"),
    [
        (1e-6, {}, True),
        (0.1, {}, True),
        (1, {}, False),
        (0.1, {"statistic": "beta_b"}, True),
        (0.1, {"groups": np.maximum(np.arange(20), 1)}, False),
        (1, {"blocks": np.minimum(np.arange(20), 3)}, False),
    ],
)
def test_note_on_duplicates(distance, options, is_noted):
    X, y = example((20, 100), "two classes")
    X[1] = X[0] + distance * (X[1] - X[0])
    notes = feature_test(X, y, n_permutations=9, **options).notes
    assert any(note.startswith("Samples '0', '1' are near-duplicates") for note in notes) == is_noted


@pytest.mark.parametrize("model", [None, OPLSR(ridge=0), PLS()], ids=str)
def test_auto_avoids_a_studentized_statistic_on_near_duplicates(model):
    X, y = example((20, 100), "two classes")
    assert feature_test(X, y, model, n_permutations=9).settings["statistic"] != "beta_b"
    X[1] = X[0] + 1e-3 * X[1]
    assert feature_test(X, y, model, n_permutations=9).settings["statistic"] == "beta_b"


@pytest.mark.parametrize(
    ("n_samples", "options", "words"),
    [
        (
            6,
            {},
            "only 20 arrangements of y, so the smallest attainable p-value is 0.1, and no feature can pass",
        ),
        (10, {}, "is 0.0079, and at least 5 features would have to reach it together"),
        (10, {"correction": "holm"}, "no feature can be selected"),
        (
            30,
            {"n_permutations": 99},
            "only 99 permutations, so the smallest attainable p-value is 0.01, and at least 6",
        ),
    ],
)
def test_an_unreachable_level_is_explained(n_samples, options, words):
    X, y = example((n_samples, 30), "two classes")
    (note,) = feature_test(X, y, statistic="beta_b", measured_as="log2", **options).notes
    assert words in note


@pytest.mark.parametrize(
    ("labels", "n_permutations", "smallest"),
    [("aaabbb", 99, "0.1,"), ("aabbcc", 99, "0.067,"), ("aabbbb", 99, "0.067,"), ("aaaaabbbbb", 9, "0.1,")],
)
def test_a_model_that_cannot_pass_is_explained(labels, n_permutations, smallest):
    X = example((len(labels), 10))[0]
    (note,) = model_test(X, list(labels), PLS(2), n_permutations=n_permutations).notes
    assert f"smallest attainable p-value is {smallest} and no model can pass" in note


def test_ample_designs_have_no_notes():
    X, y = example((20, 30))
    assert feature_test(X, y).notes == model_test(X, y, n_permutations=19).notes == ()
