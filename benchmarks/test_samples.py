"""The steps before and after the tests, on one core, against their peers and against the tests' own time."""

import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuperm
from benchmarks.timing import QUICK, best_time
from gpuperm.tables import Table
from gpuperm.tables.injections import Injections
from tests.simulated_studies import lcms

SIZES = {"small": (36, 200, 3)} | ({} if QUICK else {"large": (160, 5_000, 4)})
"""Subjects, features and batches. A batch has a QC for every four samples."""

PEER_FEATURES = 10


@pytest.fixture(scope="module", params=SIZES)
def study(request):
    areas, sheet = lcms(0, *SIZES[request.param])
    X, qcs, blanks = (areas[sheet["type"] == kind].replace(0, np.nan) for kind in ("Sample", "QC", "Blank"))
    runs = Injections(qcs, blanks, sheet["order"], sheet["batch"], frozenset({"order"}))
    return Table(name=f"{request.param} LC-MS", X=X, y=sheet["group"][X.index], injections=runs)


def splines(table):
    """SciPy's spline, its smoothness chosen by GCV, for each batch of a few features; scaled up to all."""
    runs = table.injections
    logs = np.log(runs.qcs.dropna(axis=1).iloc[:, :PEER_FEATURES])

    def fit():
        for _, batch in logs.groupby(runs.batch):
            for _, values in batch.items():
                make_smoothing_spline(runs.order[batch.index].to_numpy(float), values)

    return "SciPy's splines", best_time(fit) * table.X.shape[1] / PEER_FEATURES


def test_each_step_costs_less_than_the_tests(record, one_core, tiny, study):
    from chemotools.scatter import MultiplicativeScatterCorrection

    steps, y, settings = {"normalize": "pqn", "log": True}, study.y, {"random_state": 0, "n_jobs": 1}
    cleaned = gpuperm.clean(study, max_rsd=30, min_blank_ratio=3)
    prepared, results = gpuperm.prepare(cleaned.X, **steps), []
    for test in (gpuperm.feature_test, gpuperm.model_test):
        test(tiny.X, tiny.y, **settings)
    both = record.once(
        lambda: results.extend(
            test(prepared.X, y, **settings) for test in (gpuperm.feature_test, gpuperm.model_test)
        )
    )
    predictor, X = (
        gpuperm.fit_predictor(prepared, y, results[1]),
        prepared.X.loc[:, prepared.usable].to_numpy(),
    )
    pca = make_pipeline(StandardScaler(), PCA(5))
    calls = {
        "drift and filters": (lambda: gpuperm.clean(study, max_rsd=30, min_blank_ratio=3), splines(study)),
        "PQN and log": (lambda: gpuperm.prepare(cleaned.X, **steps), None),
        "MSC": (
            lambda: gpuperm.Preparation(msc=True).fit_transform(X),
            ("chemotools", best_time(lambda: MultiplicativeScatterCorrection().fit_transform(X))),
        ),
        "check of the samples": (
            lambda: gpuperm.check_samples(prepared, qcs=cleaned.qcs),
            ("scikit-learn's PCA alone", best_time(lambda: pca.fit_transform(X))),
        ),
        "fitting the predictor": (lambda: gpuperm.fit_predictor(prepared, y, results[1]), None),
        "predicting": (lambda: predictor.to_frame(cleaned.X), None),
    }
    size = f"{len(X)} x {study.X.shape[1]:,}"
    for label, (call, peer) in calls.items():
        time = best_time(call)
        record.figure(f"At {size}, {label}: share of both tests' time", time / both, at_most=1)
        if peer:
            record.figure(f"At {size}, {label}: times as fast as {peer[0]}", peer[1] / time)
