"""Covariates and interactions, from the file to the summary, and the pointers to an undeclared design."""

import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuperm
from benchmarks import confounding
from benchmarks.studies.runner import Size
from gpuperm.cli import main
from gpuperm.tables.undeclared import undeclared_design
from tests.analysis.support import feature_test, model_test


def study():
    """Cases are older. M0 to M2 differ in cases, M3 to M7 follow age, and M8 rises in the cases alone."""
    rng, subject = np.random.default_rng(0), np.arange(80) // 2
    is_case, is_later = subject % 2, np.arange(80) % 2
    age = (50 + 12 * is_case + rng.normal(0, 8, 40)[subject]).round()
    X = rng.normal(size=(80, 12))
    X[:, :3] += 2.5 * is_case[:, None]
    X[:, 3:8] += (age[:, None] - 50) / 4
    X[:, 8] += 5 * (is_case - 0.5) * (is_later - 0.5)
    known = {
        "sample": [f"S{i}" for i in range(80)],
        "subject": [f"P{i}" for i in subject],
        "group": np.where(is_case, "patient", "control"),
        "visit": np.where(is_later, "V2", "V1"),
        "age": age,
        "sex": np.where(subject % 4 < 2, "F", "M"),
        "batch": 1 + subject // 4 % 3,
    }
    return pd.DataFrame(known).join(pd.DataFrame(X.round(4)).add_prefix("M"))


def as_text(frame):
    return frame.to_csv(index=False)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    study().to_csv("study.csv", index=False)

    def command(words, status=0):
        code, printed = main(shlex.split(words)), capsys.readouterr()
        assert code == status, printed.err
        return " ".join((printed.err if status else printed.out).split())

    return command


@pytest.mark.parametrize("names", ["age,sex,batch", ["age", "sex", "batch"]])
def test_numbers_and_labels_are_read_and_are_not_features(read, names):
    table = read(as_text(study()), "group", covariates=names)
    assert list(table.covariates.dtypes.astype(str)) == ["float64", "category", "category"]
    assert_array_equal(table.covariates["age"], study()["age"])
    assert list(table.X) == [f"M{i}" for i in range(12)]


def test_covariates_of_a_sheet_are_joined_by_name(read):
    frame = study()
    sheet = frame[["sample", "group", "age"]].sample(frac=1, random_state=0)
    table = read(as_text(frame.filter(regex="sample|M")), "group", sheet=as_text(sheet), covariates="age")
    assert_array_equal(table.covariates["age"], frame["age"])


def test_an_interaction_is_the_product_of_centred_codes(read):
    frame, table = study(), read(as_text(study()), "group:visit", covariates="age")
    assert_allclose(table.y, ((frame.group == "patient") - 0.5) * ((frame.visit == "V2") - 0.5))
    assert list(table.covariates) == ["group", "visit", "age"]


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("", {"covariates": "age"}, "covariate 'age' is missing for S3.*--ignore 'S3'"),
        ("-99", {"covariates": "age", "missing_value": -99}, "covariate 'age' is missing for S3"),
        ("old", {"covariates": "age"}, "'old' is not a number, though most of the covariate 'age' is"),
        ("50", {"covariates": "agee"}, "agee"),
        ("50", {"response": "group:batch"}, "two levels of 'batch'.*--keep 'batch=1,2'"),
        ("50", {"response": ["group:visit", "age"]}, "cannot be one of several responses"),
    ],
)
def test_what_cannot_be_read_is_named(read, cell, options, message):
    frame = study().astype({"age": str})
    frame.loc[3, "age"] = cell
    with pytest.raises(ValueError, match=message):
        read(as_text(frame), **{"response": "group"} | options)


