"""A set test's folder, figures and commands."""

import shlex
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpuperm
from gpuperm.cli import main
from tests.execution.support import assert_same
from tests.sets.support import set_test, spectra

QUICKLY = "--response y --cv 3 --n-permutations 99 --n-jobs 1 --out run"


@cache
def of_bands():
    return set_test(*spectra(), 6, cv=3, max_components=3)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, X, y, status=0):
        X.assign(y=y).rename(index="s{}".format).rename_axis("sample").to_csv("table.csv")
        assert main(shlex.split(f"{command} table.csv {QUICKLY}")) == status
        return "".join(capsys.readouterr())

    return run


def test_a_saved_result_comes_back_whole(tmp_path):
    (result := of_bands()).save(tmp_path)
    assert_same(loaded := gpuperm.load(tmp_path), result)
    assert repr(loaded) == repr(result)
    assert_allclose(pd.read_csv(tmp_path / "sets.csv")["q2"], result.q2)
    assert "examined in 6 bands of 10 features" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("measure", ["q2", "rmsecv"])
def test_the_figure_of_bands(measure):
    result = of_bands()
    above, below = result.plot(measure=measure).axes
    bars = sorted(below.patches, key=lambda bar: bar.get_x())
    assert_allclose([bar.get_height() for bar in bars], np.maximum(getattr(result, measure), -0.25))
    assert_allclose([bar.get_x() for bar in bars], 999 + 20 * np.arange(6))
    assert {text.get_text(): text.xy[0] for text in above.texts} == {"1": 1029, "2": 1089}
    assert getattr(result, f"{measure}_all") in [line.get_ydata()[0] for line in below.lines]


def test_pathways_from_a_file_whose_names_stay_text(run, tmp_path):
    X, y = spectra()
    X.columns = [f"gene{place * 7 % 60}" for place in range(60)]
    lines = [["=<b>peaks</b>", "", *X.columns[[0, 15, 45]], "absent"], ["rest", "", *X.columns[25:30]]]
    (tmp_path / "paths.gmt").write_text("\n".join(map("\t".join, lines)))
    printed = run("sets --sets paths.gmt", X, y)
    assert "Selected: =<b>peaks</b>." in printed
    assert "1 name in the sets matched no feature: 'absent'" in printed
    assert "<b>peaks" not in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert pd.read_csv("run/sets.csv")["set"].tolist() == ["'=<b>peaks</b>", "rest"]


def test_limits_on_the_command_line(run):
    assert "Selected, in this order: 1020-1040 and 1080-1100." in run(
        "sets --sets 1000..1010,1020..1040,1080..1100", *spectra()
    )


def test_sets_that_mean_nothing_are_refused(run):
    assert "--sets pathway is not a number" in run("sets --sets pathway", *spectra(), status=2)


def test_the_features_command_leads_with_the_bands_of_numbered_columns(run):
    X, y = spectra(n_points=24)
    X.columns = [f"wl{number}" for number in range(1, 25)]
    printed = run("features --no-model-test", X, y)
    assert 0 < printed.index("\nBands\n") < printed.index("\nFeatures\n")
    assert gpuperm.load("run", "sets").in_any(gpuperm.load("run", "sets").selected)[15]


def test_the_features_command_explains_masked_features_and_tests_clusters(run):
    rng = np.random.default_rng(0)
    y, masks = rng.normal(size=40), 30 * rng.normal(size=(40, 3))
    X = np.repeat(masks, 3, axis=1) + 0.1 * rng.normal(size=(40, 9))
    X[:, 0] += y
    printed = run("features --model-permutations 99", pd.DataFrame(X, columns=[*"abcdefghi"]), y)
    assert "masked by other variation" in printed
    result = gpuperm.load("run", "sets")
    assert result.features[result.in_any(result.selected)].tolist() == [*"abc"]
