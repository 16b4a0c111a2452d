import io
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from gpuperm import OPLS, OPLSDA, OPLSR, PLS, PLSDA, Preparation, fit_predictor, load, model_test, prepare
from gpuperm.prediction import packing
from tests.simulated_studies import nir

QUICKLY = {"n_permutations": 39, "n_repeats": 1, "random_state": 0}
CORN = nir(n_samples=440)
X, Y, NEW, NEW_Y = CORN.iloc[:40, 2:], CORN.iloc[:40, :2], CORN.iloc[40:, 2:], CORN.iloc[40:, :2]
pytestmark = pytest.mark.filterwarnings("ignore:.* outliers? of ")


def fitted(model, y=Y["protein"], steps=None, design=None, X=X, **options):
    prepared = prepare(X, **({"snv": True} if steps is None else steps))
    verdict = model_test(prepared.X, y, model, **QUICKLY, **design or {}, **options)
    return fit_predictor(prepared, y, verdict, groups=(design or {}).get("groups"))


@pytest.fixture(scope="module")
def predictor():
    return fitted(PLS(6))


@pytest.mark.parametrize(
    ("model", "y", "steps"),
    [
        (PLS(4, scale="center"), Y["protein"], {"msc": True, "derivative": 1}),
        (OPLS(3), Y["protein"], {"normalize": "pqn", "log": True}),
        (OPLSR(2, scale="pareto"), Y["oil"], {}),
        (PLS(4), Y, {"snv": True}),
        (OPLSDA(2), (Y["oil"] > 8).map({True: "rich", False: "lean"}), {"snv": True}),
        (PLSDA(4), pd.qcut(Y["oil"], 3, ["a", "b", "c"]).astype(str), {"normalize": "sum"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_stored_predictor_equals_the_pipeline(tmp_path, model, y, steps):
    training, new = X.copy(), NEW.iloc[:30].copy()
    training.iloc[0, 5] = new.iloc[1, 5] = new.iloc[2, 9] = np.nan
    training["1100"] = 1.0
    fitted(model, y, steps, X=training, boundary="half").save(tmp_path / "model.npz")
    stored = load(tmp_path / "model.npz", "predictor")
    pipeline = make_pipeline(Preparation(**steps), clone(model)).fit(training, y)
    compare = assert_array_equal if stored.classes else assert_allclose
    compare(stored.predict(new), pipeline.predict(new))
    table, prepared = stored.to_frame(new), pipeline[0].transform(new)
    assert_allclose(table["t2"], pipeline[1].hotelling_t2(prepared), rtol=1e-6)
    assert_allclose(table["dmodx"], pipeline[1].distance_to_model(prepared), rtol=1e-6)
    assert list(table)[:2] == ["prediction", "outlier"]


def test_a_sample_is_predicted_alike_alone_and_in_any_form(predictor):
    expected = predictor.predict(NEW)[:1]
    one = NEW.iloc[:1]
    renamed = one.rename(columns=lambda name: f"X{float(name) + 0.01}").assign(oil=3.0)
    for form in (one, one.iloc[0], one.to_numpy()[0], one.iloc[:, ::-1].assign(note="a"), renamed):
        assert_allclose(predictor.predict(form), expected, rtol=1e-12)


def test_intervals_cover_and_ordinary_samples_are_seldom_flagged(predictor):
    table = predictor.to_frame(NEW)
    assert 0.88 < NEW_Y["protein"].between(table["low"], table["high"]).mean() < 0.995
    assert table["outlier"].mean() < 0.04


def test_wide_noise_does_not_make_every_new_sample_an_outlier():
    values = np.random.default_rng(0).normal(size=(230, 400))
    predictor = fitted(PLS(5), values[:30, 0], {}, X=values[:30])
    assert predictor.to_frame(values[30:])["outlier"].mean() < 0.04
    assert "no better than chance" in repr(predictor)


def test_a_contaminated_sample_is_flagged(predictor):
    new = NEW.iloc[:3].copy()
    new.iloc[1, 50:56] += 0.05
    with pytest.warns(UserWarning, match="1 outlier of 3: 'corn42'"):
        predictor.predict(new)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (NEW.drop(columns=["1104", "1200"]), "lack 2 of the model's 120 features: '1104', '1200'"),
        (NEW.rename(columns=lambda name: str(int(name) + 1)), r"shifted by \+1: it runs from 1101"),
        (NEW.rename(columns=lambda name: str(int(name) + 2)), r"'1100'. Their axis is shifted by \+2"),
        (NEW.add_prefix("band "), "They have 'band 1100'"),
        (NEW.to_numpy()[:, 1:], "120 features"),
        (pd.concat([NEW, NEW["1100"]], axis=1), "more than one feature named '1100'"),
        (prepare(NEW, snv=True).X, "prepared already"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_unfit_samples_are_refused_by_name(predictor, new, message):
    with pytest.raises(ValueError, match=message):
        predictor.predict(new)


@pytest.mark.parametrize("steps", [{"snv": True}, {"msc": True}, {"derivative": 1}, {"log": True}], ids=str)
def test_an_estimator_of_prepared_spectra_warns_of_raw_ones(steps):
    prepared = prepare(X, **steps)
    model = PLS(4).fit(prepared.X, Y["protein"])
    with pytest.warns(UserWarning, match="Prepare them with"):
        model.predict(NEW)
    with warnings.catch_warnings(action="error"):
        model.predict(prepared.preparation.apply(NEW).X)
        model.predict(prepared.X.iloc[:1])


def test_samples_in_other_units_are_all_outliers():
    with pytest.warns(UserWarning, match="400 outliers of 400.*same units"):
        fitted(PLS(6), steps={}).predict(100 * NEW)


@pytest.mark.parametrize("steps", [{"snv": True}, {"msc": True}, {"derivative": 1}, {"log": True}], ids=str)
def test_raw_arrays_are_noticed_too(steps):
    model = PLS(4).fit(Preparation(**steps).fit_transform(100 * X), Y["protein"])
    with pytest.warns(UserWarning, match="mean nothing"):
        model.predict(100 * NEW.to_numpy())


@pytest.mark.parametrize(
    "design",
    [
        {"covariates": Y["oil"]},
        {"blocks": pd.Series(np.arange(40) % 2, X.index, name="plate")},
        {"groups": pd.Series(np.arange(40) // 2, X.index, name="subject")},
    ],
    ids=lambda design: next(iter(design)),
)
def test_after_an_adjusted_test_the_features_alone_predict(predictor, design):
    adjusted = fitted(PLS(6), design=design)
    assert_allclose(adjusted.predict(NEW), predictor.predict(NEW))
    assert_allclose(adjusted.errors, predictor.errors, rtol=0.2)
    assert "uses the features alone" in repr(adjusted)


def test_the_boundary_does_not_favour_the_larger_class():
    rng, y, found = np.random.default_rng(0), np.tile(["common"] * 9 + ["rare"], 60), []
    for values in rng.normal(size=(6, 600, 10)) + 0.5 * (y == "rare")[:, None]:
        predicted = fitted(PLSDA(1), y[:100], {}, X=values[:100]).predict(values[100:])
        found.append([np.mean(predicted[y[100:] == name] == name) for name in ("common", "rare")])
    assert np.mean(found, axis=0).min() > 0.55  # a boundary at 0.5 finds about a tenth of the rare class


def rewritten(content, **changes):
    with np.load(io.BytesIO(content)) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].item()) | changes.pop("header", {})
    arrays |= {"header": np.array(json.dumps(header).encode()), **changes}
    np.savez(buffer := io.BytesIO(), **{name: array for name, array in arrays.items() if array is not None})
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:-100], "damaged"),
        (lambda content: b"", "damaged"),
        (lambda content: content[:9000] + bytes([content[9000] ^ 1]) + content[9001:], "damaged"),
        (lambda content: rewritten(content, **{"model/means": np.zeros(3)}), "damaged"),
        (lambda content: rewritten(content, **{"model/means": np.array([{}])}), "damaged"),
        (lambda content: rewritten(content, **{"predictor/errors": None}), "damaged"),
        (lambda content: rewritten(content, header={"format_version": 2}), "version 2.*Upgrade gpuperm"),
    ],
)
def test_damaged_and_newer_files_are_refused(tmp_path, predictor, spoil, message):
    (tmp_path / packing.FILE).write_bytes(spoil(packing.pack(predictor)))
    with pytest.raises(ValueError, match=message):
        load(tmp_path, "predictor")


def test_saving_replaces_no_file(tmp_path, predictor):
    (file := tmp_path / "model.npz").write_text("mine")
    with pytest.raises(ValueError, match="Name a new file"):
        predictor.save(file)
    assert file.read_text() == "mine"
