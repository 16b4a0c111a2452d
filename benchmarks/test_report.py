"""Writing a run's folder, and opening its report."""

from benchmarks.timing import QUICK, best_time
from gpuperm import PLS, feature_test, model_test
from gpuperm.output import write_run
from tests.figures.examples import feature_result, model_result, resized
from tests.output.browser import chromium

N_FEATURES = 2_000 if QUICK else 50_000


def test_writing(record, one_core, data, tmp_path):
    features = feature_test(data.X, data.y, n_permutations=99, random_state=0)
    model = model_test(data.X, data.y, PLS(), n_repeats=1, n_permutations=999, random_state=0)
    time = record.time(lambda: write_run(tmp_path, features=features, model=model, overwrite=True))
    record.row("files", "report and figures", data, time, None)


def test_opening(record, tmp_path):
    names = [f"peak {j}" for j in range(N_FEATURES)]
    results = {"features": resized(feature_result(), names), "model": resized(model_result(), names)}
    writing = best_time(lambda: write_run(tmp_path, **results, overwrite=True))
    with chromium() as browser:

        def open_report():
            browser.get("about:blank")
            browser.get((tmp_path / "report.html").as_uri())
            browser.get_screenshot_as_png()  # waits until the page is painted
            assert browser.find_element("id", "range").text.startswith("1–25")

        opening = record.time(open_report)
    record.figure(f"Writing both tests' folder at {N_FEATURES:,} features: seconds", writing)
    record.figure("Opening that report in Chromium: seconds", opening, at_most=2)
