"""Far tails that are known, by brute force or exactly, and the estimates to hold against them."""

from copy import copy
from functools import reduce
from unittest.mock import patch

import numpy as np
from scipy.stats import multivariate_hypergeom, ttest_ind, ttest_ind_from_stats

from gpuperm import OPLSR, PLS
from gpuperm.analysis import feature_test as module
from gpuperm.data.permutations import Shuffles, Stream
from gpuperm.resampling.guides import MarginalTails, RefitTails
from gpuperm.resampling.splitting import Job, estimate_batch
from gpuperm_kernels.cpu.device import CpuDevice
from tests.analysis.support import feature_test


def cases(n_samples=40):
    """Name: X, y and options. The first column is the one that is studied."""
    rng, rows = np.random.default_rng(0), np.arange(n_samples)
    classes, numbers = rows % 2, rng.normal(size=n_samples)
    wide = rng.normal(size=(n_samples, 3)) @ rng.normal(size=(3, 150)) + rng.normal(size=(n_samples, 150))
    wide[:, :4] += 2 * classes[:, None]
    square, tall = wide[:, : n_samples + 2], wide[:, :12]
    ages = rng.normal(size=(n_samples, 3)) + classes[:, None]
    twice = np.repeat(wide, 2, axis=0) + rng.normal(size=(2 * n_samples, 150))
    return {
        "two classes": (wide, classes, {}),
        "a number": (wide, numbers + classes, {}),
        "tall": (tall, classes, {}),
        "square": (square, classes, {}),
        "square, no ridge": (square, classes, {"model": OPLSR(ridge=0)}),
        "skewed, two classes": (np.exp(wide / 2), classes, {}),
        "skewed, a number": (np.exp(wide / 2), np.exp(numbers + classes), {}),
        "ties": (np.round(wide / 2), classes, {}),
        "PLS": (wide, classes, {"model": PLS(3), "statistic": "beta_b"}),
        "blocks": (wide, classes, {"blocks": rows // 10}),
        "pairs": (twice, np.arange(2 * n_samples) % 2, {"groups": np.repeat(rows, 2)}),
        "groups": (twice, np.repeat(classes, 2), {"groups": np.repeat(rows, 2)}),
        "covariates": (wide, classes, {"covariates": ages}),
        "three classes": (wide, np.array(list("abc"))[rows % 3], {}),
    }


def nulls_of(X, y, options):
    """The marginal null and the refit null of a feature test that refits every column."""
    with patch.object(module, "decide", wraps=module.decide) as decide:
        feature_test(X, y, **options, filter_alpha=1, n_permutations=9)
    marginal, refit = decide.call_args.args[:2]
    return {"marginal": marginal.tallies[0].null, "refit": refit.counter.tallies[0].null}


def brute_force(null, n_draws, n_beyond):
    """A threshold that about `n_beyond` of the first column's draws reach, and the share that do."""
    largest, step = np.zeros(1), 4000
    for start in range(0, n_draws, step):
        sizes = np.abs(null.draw(CpuDevice(), np.array([0]), start, start + step)[0, 0])
        largest = np.sort(np.r_[largest, sizes[sizes >= largest[0]]])[-20 * n_beyond :]
    threshold = largest[-n_beyond] * (1 - 1e-7)
    return threshold, np.count_nonzero(largest >= threshold) / n_draws


def estimates(null, threshold, n_seeds):
    """The p-values, errors and readings of the first column, one of each for every seed."""
    found, null, first = [], copy(null), np.array([0])
    for seed in range(1, n_seeds + 1):
        if hasattr(null, "refits"):
            null.shuffles = Shuffles(seed, Stream.COLUMN, null.shuffles.stratum_starts)
            tails = RefitTails(null)
        else:
            null.permutations = Shuffles(seed, Stream.RESPONSE, null.permutations.stratum_starts)
            tails = MarginalTails(null)
        found.append(estimate_batch(CpuDevice(), Job(tails, 1), first, first, np.array([threshold]))[:, 0])
    return np.array(found).T


def exact_welch(x, is_case):
    """Welch's permutation p-value for a column with few distinct values, summed over its tables of counts."""
    levels, totals = np.unique(x, return_counts=True)
    tables = np.indices(totals + 1).reshape(len(totals), -1).T
    tables = tables[tables.sum(axis=1) == is_case.sum()]

    def moments(counts):
        size = counts.sum(axis=1)
        mean = counts @ levels / size
        return mean, np.sqrt((counts @ levels**2 - size * mean**2) / (size - 1)), size

    t = ttest_ind_from_stats(*moments(tables), *moments(totals - tables), equal_var=False)[0]
    observed = ttest_ind(x[is_case], x[~is_case], equal_var=False)[0]
    reached = tables[np.abs(t) >= abs(observed) * (1 - 1e-9)]
    return multivariate_hypergeom.pmf(reached, totals, is_case.sum()).sum()


def exact_paired(differences):
    """The two-sided p-value of a sum of whole numbers whose signs are flipped."""
    flips = (np.bincount([0, size], minlength=size + 1) / 2 for size in np.abs(differences))
    chances = reduce(np.convolve, flips)
    sums = 2 * np.arange(len(chances)) - np.abs(differences).sum()
    return chances[np.abs(sums) >= abs(differences.sum())].sum()
