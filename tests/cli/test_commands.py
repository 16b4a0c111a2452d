import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuperm
from tests.tables import lab

FEATURES = "features table.csv --response group --model-permutations 99"


@pytest.fixture
def written(monkeypatch):
    """What each run hands to `write_run`, which takes seconds to draw its figures."""
    runs = []
    monkeypatch.setattr("gpuperm.output.write_run", lambda folder, **parts: runs.append(parts))
    return runs


def test_help_imports_no_numerical_library():
    heavy = {"numpy", "pandas", "scipy", "numba", "sklearn", "pyarrow", "matplotlib"}
    code = (
        "import sys; from gpuperm.cli import main; main([]); main(['features', '--help']);"
        f"print(sorted({heavy} & set(sys.modules)))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"--response" in printed
    assert printed.splitlines()[-1] == b"[]"


def test_the_program_exits_2_on_bad_input():
    done = subprocess.run([sys.executable, "-m", "gpuperm", "features"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (
        2,
        "",
        "Error: Missing argument 'TABLE'. See --help.\n",
    )


def test_results_are_written_though_nobody_reads_the_summary(tmp_path):
    command = [sys.executable, "-m", "gpuperm", "demo", "--n-permutations", "99", "--out", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert gpuperm.load(tmp_path / "out").n_samples == 40


def test_info(run):
    assert re.search(r"^cpu: ready.*GFLOP/s.*^cuda: ", run("info"), re.MULTILINE | re.DOTALL)


def test_demo_counts_hits_per_layer(run):
    rows = re.findall(r"^ +(1 \(direct\)|2|3|noise) +(\d+) +(\d+) +(\d+)", run("demo"), re.MULTILINE)
    assert [int(row[1]) for row in rows] == [30, 90, 270, 610]
    assert int(rows[0][2]) >= 9


def test_out_holds_the_results_with_their_annotations(run):
    command = "features mzmine.csv --samples samples.csv --response group --missing-value 0 --log --out res"
    run(command)
    table = pd.read_csv("res/features.csv")
    assert_allclose(table["row m/z"], lab.peaks()["mz"])
    assert_array_equal(table["n_missing"], lab.study()[0].isna().sum())
    source = json.loads(Path("res/run.json").read_text(encoding="utf-8"))["source"]
    assert source["command"] == f"gpuperm {command}"
    assert source["preparation"][-1] == "Values were log2-transformed."
    assert "--overwrite" in run("features absent.csv --response y --out res", status=2)


def test_every_layout_gives_the_results_of_the_python_call(run, written):
    X, sheet = lab.study()
    expected = gpuperm.feature_test(X, sheet["group"], random_state=0).to_frame().reset_index(drop=True)
    for arguments in (
        "table.csv --response group",
        "table.parquet --response group",
        "data.npz --response y",
        "metaboanalyst.csv --response Label",
        "msdial.txt --response Class --missing-value 0",
        "xcms.csv --samples samples.csv --response group",
    ):
        run(f"features {arguments} --no-model-test --out res")
        frame = written.pop()["features"].to_frame().reset_index(drop=True)
        pd.testing.assert_frame_equal(frame, expected, check_exact=True, obj=arguments)


def test_the_verdict_is_on_the_model_that_was_named(run, written):
    run(
        f"{FEATURES} --model oplsr --n-components 3 --n-orthogonal 2 --scale pareto"
        " --seed 4 --alpha 0.1 --out res"
    )
    features, model = written[0]["features"], written[0]["model"]
    assert (model.n_components, model.n_orthogonal, model.seed, model.n_permutations) == (3, 2, 4, 99)
    assert model.settings["model"] == features.settings["model"]
    assert model.settings["alpha"] == features.settings["alpha"] == 0.1


def test_model_has_the_defaults_of_the_python_call(run, written):
    X, sheet = lab.study()
    run("model table.csv --response group --n-permutations 99 --out res")
    expected = gpuperm.model_test(X, sheet["group"], n_permutations=99, random_state=0)
    assert written[0]["model"].settings == expected.settings
    assert_array_equal(written[0]["model"].null_q2, expected.null_q2)


def test_options_override_published(run, written):
    run(f"{FEATURES} --published --statistic beta_a --positive-class control --out res")
    features = written[0]["features"]
    assert [features.settings[name] for name in ("statistic", "null", "correction")] == [
        "beta_a",
        "subset",
        "none",
    ]
    assert features.positive_class == "control"


def test_a_column_of_folds_is_not_a_feature(run):
    X, sheet = lab.study()
    X.assign(group=sheet["group"], fold=np.arange(24) // 6).to_csv("folds.csv")
    assert "30 features" in run("model folds.csv --response group --cv fold --n-permutations 99")


def test_prepared_features_are_reported_as_measured(run, written):
    X, sheet = lab.study()
    X.iloc[:, 10], X.iloc[2:, 11] = 7.0, np.nan
    X.assign(group=sheet["group"]).to_csv("odd.csv")
    for preparation in ("", "--log", "--normalize sum --snv"):
        run(f"features odd.csv --response group {preparation} --no-model-test --out res")
    plain, logged, scaled = (parts["features"] for parts in written)
    for result in (plain, logged, scaled):
        assert list(result.status[10:12]) == ["constant", "too_few_values"]
        assert_array_equal(result.n_missing, X.isna().sum())
    usable, filled = plain.status != "too_few_values", X.fillna(X.min() / 2)
    usable[10] = False
    means, log_means = (values.groupby(sheet["group"]).mean() for values in (filled, np.log2(filled)))
    assert_allclose(plain.log2_fold_change[usable], np.log2(means).diff().iloc[1][usable])
    assert_allclose(logged.log2_fold_change[usable], log_means.diff().iloc[1][usable])
    assert np.isnan(scaled.log2_fold_change).all()


def test_feature_results_survive_a_model_test_that_cannot_run(run, written):
    printed = run(f"{FEATURES} --cv 1 --out res")
    assert "The model test could not run: " in printed
    assert written[0]["model"] is None
    assert written[0]["features"].associated[:3].all()


def test_several_responses_with_annotations(run, written):
    sheet = lab.study()[1]
    dose = np.arange(24) / 50 + (sheet["group"] == "treated")
    sheet.assign(dose=dose, effect=-(dose**2)).to_csv("doses.csv")
    responses = "--samples doses.csv --response dose --response effect"
    printed = run(f"features xcms.csv {responses} --log --no-model-test --out res")
    assert "associated with dose or effect" in printed
    assert written[0]["features"].n_missing[4].tolist() == [2, 2]


def test_class_codes_are_ordered_as_numbers(run, written):
    lab.study()[1].assign(day=[2, 10] * 12).to_csv("days.csv")
    run("features spectra.csv --samples days.csv --class day --log --no-model-test --out res")
    assert written[0]["features"].positive_class == "10"


def test_spectra_are_summarised_as_intervals(run):
    rng = np.random.default_rng(0)
    y = rng.standard_normal(60)
    spectra = pd.DataFrame(rng.standard_normal((60, 20)), columns=range(900, 940, 2))
    spectra[[910, 912, 914, 930]] += 3 * y[:, None]
    spectra.assign(y=y).to_csv("nir.csv")
    printed = run("features nir.csv --response y --correction bonferroni --alpha 0.01 --no-model-test")
    assert "Associated: 910-914, 930\n" in printed
    assert printed.index("\nBands\n") < printed.index("\nFeatures\n")
    assert "Bands" not in run("features nir.csv --response y --no-model-test --no-set-test")


def test_the_set_test_is_saved_with_its_table_figure_and_report(run):
    run("sets table.csv --response group --sets 3 --n-permutations 99 --out res")
    result = gpuperm.load("res")
    assert_allclose(pd.read_csv("res/sets.csv")["q2"], result.q2)
    page = Path("res/report.html").read_text("utf-8")
    assert "The strongest clusters" in page
    assert "k-means grouped correlated features into 3 clusters" in page


def test_stability_scores_and_predictions_reach_the_tables(run):
    sheet = lab.study()[1]
    arguments = "xcms.csv --samples samples.csv --response group --color-by batch --model-permutations 99"
    assert "associated in" in run(f"features {arguments} --stability 4 --out res")
    assert pd.read_csv("res/features.csv")["stability_associated"].max() == 1
    model = gpuperm.load("res", "model")
    scores, predictions = (pd.read_csv(f"res/{name}.csv") for name in ("scores", "predictions"))
    assert_allclose(scores["cv_predictive_1"], model.cv_scores[:, 0])
    assert list(scores["batch"]) == list(sheet["batch"])
    assert_allclose(predictions["score_treated"], model.cv_predictions[:, 0])
    assert list(predictions["class"]) == list(sheet["group"])
    assert_allclose(pd.read_csv("res/features.csv")["vip"], model.vip)
    assert "The same, by batch" in Path("res/figures/scores.svg").read_text("utf-8")


def test_names_are_never_markup(run):
    names = ["[bold]a[/]", "[/x] :smile:", "\x1b[31mred"]
    X, sheet = lab.study()
    X.rename(columns=dict(zip(lab.FEATURES, names, strict=False))).assign(group=sheet["group"]).to_csv(
        "odd.csv"
    )
    printed = run("features odd.csv --response group --no-model-test --published")
    assert all(printed.count(name) == 2 for name in (*names[:2], "?[31mred"))
    assert "'[/y]'" in run("inspect odd.csv --response [/y]", status=2)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("features table.csv", "--response"),
        ("features table.csv --response grup", "Did you mean group?"),
        (f"{FEATURES} --keep group", "NAME=A,B"),
        (f"{FEATURES} --keep group=control", "is constant"),
        (f"{FEATURES} --n-components many", "neither a whole number nor auto"),
        (f"{FEATURES} --n-components 50", "components"),
        (f"{FEATURES} --alpha 2", "alpha"),
        (f"{FEATURES} --window 5", "need --derivative"),
        (f"{FEATURES} --cv fold", "no column 'fold'"),
        (f"{FEATURES} --missing error", "missing values"),
        (f"{FEATURES} --out table.csv", "not a folder"),
        ("model table.csv --response group --tol 0.001", "--tol does not apply to opls"),
        ("fit table.csv", "No such command"),
    ],
)
def test_bad_input_gets_one_line(run, command, message):
    (line,) = run(command, status=2).splitlines()
    assert line.startswith("Error: ")
    assert message in line
