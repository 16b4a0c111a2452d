"""How often the tests are wrong, where the truth is known: `python -m benchmarks.calibration`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from benchmarks.set_calibration import planted_sets, sets_for_random_responses
from benchmarks.studies.runner import Size, public, repeat, run, summary
from gpuperm import OPLSR, PLS, feature_test, model_test

Rng = np.random.Generator
Study = dict[str, Any]
"""The arguments of a test."""

N_PLANTED, N_INDEPENDENT = 10, 90


def correlated_noise(rng: Rng, n_samples: int, n_features: int) -> np.ndarray:
    """Three shared factors carry half the variance."""
    shared = rng.normal(size=(n_samples, 3)) @ rng.normal(size=(3, n_features))
    return shared / 3**0.5 + rng.normal(size=(n_samples, n_features))


def labels(*sizes: int) -> np.ndarray:
    return np.repeat(np.arange(len(sizes)), sizes)


def plain(rng: Rng, n_samples: int = 40, n_features: int = N_PLANTED + N_INDEPENDENT) -> Study:
    return {"X": correlated_noise(rng, n_samples, n_features), "y": rng.normal(size=n_samples)}


def classes(rng: Rng, sizes: tuple[int, ...], n_features: int = N_PLANTED + N_INDEPENDENT) -> Study:
    """The rows are sorted by class."""
    return {"X": correlated_noise(rng, sum(sizes), n_features), "y": labels(*sizes).astype(str)}


def batch_shift(rng: Rng) -> Study:
    """One batch holds mostly cases, and every feature is shifted in it."""
    study, blocks = plain(rng), labels(20, 20)
    study["X"] += 3 * np.outer(blocks, rng.normal(size=study["X"].shape[1]))
    return study | {"y": labels(15, 5, 5, 15) % 2, "blocks": blocks}


def subjects(rng: Rng, sizes: list[int], n_controls: int | None = None) -> Study:
    """Subjects with that many samples each; the first ones, by default half, are controls."""
    groups, study = labels(*sizes), plain(rng, sum(sizes))
    X = study["X"] + correlated_noise(rng, len(sizes), study["X"].shape[1])[groups] / 2
    return {"X": X, "y": 1.0 * (groups >= (n_controls or len(sizes) / 2)), "groups": groups}


def pairs(rng: Rng, n_pairs: int = 16) -> Study:
    return subjects(rng, [2] * n_pairs) | {"y": np.arange(2 * n_pairs) % 2}


def undetected(rng: Rng) -> Study:
    study = plain(rng)
    return study | {"X": np.where(study["X"] < -1, np.nan, study["X"] + 2)}


FEATURE_DESIGNS: dict[str, Callable[[Rng], Study]] = {
    "40 x 100": plain,
    "120 x 30": partial(plain, n_samples=120, n_features=30),
    "three classes": partial(classes, sizes=(16, 12, 12)),
    "a quarter missing": undetected,
    "batch shift, blocks": batch_shift,
    "pairs": partial(pairs, n_pairs=13),
    "groups of 1 to 4": lambda rng: subjects(rng, list(rng.integers(1, 5, 30))),
    "groups of 1 against 4": partial(subjects, sizes=[1] * 15 + [4] * 15),
    "6 groups of 1 against 24 of 4": partial(subjects, sizes=[1] * 6 + [4] * 24, n_controls=6),
}

_sorted = partial(classes, sizes=(12, 12), n_features=30)
MODEL_DESIGNS: dict[str, Callable[[Rng], Study]] = {
    "rows sorted by class": lambda rng: _sorted(rng) | {"model": PLS(2)},
    "classes of 20 and 4": lambda rng: _sorted(rng, sizes=(20, 4)) | {"model": PLS(2)},
    "three classes": lambda rng: _sorted(rng, sizes=(10, 8, 6)) | {"model": PLS(2)},
    "automatic components": _sorted,
    "OPLSR, numeric y, 40 x 8": lambda rng: plain(rng, 40, 8) | {"model": OPLSR()},
    "supplied stratified folds": lambda rng: _sorted(rng) | {"model": PLS(2), "cv": StratifiedKFold(4)},
    "batch shift, blocks": lambda rng: batch_shift(rng) | {"model": PLS(2)},
    "pairs": lambda rng: pairs(rng) | {"model": PLS(2)},
    "groups of 3": lambda rng: subjects(rng, [3] * 14) | {"model": PLS(2)},
    "groups of 1 to 4": lambda rng: subjects(rng, list(rng.integers(1, 5, 16))) | {"model": PLS(2)},
    "groups of 1 against 4": lambda rng: subjects(rng, [1] * 8 + [4] * 8) | {"model": PLS(2)},
}


def spread(rng: Rng, sizes: tuple[int, int], n_features: int, ratio: float, share: float = 1) -> Study:
    """Independent features of equal means. In the last `share` of them, the first class has `ratio` SDs."""
    X = rng.normal(size=(sum(sizes), n_features))
    X[: sizes[0], round((1 - share) * n_features) :] *= ratio
    return {"X": X, "y": labels(*sizes)}


SPREAD_DESIGNS: dict[str, Callable[..., Study]] = {
    "10 against 40, equal SD": partial(spread, sizes=(10, 40), ratio=1),
    "10 against 40, SD x 2": partial(spread, sizes=(10, 40), ratio=2),
    "10 against 40, SD x 3": partial(spread, sizes=(10, 40), ratio=3),
    "10 against 40, SD x 3 in a tenth": partial(spread, sizes=(10, 40), ratio=3, share=0.1),
    "10 against 10, SD x 3": partial(spread, sizes=(10, 10), ratio=3),
    "20 against 60, SD x 3": partial(spread, sizes=(20, 60), ratio=3),
    "5 against 15, SD x 3": partial(spread, sizes=(5, 15), ratio=3),
}


def any_found(study: Study, rng: Rng) -> tuple[bool, bool]:
    """Whether anything is selected, and whether anything is associated."""
    result = feature_test(**study, random_state=rng, n_jobs=1)
    return bool(result.selected.any()), bool(result.associated.any())


def found_for_random_response(X: np.ndarray, rng: Rng) -> tuple[bool, bool]:
    return any_found({"X": X, "y": rng.normal(size=len(X))}, rng)


def found_in_noise(design: str, rng: Rng) -> tuple[bool, bool]:
    return any_found(FEATURE_DESIGNS[design](rng), rng)


def planted_errors(design: str, rng: Rng) -> tuple[float, float]:
    """The first features are made to follow y. The false share of the selection, and the share found."""
    study = FEATURE_DESIGNS[design](rng)
    signal = study["y"].astype(float)
    study["X"][:, :N_PLANTED] += 1.5 * (signal / signal.std())[:, None]
    selected = feature_test(**study, random_state=rng, n_jobs=1).selected
    selected = selected.reshape(len(selected), -1)
    return selected[N_PLANTED:].sum() / max(selected.sum(), 1), selected[:N_PLANTED].any(axis=1).mean()


def found_in_spread(
    design: str, rng: Rng, n_features: int = 1000, equal_variance: bool = False
) -> tuple[bool, bool]:
    return any_found(
        SPREAD_DESIGNS[design](rng, n_features=n_features) | {"equal_variance": equal_variance}, rng
    )


def spread_power(design: str, rng: Rng) -> list[float]:
    """The shares of the markers that are associated and selected: by default, then by the covariance.

    Among 200 features, the markers' means differ by 4.5 standard errors.
    """
    study = SPREAD_DESIGNS[design](rng, n_features=200)
    markers, is_first = study["X"][:, :N_PLANTED], study["y"] == 0
    error = np.sqrt(sum(markers[rows].var() / rows.sum() for rows in (is_first, ~is_first)))
    markers[is_first] += 4.5 * error
    results = [
        feature_test(**study, equal_variance=is_on, random_state=rng, n_jobs=1) for is_on in (False, True)
    ]
    return [flags[:N_PLANTED].mean() for result in results for flags in (result.associated, result.selected)]


def model_passes(design: str, rng: Rng) -> bool:
    study = MODEL_DESIGNS[design](rng)
    return model_test(**study, n_repeats=1, n_permutations=39, random_state=rng, n_jobs=1).significant


def q2_of_noise(rng: Rng) -> list[float]:
    """With the count chosen inside each fold; at the best of the curve; and with 1, 2 and 5 components."""
    result = model_test(**plain(rng, 30, 40), n_repeats=1, n_permutations=1, random_state=rng, n_jobs=1)
    return [result.q2, result.curve_q2.max(), *result.curve_q2[[0, 1, 4]]]


def random_responses(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    runs = {}
    for name in size.cases(["nir_temperature", "corn_m5", "gasoline", "colon", "leukemia"]):
        X = public(name)[0].to_numpy()
        trial = partial(found_for_random_response, np.log(X) if name == "colon" else X)
        runs[name] = repeat(trial, size.repeats(100))
    yield "Feature test, random response: share of runs", summary(runs, "any selected", "any associated")


def feature_designs(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    designs = size.cases(list(FEATURE_DESIGNS))
    runs = {design: repeat(partial(found_in_noise, design), size.repeats(200)) for design in designs}
    yield "Feature test, pure noise: share of runs", summary(runs, "any selected", "any associated")
    runs = {design: repeat(partial(planted_errors, design), size.repeats(40)) for design in designs}
    yield "Feature test, planted signal", summary(runs, "false discovery rate", "share found")


def unequal_spread(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    designs, measures = size.cases(list(SPREAD_DESIGNS)), ("any selected", "any associated")
    runs = {design: repeat(partial(found_in_spread, design), size.repeats(150)) for design in designs}
    yield "Equal means, 1,000 features: share of runs", summary(runs, *measures)
    runs = {
        design: repeat(partial(found_in_spread, design, equal_variance=True), size.repeats(10))
        for design in designs[:2]
    }
    yield "The same with equal_variance=True", summary(runs, *measures)


def cost_of_studentizing(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    designs = size.cases(list(SPREAD_DESIGNS)[:2])
    runs = {design: repeat(partial(spread_power, design), size.repeats(40)) for design in designs}
    names = ["associated", "selected", "associated, equal_variance", "selected, equal_variance"]
    yield "Ten markers among 200 features: share found", summary(runs, *names)


def model_designs(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    runs = {
        design: repeat(partial(model_passes, design), size.repeats(800))
        for design in size.cases(list(MODEL_DESIGNS))
    }
    yield "Model test, pure noise", summary(runs, "called significant")


def automatic_counts(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    names = ["automatic, as reported", "best of the curve", "1 component", "2 components", "5 components"]
    runs = dict(zip(names, repeat(q2_of_noise, size.repeats(1000)).T, strict=True))
    yield "Model test, pure noise of 30 x 40", summary(runs, "mean Q²")


if __name__ == "__main__":
    run(
        [
            random_responses,
            feature_designs,
            unequal_spread,
            cost_of_studentizing,
            model_designs,
            automatic_counts,
            sets_for_random_responses,
            planted_sets,
        ]
    )
