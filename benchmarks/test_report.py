"""Writing a run's folder, and opening its report."""

from benchmarks.timing import QUICK, best_time
from gpuperm.output import write_run
from tests.figures.examples import feature_result, model_result, resized
from tests.output.browser import chromium

N_FEATURES = 2_000 if QUICK else 50_000


def write(folder, n_features):
    names = [f"peak {j}" for j in range(n_features)]
    features, model = resized(feature_result(), names), resized(model_result(), names)
    return lambda: write_run(folder, features=features, model=model, overwrite=True)


def test_writing(report, tmp_path):
    few, many = best_time(write(tmp_path, 100)), best_time(write(tmp_path, N_FEATURES))
    report(
        f"write the folder of both tests: {N_FEATURES:,} features ({many:.2f} s) / 100 ({few:.2f} s)",
        many / few,
    )


def test_opening(report, tmp_path):
    with chromium() as browser:

        def open_report():
            browser.get("about:blank")
            browser.get((tmp_path / "report.html").as_uri())
            browser.get_screenshot_as_png()  # waits until the page is painted
            assert browser.find_element("id", "range").text.startswith("1–25")

        times = []
        for n_features in (100, N_FEATURES):
            write(tmp_path, n_features)()
            times.append(best_time(open_report))
    few, many = times
    report(
        f"open the report: {N_FEATURES:,} features ({many:.2f} s) / 100 ({few:.2f} s)",
        many / few,
        "under 2 s",
    )
