"""A whole output folder, and its report in a real browser."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gpuperm
from gpuperm.output import write_run
from gpuperm.output.figures import kinds_of
from tests.figures.examples import AWKWARD, data, feature_result, model_result, resized
from tests.output.browser import chromium

SOURCE = {
    "table": "<u>peaks.csv",
    "read": ["Read <b>60</b> features."],
    "preparation": ["Values were log-transformed."],
    "command": "gpuperm features '<u>peaks.csv'",
}
NOTE = "Two samples had <em>no</em> response."
MASSES = [None, *(np.arange(59) * 7.25 + 70)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "out"
    features = replace(feature_result(), notes=(NOTE,))
    annotations = pd.DataFrame({"<s>m/z": MASSES, "adduct": ["[M+H]+"] * 59 + ["=[M+Na]+"]})
    write_run(folder, features=features, model=model_result(), annotations=annotations, source=SOURCE)
    return folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def each(self, selector, attribute="textContent"):
        script = "return [...document.querySelectorAll(arguments[0])].map(node => node[arguments[1]])"
        return self.browser.execute_script(script, selector, attribute)

    def column(self, title):
        return self.each(f"#table td:nth-child({self.each('#table th').index(title) + 1})")

    def sort_by(self, title):
        self[f"#table th:nth-child({self.each('#table th').index(title) + 1}) button"].click()


@pytest.fixture
def page(browser, folder, tmp_path):
    """The report, away from the rest of its folder."""
    (tmp_path / "alone.html").write_bytes((folder / "report.html").read_bytes())
    yield Page(browser, tmp_path / "alone.html")
    assert browser.get_log("browser") == []  # no script error, and no blocked or failed request


def test_the_folder_holds_what_its_summary_lists(folder):
    kinds = kinds_of(feature_result()) + kinds_of(model_result())
    expected = {
        "features.csv",
        "model.csv",
        "scores.csv",
        "predictions.csv",
        "run.json",
        "report.html",
        "result.npz",
    }
    expected |= {f"figures/{kind}.{extension}" for kind in kinds for extension in ("svg", "png")}
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")} == expected
    assert set(json.loads((folder / "run.json").read_text())["files"]) == expected


def test_the_summary_has_settings_seed_versions_and_headlines(folder):
    run = json.loads((folder / "run.json").read_text())
    assert (run["seed"], run["settings"], run["source"]) == (1, feature_result().settings, SOURCE)
    assert (run["versions"]["gpuperm"], run["versions"]["numpy"]) == (gpuperm.__version__, np.__version__)
    assert run["features"]["n_selected"] == feature_result().selected.sum()
    assert (run["model"]["q2"], run["model"]["verdict"]) == (model_result().q2, model_result().verdict)


def test_the_spreadsheet_guards_names_and_load_returns_them_exactly(folder):
    table = pd.read_csv(folder / "features.csv")
    assert list(table["feature"][:7]) == ["'=1+1" if name == "=1+1" else name for name in AWKWARD]
    assert table["adduct"].iloc[-1] == "'=[M+Na]+"
    assert tuple(gpuperm.load(folder).features[:7]) == AWKWARD


def test_saving_again_gives_the_same_files(tmp_path):
    result = feature_result("spectrum")
    result.save(tmp_path)
    first = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    gpuperm.load(tmp_path).save(tmp_path, overwrite=True)
    assert first == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}


def test_both_lists_come_first_with_their_caveat_and_notes(page):
    result, verdict = feature_result(), page["#verdict"].text
    assert page.each("#verdict h2") == [
        f"{result.n_associated} of 60 features are associated with <i>group, "
        f"and {result.n_selected} are selected.",
        "The model is better than chance.",
    ]
    assert "Associated is every feature that differs" in verdict
    assert set(page.each("#verdict td:first-child")) == set(result.features[result.associated])
    assert "a correlated stand-in for a true cause can be selected" in verdict
    assert NOTE in verdict
    assert page["#methods"].text.startswith("Values were log-transformed.")


def test_every_figure_shows_without_another_file(page):
    widths = page.each("img", "naturalWidth")
    assert len(widths) == len(kinds_of(feature_result()) + kinds_of(model_result()))
    assert min(widths) > 0


def test_names_stay_text_in_the_page(page):
    assert set(page.column("Feature")[:7]) == set(AWKWARD)
    assert page["h1"].text == "<i>group: <b>ill against $x_1^$"
    assert len(page.each("script")) == 2
    assert page.each("u, s, em, h1 *, li *") == []


def test_the_table_shows_the_results_numbers(page):
    frame = feature_result().to_frame().loc[page.column("Feature")]
    np.testing.assert_allclose(np.array(page.column("Coefficient"), float), frame["coef"], rtol=5e-3)
    assert [text.startswith("≤") for text in page.column("Adjusted p of selection")] == list(
        frame["p_adjusted_is_bound"]
    )
    intervals = [re.split(r" \(| to ", text[:-1]) for text in page.column("Difference (95% CI)")]
    np.testing.assert_allclose(np.array(intervals, float), frame.filter(like="difference"), rtol=5e-3)
    assert [text == "selected" for text in page.column("Outcome")] == list(frame["selected"])


def test_the_table_sorts_all_rows_with_empty_cells_last(page):
    ascending = feature_result().to_frame().dropna(subset="coef").sort_values("coef").index
    page.sort_by("Coefficient")
    assert page.column("Feature") == list(ascending[:25])
    page.sort_by("Coefficient")
    assert page.column("Feature") == list(ascending[::-1][:25])
    page.sort_by("<s>m/z")
    page["#next"].click()
    assert list(map(float, page.column("<s>m/z"))) == MASSES[26:51]
    page["#next"].click()
    assert (page.column("<s>m/z")[-1], page["#range"].text) == ("", "51–60 of 60")
    assert not page["#next"].is_enabled()


def test_the_table_searches_names_and_annotations_and_filters(page):
    page["#search"].send_keys("m+na")
    assert (page.column("Feature"), page.column("Outcome")) == (["metabolite 59"], ["constant"])
    page["option[value=selected]"].click()
    assert page["#range"].text == "No match"
    page["#search"].clear()
    page["#search"].send_keys("=1")
    assert page.column("Feature") == ["=1+1"]


def test_a_long_table_puts_one_page_of_rows_in_the_document(browser, tmp_path):
    resized(feature_result(), [f"m{j}" for j in range(50_000)]).save(tmp_path)
    page = Page(browser, tmp_path / "report.html")
    assert (len(page.column("Feature")), page["#range"].text) == (25, "1–25 of 50,000")
    page["#search"].send_keys("m49999")
    assert page.column("Feature") == ["m49999"]


def test_a_negative_result_is_reported_plainly(browser, tmp_path):
    X, y = data("spectrum")
    X -= np.outer(y - y.mean(), X.apply(y.cov) / y.var())  # no feature covaries with y
    features = gpuperm.feature_test(X, y, gpuperm.OPLSR(1, 0), random_state=0, backend="cpu")
    model = replace(model_result("spectrum"), q2=-0.3, p_q2=0.6, q2_repeats=np.array([-0.3]))
    write_run(tmp_path, features=features, model=model)
    headlines = Page(browser, tmp_path / "report.html").each("#verdict h2", "innerText")
    assert headlines == [
        "None of the 60 features is associated with moisture.",
        "No evidence that the model is better than chance.",
    ]
    assert json.loads((tmp_path / "run.json").read_text())["model"]["q2_sd"] is None
