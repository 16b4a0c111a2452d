"""The commands of the pages on preparation and prediction, on simulated exports."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import gpuperm
from gpuperm.output import figures
from tests.manual import ROOT, blocks
from tests.simulated_studies import N_BACKGROUND, OUTLIERS, lcms, nir

QUICKLY = " --n-permutations 99 --n-repeats 1"


def manual(page):
    text = "".join(blocks(ROOT / "docs" / f"{page}.md", "console")).replace("\\\n", " ")
    return [line.removeprefix("$ gpuperm ") for line in text.splitlines() if line.startswith("$ gpuperm ")]


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(figures, "to_files", lambda figure: {"svg": b"<svg/>"})


@pytest.fixture
def corn(run):
    table = nir()
    table.iloc[::2].to_csv("calibration.csv")
    table.iloc[1::2].to_csv("validation.csv")
    table.iloc[1::2, 2:].to_csv("new.csv")
    return table


def test_one_command_checks_a_clinical_export_and_another_predicts_a_later_batch(run, undrawn):
    lcms().write("peaks.csv", "runs.csv")
    printed = run(manual("preparation")[0] + QUICKLY + " --model-permutations 99")
    report, checks = Path("study/report.html").read_text("utf-8"), pd.read_csv("study/sample_checks.csv")
    assert sorted(checks["sample"][checks["outlier"]]) == OUTLIERS
    assert all(name in report.split('id="samples"')[1] for name in OUTLIERS)
    status = pd.read_csv("study/features.csv")["status"]
    assert np.flatnonzero(status == "in_blanks").tolist() == list(range(200 - N_BACKGROUND, 200))
    rsd = pd.read_csv("study/feature_checks.csv")[["qc_rsd_before", "qc_rsd"]].median()
    assert rsd["qc_rsd"] < rsd["qc_rsd_before"] / 2
    assert f"to {rsd['qc_rsd']:.1f}%" in report.split('id="methods"')[1]

    option = printed.split("out with ")[1].split("\n")[0].rstrip(".")
    assert "Read 70 samples" in run(f"inspect peaks.csv --samples runs.csv {option}")

    later = lcms(seed=1, n_subjects=12, n_batches=1, prefix="N")
    later.write("later.csv", "later-runs.csv")
    assert "by their own 7 QCs" in run("predict study later.csv --samples later-runs.csv --out later-out.csv")
    predicted = pd.read_csv("later-out.csv", index_col="sample")
    assert (predicted["prediction"] == later.sheet["group"][predicted.index]).mean() > 0.9
    assert predicted["outlier"].sum() <= 2
    assert "but these were not" in run("predict study later.csv --ignore N_wash1.mzML")
    pd.read_csv("later.csv").assign(**{"row ID": range(200, 0, -1)}).to_csv("renumbered.csv", index=False)
    assert "has shifted" in run("predict study renumbered.csv", status=2)


def test_two_commands_calibrate_and_predict_as_the_pipeline_does(run, corn):
    calibrate, predict = manual("prediction")[:2]
    printed = run(calibrate + QUICKLY)
    run(predict)
    verdict, training, new = gpuperm.load("corn"), corn.iloc[::2], corn.iloc[1::2]
    pipeline = make_pipeline(
        gpuperm.Preparation(msc=True, derivative=1),
        PLSRegression(verdict.n_components + verdict.n_orthogonal),
    )
    expected = pipeline.fit(training.iloc[:, 2:], training["protein"]).predict(new.iloc[:, 2:])
    table = pd.read_csv("predicted.csv")
    assert list(table)[:3] == ["sample", "prediction", "outlier"]
    assert_allclose(table["prediction"], expected, rtol=1e-8)

    errors, measures = expected - new["protein"], pd.read_csv("corn/test_measures.csv").iloc[0]
    by_hand = np.sqrt(np.mean(errors**2)), errors.mean(), np.polyfit(new["protein"], expected, 1)[0]
    assert_allclose(measures[["rmsep", "bias", "slope"]].to_numpy(float), by_hand, rtol=1e-6)
    assert f"RMSEP = {by_hand[0]:.3g} (RMSECV {verdict.rmsecv:.3g})" in printed
    assert Path("corn/figures/test_set.png").is_file()

    new.iloc[:1, 2:].to_excel("one.xlsx")
    new.iloc[:, :1:-1].T.rename_axis("nm").to_csv("columns.csv", sep=";", decimal=",")
    np.save("bare.npy", new.iloc[:, 2:])
    for file in ("one.xlsx", "columns.csv", "bare.npy"):
        run(f"predict corn {file} --out predicted.csv --overwrite")
        found = pd.read_csv("predicted.csv")["prediction"]
        assert_allclose(found, expected[: 1 if file == "one.xlsx" else None], rtol=1e-8)

    for out, message in (
        ("predicted.csv", "add --overwrite"),
        ("new.csv --overwrite", "this command reads"),
        ("corn/predictions.csv --overwrite", "one of the run's"),
        ("validation.csv --overwrite", "never replaced"),
        ("nowhere/p.csv", "folder that exists"),
    ):
        assert message in run(f"predict corn new.csv --out {out}", status=2)


def test_the_test_set_changes_nothing_in_the_model(run, corn, undrawn):
    corn.assign(set=np.tile(["a", "b"], 40), oil=np.where(corn["oil"] > 8, "rich", "lean")).to_csv("all.csv")
    command = (
        "model all.csv --response oil --ignore protein --keep set=a --msc --out run --overwrite" + QUICKLY
    )
    printed = run(f"{command} --test all.csv --test-keep set=b")
    stored, table = Path("run/predictor.npz").read_bytes(), pd.read_csv("run/test_predictions.csv")
    assert f"AUROC = {roc_auc_score(table['class'], table['score']):.3f}" in printed.split("New samples")[1]
    counts = pd.crosstab(table["class"], table["prediction"]).loc["lean"]
    assert f"lean {counts['lean']} {counts.get('rich', 0)}" in " ".join(printed.split())
    run(command)
    assert Path("run/predictor.npz").read_bytes() == stored
    assert not Path("run/test_predictions.csv").exists()
    assert "have the values of training samples" in run(f"{command} --test all.csv", status=2)


def test_a_test_set_is_checked_before_any_computing(run, corn):
    corn.iloc[1::2, :-1].to_csv("short.csv")
    command = "features calibration.csv --response protein --ignore oil --test"
    assert "lack 1 of the model's 120 features: '1338'" in run(f"{command} short.csv", status=2)
    assert "no column 'protein' in new.csv" in run(f"{command} new.csv", status=2)
    assert "needs the model test" in run(f"{command} validation.csv --no-model-test", status=2)


def test_folders_without_a_model_say_so(run, corn, undrawn):
    Path("old").mkdir()
    Path("old/run.json").write_text(json.dumps({"format_version": 1, "files": ["result.npz", "run.json"]}))
    assert "holds no model, because gpuperm 0.2.0" in run("predict old new.csv", status=2)
    assert "holds no model, nor any run" in run("predict nowhere new.csv", status=2)
    printed = run("model calibration.csv --response protein:oil --out run" + QUICKLY)
    assert "No model was stored for prediction. An interaction" in printed
    assert "holds no model" in run("predict run new.csv", status=2)