@pytest.mark.parametrize("test", [feature_test, model_test])
@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (lambda frame: frame.age.mask(frame.index == 3), "covariate 'age' is missing for samples '3'"),
        (lambda frame: frame[["age"]].assign(site="A"), "covariate 'site' is constant"),
        (lambda frame: frame.age.mask(frame.index == 3, np.inf), "covariate 'age' has infinite"),
        (lambda frame: frame[["age", "sample"]], "'sample' is text with 80 different labels"),
        (lambda frame: frame[["age"]].assign(arm=frame.group), "'group' is determined by 'arm'"),
        (
            lambda frame: frame[["age"]].assign(score=frame.age + (frame.group == "control")),
            "determined by 'age' and 'score'",
        ),
        (lambda frame: np.random.default_rng(0).normal(size=(80, 77)), "leave 2 degrees of freedom"),
        (lambda frame: frame.age[:70], "covariates is joined to X by index, and has no row for"),
        (lambda frame: np.arange(70), "X has 80 samples, but covariates has 70"),
    ],
)
def test_what_cannot_be_adjusted_for_is_named(test, covariates, message):
    frame = study()
    with pytest.raises(ValueError, match=message):
        test(frame.filter(like="M"), frame.group, covariates=covariates(frame))


def test_the_command_adjusts_as_python_does(command):
    design = "--groups subject --blocks batch --covariates age,sex"
    printed = command(f"features study.csv --response group {design} --seed 0 --n-repeats 1 --out run")
    table = gpuperm.read_table("study.csv", "group", groups="subject", blocks="batch", covariates="age,sex")
    given = {name: getattr(table, name) for name in ("X", "y", "groups", "blocks", "covariates")}
    features, model = gpuperm.load("run", "features"), gpuperm.load("run", "model")
    assert_array_equal(features.p_value, feature_test(**given).p_value)
    assert list(features.features[features.associated]) == ["M0", "M1", "M2"]
    assert model.q2 == pytest.approx(model_test(**given, n_repeats=1, n_permutations=1).q2)
    assert f"{model.q2_covariates:.3f}" in printed
    assert "also goes with" not in printed
    with open("run/report.html", encoding="utf-8") as page:
        assert "adjusted for age, sex and batch" in " ".join(page.read().split())


def test_the_command_tests_an_interaction(command):
    command("features study.csv --response group:visit --groups subject --seed 0 --n-repeats 1 --out run")
    features = gpuperm.load("run", "features")
    assert list(features.features[features.associated]) == ["M8"]
    assert features.effect[8] > 0


def test_the_command_points_at_an_undeclared_design(command):
    printed = command("model study.csv --response group --n-permutations 19 --n-repeats 1")
    assert "--groups 'subject'" in printed
    assert "add --covariates 'age';" in printed
    assert "'sex' (" not in printed
    printed = command("model study.csv --response visit --blocks age --n-permutations 19 --n-repeats 1")
    assert "--covariates age" in printed


def test_a_batch_and_an_injection_order_that_follow_the_response_are_named(read):
    frame = study().drop(columns=["subject", "age"]).sort_values("group")
    frame = frame.assign(batch=1 + np.arange(80) // 30, order=np.arange(80))
    sheet = frame.drop(columns=frame.filter(like="M"))
    (note,) = undeclared_design(read(as_text(frame.filter(regex="sample|M")), "group", sheet=as_text(sheet)))
    assert "add --blocks 'batch' --covariates 'order';" in note


def test_the_selector_passes_covariates_on():
    frame = study()
    selector = gpuperm.PermutationSelector(keep="associated", alpha=0.01, random_state=0, n_jobs=1)
    X = frame.filter(like="M")
    assert selector.fit(X, frame.group).support_[3:8].all()
    assert list(selector.fit(X, frame.group, covariates=frame.age).get_feature_names_out()) == [
        "M0",
        "M1",
        "M2",
    ]


def test_the_clinical_study_finds_what_least_squares_finds(shared):
    if not (shared / "cases" / "clinical").is_dir():
        pytest.skip("needs cases/clinical")
    ((_, found),) = confounding.clinical_study(Size(quick=False, times=1))
    assert (found["true found"] >= 0.8 * found["least squares: true"]).all()
    assert (found["least squares: true"] > 15).all()
    assert found["false share"].max() < 0.15  # of one study, which scatters about the rate
