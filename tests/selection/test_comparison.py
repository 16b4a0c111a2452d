import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectKBest, f_regression

from gpuperm import PLS, GeneticSelector, SparsePLS, SparsePLSCV, compare, datasets
from gpuperm.selection import METHODS, ElasticNetCV, FDRSelector, SparsePLSElasticNet
from tests.estimators.support import latent_data

X, y = latent_data(30, 12)
SMALL_NET = {"lambda2": 0.1, "fractions": [0, 0.1, 0.5], "cv": 3}
EVERY_METHOD = {name: name for name in METHODS} | {  # the slow ones on smaller grids
    "lasso": ElasticNetCV(0, cv=3),
    "elastic_net": ElasticNetCV(**SMALL_NET),
    "sparse_pls": SparsePLSCV(3, cv=3),
    "sparse_pls_elastic_net": SparsePLSElasticNet(3, **SMALL_NET),
    "genetic": GeneticSelector(3, population_size=20, patience=3, cv=3, outer_cv=None),
}


def test_no_method_predicts_pure_noise():
    rng = np.random.default_rng(0)
    runs = [
        compare(rng.normal(size=(30, 60)), rng.normal(size=30), EVERY_METHOD, n_splits=2, random_state=run)
        for run in range(12)
    ]
    assert (np.mean([run.q2 for run in runs], axis=0) <= 1e-12).all()


def test_every_name_runs_and_finds_a_plain_signal():
    data = datasets.autoregressive(40, 10, 2, noise=1, random_state=0)
    result = compare(data.X, data.y, METHODS.keys(), n_splits=2, random_state=0)
    assert result.methods == tuple(METHODS)
    assert (result.q2 > 0.8).all()
    assert result.selected[..., :2].all()


def test_the_figures_are_those_of_a_plain_loop():
    result = compare(X, y, {"sparse": SparsePLS(2, 0.8)}, n_splits=4, random_state=0)
    fits = [(SparsePLS(2, 0.8).fit(X[~held], y[~held]), held) for held in result.held_out]
    errors = np.concatenate([y[held] - model.predict(X[held]) for model, held in fits])
    baseline = np.concatenate([y[held] - y[~held].mean() for _, held in fits])
    chosen = np.array([model.support_ for model, _ in fits])
    shares, size = chosen.mean(axis=0), chosen.sum(axis=1).mean()
    expected = {
        "q2": 1 - errors @ errors / (baseline @ baseline),
        "mse": np.mean(errors**2),
        "n_selected": size,
        "stability": 1 - 4 / 3 * np.mean(shares * (1 - shares)) / (size / 12 * (1 - size / 12)),
    }
    assert result.to_frame().loc["sparse", list(expected)].to_dict() == pytest.approx(expected)
    assert_allclose(result.frequencies["sparse"], shares)
    assert result.held_out.sum(axis=1).tolist() == [9] * 4


def test_a_plain_selector_is_judged_by_pls_on_its_features():
    result = compare(X, y, {"best": SelectKBest(f_regression, k=1)}, n_splits=2, random_state=0)
    held, kept = result.held_out[0], X[:, result.selected[0, 0]]
    errors = y[held] - PLS(1).fit(kept[~held], y[~held]).predict(kept[held])
    assert result.mse[0, 0, 0] == pytest.approx(np.mean(errors**2))


def test_test_samples_change_nothing_that_is_learned():
    gappy = np.where(np.arange(X.size).reshape(X.shape) % 17 == 0, np.nan, X)
    before = compare(gappy, y, EVERY_METHOD, n_splits=2, random_state=0)
    held = before.held_out[0]
    after = compare(
        gappy - 100 * held[:, None], y * np.where(held, -3, 1), EVERY_METHOD, n_splits=2, random_state=0
    )
    assert_array_equal(after.selected[:, 0], before.selected[:, 0])
    assert_allclose(after.train_mse[:, 0], before.train_mse[:, 0])


def test_an_empty_selection_predicts_the_mean():
    result = compare(X, y, {"strict": FDRSelector(1e-300)}, n_splits=3)
    assert result.q2 == pytest.approx(0, abs=1e-12)
    assert np.isnan(result.stability).all()
    assert "strict selected nothing in 3 of 3 splits" in repr(result)


