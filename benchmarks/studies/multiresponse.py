"""How well do PLS coefficients rank the features of each of several responses?"""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.studies.runner import Size, public, run
from gpuperm import datasets
from gpuperm.selection import ElasticNetCV, RankingSelector

SHARES, NOISES = [0.01, 0.03, 0.05], [0.33, 0.74, 1.22]


@cache
def template(name: str) -> tuple[np.ndarray, np.ndarray]:
    X, others = public(name)
    if name == "mtbls79":
        X = X[others["class"] != "QC"]
    values = X.to_numpy() if name == "leukemia" else np.log2(X.to_numpy())  # leukemia comes logged
    return values, datasets.cluster_tree(values)


def auc(method: str, name: str, seed: list[int], **design: float) -> float:
    values, tree = template(name)
    data = datasets.copied_covariance(values, tree=tree, random_state=np.random.default_rng(seed), **design)
    if method == "lasso":
        return data.auc(ElasticNetCV(0).fit(data.X, data.y).beta_.T)
    return data.auc(RankingSelector(method).fit(data.X, data.y).importances_.T)


def cases(size: Size) -> list[tuple[str, float, float]]:
    return size.cases(list(product(["colon", "leukemia", "srbct", "mtbls79"], SHARES, NOISES)))


def score_cases(size: Size, method: str, n_responses: int, n_repeats: int) -> pd.Series:
    """The mean AUC of each case. Every method sees the same draws."""
    means = {
        (name, share, noise): np.mean(
            [
                auc(method, name, [case, repeat], n_responses=n_responses, relevant_share=share, noise=noise)
                for repeat in range(n_repeats)
            ]
        )
        for case, (name, share, noise) in enumerate(cases(size))
    }
    return pd.Series(means).rename_axis(["data", "share", "noise"])


def by_factor(scores: pd.DataFrame) -> pd.DataFrame:
    means = {factor: scores.groupby(factor).mean() for factor in scores.index.names}
    return pd.concat({**means, "all": scores.mean().to_frame("").T})


def thirty_six_cases(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    n = size.repeats(5)
    scores = pd.DataFrame(
        {method: score_cases(size, method, 2, n) for method in ("pls", "pcr", "vip", "lasso")}
    )
    yield (
        f"AUC of PLS coefficients, two responses, {n} repeats a case",
        scores["pls"].unstack(["share", "noise"]),
    )
    for n_responses in (3, 4):
        scores[f"pls, {n_responses} responses"] = score_cases(size, "pls", n_responses, n)
    yield f"Mean AUC by factor, {n} repeats a case", by_factor(scores)


def scattered(size: Size) -> Iterator[tuple[str, pd.DataFrame]]:
    n = size.repeats(100)
    scores = {
        label: [auc("pls", "colon", [repeat], clustered=label == "clustered") for repeat in range(n)]
        for label in ("clustered", "scattered")
    }
    yield f"AUC on colon, 1% relevant, noise 0.33, {n} repeats", pd.DataFrame(scores).agg(["mean", "sem"])


PARTS = [thirty_six_cases, scattered]

if __name__ == "__main__":
    run(PARTS)
