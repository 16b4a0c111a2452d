"""Both tests under strong confounding, where the truth is known: `python -m benchmarks.confounding`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, zscore
from scipy.stats import t as student

from benchmarks.calibration import Rng, Study, correlated_noise, labels
from benchmarks.studies.runner import NoPublicData, Size, public_folder, repeat, run, summary
from gpuperm import PLS, feature_test, model_test, prepare, read_table

N_FEATURES = 20


def following(rng: Rng, terms: np.ndarray, n_features: int = N_FEATURES) -> np.ndarray:
    """Features with as much variance from the `terms` as from their noise."""
    effects = rng.normal(size=(terms.shape[1], n_features)) * (2 / terms.shape[1]) ** 0.5
    return correlated_noise(rng, len(terms), n_features) + zscore(terms) @ effects


def tendency(rng: Rng, terms: np.ndarray) -> np.ndarray:
    """Numbers that correlate with the sum of the `terms` at 0.7."""
    return zscore(terms.sum(axis=1)) + rng.normal(size=len(terms))


def halves(values: np.ndarray) -> np.ndarray:
    return 1.0 * (values > np.median(values))


def confounded(rng: Rng, n_samples: int, n_covariates: int, is_numeric: bool = False) -> Study:
    covariates = rng.normal(size=(n_samples, n_covariates))
    y = tendency(rng, covariates)
    return {"X": following(rng, covariates), "y": y if is_numeric else halves(y), "covariates": covariates}


def heavy_tails(rng: Rng, n_samples: int, n_covariates: int) -> Study:
    """Log-normal covariates, so a few samples have high leverage, and noise with 3 degrees of freedom."""
    covariates = rng.lognormal(size=(n_samples, n_covariates))
    X = rng.standard_t(3, (n_samples, N_FEATURES))
    X += zscore(covariates) @ rng.normal(size=(n_covariates, N_FEATURES))
    return {"X": X, "y": halves(tendency(rng, covariates)), "covariates": covariates}


def batches(rng: Rng) -> Study:
    blocks, covariates = labels(16, 16, 16), rng.normal(size=(48, 2))
    terms = np.column_stack([blocks, covariates])
    y = halves(tendency(rng, terms))
    return {"X": following(rng, terms), "y": y, "blocks": blocks, "covariates": covariates}


def split_pairs(rng: Rng, n_pairs: int = 20, n_features: int = N_FEATURES, rise: float = 1) -> Study:
    """Second visits tend to be in a later batch, and a covariate rises by that many SDs with the visit."""
    groups, visit = labels(*[2] * n_pairs), np.arange(2 * n_pairs) % 2.0
    blocks = rng.integers(0, 2, len(visit)) + (visit * (rng.random(len(visit)) < 0.5)).astype(int)
    covariates = rise * visit + rng.normal(size=len(visit))
    X = following(rng, np.column_stack([blocks, covariates]), n_features)
    X += 2 * correlated_noise(rng, n_pairs, n_features)[groups]
    return {"X": X, "y": visit, "blocks": blocks, "groups": groups, "covariates": covariates}


def whole_groups(rng: Rng) -> Study:
    groups, study = labels(*[3] * 30), confounded(rng, 30, 2)
    rows = {name: values[groups] for name, values in study.items()}
    return rows | {"X": rows["X"] + correlated_noise(rng, len(groups), N_FEATURES), "groups": groups}


def interaction(rng: Rng, is_paired: bool) -> Study:
    """Groups of unequal size. Both factors have strong effects of their own."""
    factors = pd.DataFrame({"group": labels(16, 32) - 0.5, "visit": np.arange(48) % 2 - 0.5})
    X, y = following(rng, factors.to_numpy()), (factors["group"] * factors["visit"]).rename("group:visit")
    if not is_paired:
        return {"X": X, "y": y, "covariates": factors}
    groups = labels(*[2] * 24)
    X += 2 * correlated_noise(rng, 24, N_FEATURES)[groups]
    return {"X": X, "y": y, "covariates": factors, "groups": groups}


DESIGNS: dict[str, Callable[[Rng], Study]] = {
    "24 samples, 1 covariate": partial(confounded, n_samples=24, n_covariates=1),
    "24 samples, 6 covariates": partial(confounded, n_samples=24, n_covariates=6),
    "60 samples, 3 covariates, numeric y": partial(confounded, n_samples=60, n_covariates=3, is_numeric=True),
    "200 samples, 6 covariates": partial(confounded, n_samples=200, n_covariates=6),
    "40 samples, 3 covariates, heavy tails": partial(heavy_tails, n_samples=40, n_covariates=3),
    "3 batches, 2 covariates": batches,
    "20 pairs across batches, 1 covariate": split_pairs,
    "30 whole groups, 2 covariates": whole_groups,
    "interaction": partial(interaction, is_paired=False),
    "interaction within subjects": partial(interaction, is_paired=True),
}


def found_in(study: Study, rng: Rng) -> tuple[float, bool, bool]:
    """The share of the marginal p-values below 5%; whether anything is associated; and selected."""
    result = feature_test(**study, random_state=rng, n_jobs=1)
    return float(np.mean(result.p_marginal < 0.05)), result.associated.any(), result.selected.any()


def passes(study: Study, rng: Rng) -> bool:
    options = {"cv": 5, "n_repeats": 1, "n_permutations": 39, "random_state": rng, "n_jobs": 1}
    return model_test(**study, model=PLS(2), **options).significant


def in_design(test: Callable[[Study, Rng], Any], design: str, rng: Rng) -> Any:
    return test(DESIGNS[design](rng), rng)


def unadjusted(test: Callable[[Study, Rng], Any], design: str, rng: Rng) -> Any:
    return test(DESIGNS[design](rng) | {"covariates": None}, rng)


def feature_level(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    designs = size.cases(list(DESIGNS))
    runs = {name: repeat(partial(in_design, found_in, name), size.repeats(1200)) for name in designs}
    runs["the first, unadjusted"] = repeat(partial(unadjusted, found_in, designs[0]), size.repeats(100))
    measures = "p_marginal < 0.05", "any associated", "any selected"
    yield "Feature test, no direct effect", summary(runs, *measures)


def model_level(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    designs = size.cases(list(DESIGNS))
    runs = {name: repeat(partial(in_design, passes, name), size.repeats(1200)) for name in designs}
    runs["the first, unadjusted"] = repeat(partial(unadjusted, passes, designs[0]), size.repeats(100))
    yield "Model test, no direct effect", summary(runs, "called significant")


def least_squares(study: Study) -> np.ndarray:
    """The features that t tests find at a false discovery rate of 5%, with a term for each batch and pair.

    Subjects in which y is constant are averaged.
    """
    X, y = np.asarray(study["X"], float), pd.get_dummies(pd.Series(study["y"]), drop_first=True)
    y = y.to_numpy(float)[:, 0]
    terms = [np.ones(len(y)), pd.get_dummies(pd.DataFrame(study["covariates"]))]
    terms = np.column_stack([*terms, pd.get_dummies(np.ravel(study["blocks"]))]).astype(float)
    subjects = pd.get_dummies(np.ravel(study["groups"])).to_numpy(float)
    means = np.linalg.pinv(subjects)
    if np.allclose(subjects @ means @ y, y):
        X, y, terms = means @ X, means @ y, means @ terms
    else:
        terms = np.hstack([terms, subjects])
    X, y = (values - terms @ np.linalg.lstsq(terms, values)[0] for values in (X, y))
    r = y @ X / (np.linalg.norm(y) * np.linalg.norm(X, axis=0))
    degrees = len(y) - np.linalg.matrix_rank(terms) - 1
    return false_discovery_control(2 * student.sf(np.abs(r) * np.sqrt(degrees / (1 - r**2)), degrees)) <= 0.05


def against_least_squares(study: Study, is_true: np.ndarray, rng: Rng) -> list[float]:
    """The true features found and the false share: of `associated`, and then of least squares."""
    associated = feature_test(**study, random_state=rng, n_jobs=1).associated
    return [
        measure
        for found in (associated, least_squares(study))
        for measure in (found[is_true].sum(), found[~is_true].sum() / max(found.sum(), 1))
    ]


COMPARED = "true found", "false share", "least squares: true", "least squares: false share"
QUESTIONS = {"case": "group", "visit": "visit", "inter": "group:visit"}


def clinical_study(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    folder = public_folder() / "cases" / "clinical"
    if not folder.is_dir():
        raise NoPublicData("add cases/clinical to the folder that GPUPERM_SHARED names")
    truth, rows = pd.read_csv(folder / "truth.csv"), {}
    for effect in size.cases(list(QUESTIONS)):
        table = read_table(
            folder / "mzmine.csv.gz",
            QUESTIONS[effect],
            samples=folder / "samples.csv",
            keep={"type": "Sample"},
            groups="subject",
            blocks="batch",
            covariates="age,sex",
            missing_value=0,
        )
        study = {name: getattr(table, name) for name in ("y", "blocks", "groups", "covariates")}
        study["X"] = prepare(table.X, normalize="pqn", log=True).X
        # A feature that changes in the cases alone also differs between the groups, and between the visits.
        is_true = truth["truth"].isin([effect, "inter"]).to_numpy()
        rows[QUESTIONS[effect]] = against_least_squares(study, is_true, np.random.default_rng(0))
    yield "The clinical study", pd.DataFrame.from_dict(rows, orient="index", columns=COMPARED)


def fresh_study(effect: str, rng: Rng) -> list[float]:
    """60 subjects at two visits, in three batches. Cases are an SD older; of 400 features, 100 follow age."""
    subject, visit = labels(*[2] * 60), np.arange(120) % 2 - 0.5
    group, batch = labels(30, 30)[subject] - 0.5, rng.permutation(labels(20, 20, 20))[subject]
    age, sex = group + rng.normal(size=60)[subject], rng.integers(0, 2, 60)[subject]
    X = correlated_noise(rng, 120, 400) + correlated_noise(rng, 60, 400)[subject]
    X += rng.normal(size=(3, 400))[batch]
    X[:, 100:200] += np.outer(age, rng.normal(size=100))
    X[:, 200:240] += np.outer(sex, rng.normal(size=40))
    # Each effect is about four standard errors, so that neither test finds all of them.
    causes = {"case": (group, 2.0), "visit": (visit, 1.0), "inter": (group * visit, 2.0)}
    for place, (values, shift) in enumerate(causes.values()):
        X[:, 25 * place : 25 * (place + 1)] += np.outer(values, shift * rng.choice([-1, 1], 25))
    covariates = pd.DataFrame({"age": age, "sex": sex})
    if effect == "inter":
        covariates = covariates.assign(group=group, visit=visit)
    y = pd.Series(causes[effect][0], name=QUESTIONS[effect])
    study = {"X": X, "y": y, "blocks": batch, "groups": subject, "covariates": covariates}
    return against_least_squares(study, np.arange(400) // 25 == list(causes).index(effect), rng)


def shifted_split_pairs(rise: float, rng: Rng) -> list[float]:
    study, is_true = split_pairs(rng, 30, 400, rise), np.arange(400) < 40
    study["X"][:, is_true] += 2 * study["y"][:, None]
    return against_least_squares(study, is_true, rng)


def fresh_draws(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    trials = {f"{name}, of 25": partial(fresh_study, effect) for effect, name in QUESTIONS.items()}
    trials["30 pairs across batches, of 40"] = partial(shifted_split_pairs, 0)
    trials["the same, with a confounding covariate"] = partial(shifted_split_pairs, 1)
    runs = {name: repeat(trials[name], size.repeats(100)) for name in size.cases(list(trials))}
    yield "Simulated clinical studies", summary(runs, *COMPARED)


if __name__ == "__main__":
    run([clinical_study, fresh_draws, feature_level, model_level])