def test_the_recorded_seed_repeats_a_run_in_any_row_order_and_in_parallel():
    frame, methods = pd.DataFrame(X), {"genetic": EVERY_METHOD["genetic"]}
    first = compare(frame, y, methods, n_splits=2)
    again = compare(frame[::-1], pd.Series(y), methods, n_splits=2, random_state=first.seed, n_jobs=2)
    assert_allclose(again.mse, first.mse)
    assert_array_equal(again.held_out, first.held_out[:, ::-1])


def test_classes_keep_their_proportions_and_groups_stay_whole():
    groups = np.arange(60) // 2
    labels = np.array(list("abcddd"))[groups % 6]
    X = np.random.default_rng(0).normal(size=(60, 12)) + 5 * (labels[:, None] == list("abcd" * 3))
    result = compare(
        X,
        labels,
        ["permutation", "sparse_pls", "vip"],
        n_splits=2,
        test_size=6,
        groups=groups,
        random_state=0,
    )
    assert result.responses == tuple("abcd")
    assert (result.q2 > 0.6).all()
    for held in result.held_out:
        assert "".join(sorted(labels[held])) == "aabbccdddddd"
        assert not set(groups[held]) & set(groups[~held])


def test_blocks_reach_the_permutation_test():
    rng, blocks = np.random.default_rng(0), np.arange(40) % 2
    X, y = rng.normal(size=(40, 6)), rng.normal(size=40) + 20 * blocks
    X[:, 0] += 20 * blocks
    pooled, within = (
        compare(X, y, "permutation", n_splits=2, blocks=given, random_state=0) for given in (None, blocks)
    )
    assert pooled.selected[0, :, 0].all()
    assert not within.selected[0, :, 0].any()


def test_each_response_has_its_own_error():
    X, Y = latent_data(30, 12, 2)
    plain, stretched = (
        compare(X, Y * units, "all_features", random_state=0) for units in ([1, 1], [1, 1000])
    )
    assert_allclose(stretched.q2, plain.q2)
    assert_allclose(stretched.to_frame()[["mse_y0", "mse_y1"]], plain.mse.mean(axis=1) * [1, 1e6])


@pytest.mark.parametrize("names", [range(1100, 1124, 2), list("abcdefghijkl")])
def test_the_figure_shows_the_frequencies(names):
    result = compare(
        pd.DataFrame(X, columns=names), y, {"a": SparsePLS(1, 0.8), "b": "all_features"}, n_splits=2
    )
    grid, shares = result.plot(top=12).axes, 100 * result.frequencies
    if isinstance(names, range):
        assert [axes.get_xlim() for axes in grid] == [(1100, 1122)] * 2
        assert set(grid[0].collections[0].get_paths()[0].vertices[:, 1]) == {0, *shares["a"]}
    else:
        shown = [label.get_text() for label in grid[0].get_xticklabels()]
        assert_allclose(grid[0].collections[0].get_array(), shares.loc[shown].T)


def test_saving_writes_the_tables_and_does_not_overwrite(tmp_path):
    result = compare(X, y, ["fdr", "vip"], n_splits=2, random_state=5)
    result.save(tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "comparison.csv", index_col=0), result.to_frame())
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["seed"] == 5
    assert all((tmp_path / name).is_file() for name in run["files"])
    (tmp_path / "run.json").unlink()
    with pytest.raises(ValueError, match="already holds"):
        result.save(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["ridge"]}, "must be one of 'permutation'"),
        ({"methods": []}, "at least one"),
        ({"methods": [SparsePLS()]}, "in a mapping"),
        ({"methods": {"pls": PLS()}}, "not a feature selector"),
        ({"methods": {"mine": SparsePLS(eta=2)}}, "mine failed on a training set of 21 samples: eta"),
        ({"n_splits": 1}, "n_splits"),
        ({"test_size": 1.5}, "test_size"),
        ({"test_size": 28}, "lower test_size"),
        ({"groups": np.arange(30) % 3}, "of 3 groups"),
        ({"random_state": -1}, "random_state"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compare(X, y, **options)
