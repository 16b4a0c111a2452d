"""The drift of each feature through one batch, from a cubic smoothing spline through its QCs.

As in QC-RSC (Kirwan et al. 2013), leave-one-out cross-validation chooses each feature's smoothness. A spline
is fitted here in its kernel form, in which the errors of leaving out one or two QCs follow from a single
inverse, and all features that were detected in the same QCs share that inverse.
"""

from typing import NamedTuple

import numpy as np

FEWEST_FOR_A_CURVE, FEWEST_FOR_A_LEVEL = 4, 2

PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4)
"""Of the splines' curvature, with time running from 0 to 1. A level and a straight line are tried too."""

END_WEIGHT = 0.1
"""Of the errors at a batch's first and last QC. They test extrapolation, which no sample needs."""

_TINY = 1e-12
"""Keeps the equations solvable where there is no slope to fit."""

_CHUNK_VALUES = 1 << 19


class Drift(NamedTuple):
    """In the units of the values given; NaN where the QCs do not tell.

    curves : samples x features.
    held_out : QCs x features. Each QC less the curve that was chosen and fitted without it.
    """

    curves: np.ndarray
    held_out: np.ndarray


def fit_drift(qc_times: np.ndarray, qcs: np.ndarray, times: np.ndarray) -> Drift:
    """From `qcs` (QCs x features, NaN where undetected) to the curves at the samples' `times`.

    Before a feature's first QC and after its last, the curve stays level.
    """
    first, span = qc_times.min(), np.ptp(qc_times) or 1.0
    knots, wanted = (qc_times - first) / span, np.clip((times - first) / span, 0, 1)
    kernels = _kernels(np.concatenate([knots, wanted]), knots)[: None if np.ptp(qc_times) else 1]
    curves, held_out = np.full((qcs.shape[1], len(times)), np.nan), np.full(qcs.shape[::-1], np.nan)
    n_detected = np.count_nonzero(~np.isnan(qcs), axis=0)
    importance = np.where((knots > 0) & (knots < 1), 1, END_WEIGHT)
    is_complete = n_detected == len(knots)
    for shares_inverse in (True, False):
        features = np.flatnonzero((is_complete == shares_inverse) & (n_detected >= FEWEST_FOR_A_LEVEL))
        step = max(1, _CHUNK_VALUES // (len(wanted) + len(knots) ** (1 if shares_inverse else 2)))
        for part in (features[start : start + step] for start in range(0, len(features), step)):
            values = qcs[:, part].T
            stacks = values[None] if shares_inverse else values[:, None]
            fitted, held_out[part] = _fit(stacks, kernels, importance)
            curves[part] = _level_at_the_ends(fitted, np.where(np.isnan(values), np.nan, knots), wanted)
    return Drift(curves.T, held_out.T)


def _kernels(times: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    """Times x (a term for each knot, the level, the slope), from the stiffest curve to the most supple."""
    earlier, later = np.minimum.outer(times, knots), np.maximum.outer(times, knots)
    bends, ones = earlier**2 * (3 * later - earlier) / 6, np.ones(len(times))
    level = np.column_stack([0 * bends, ones, 0 * ones])
    return [level, *(np.column_stack([bends / penalty, ones, times]) for penalty in (np.inf, *PENALTIES))]


def _solver(kernel: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """Stacks x QCs x terms: from the QCs' values to the weights of the terms. Unseen QCs get no weight."""
    n_knots = is_seen.shape[-1]
    counts = np.concatenate([is_seen, np.ones((len(is_seen), 1, 2))], axis=-1)
    system = np.zeros((n_knots + 2, n_knots + 2))
    system[:n_knots], system[n_knots:, :n_knots] = kernel[:n_knots], kernel[:n_knots, n_knots:].T
    diagonal = np.diag(np.r_[np.ones(n_knots), -_TINY, -_TINY])
    return np.linalg.inv(system * counts * counts.mT + diagonal)[:, :n_knots]


def _fit(
    values: np.ndarray, kernels: list[np.ndarray], importance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The curves at the knots and the further times, and the held-out errors; a row per feature.

    `values` is stacks x features x QCs, and the features of one stack have the same gaps.
    """
    n_knots, is_seen = values.shape[-1], ~np.isnan(values[:, :1])
    n_seen, means = is_seen.sum(axis=-1, keepdims=True), np.nanmean(values, axis=-1, keepdims=True)
    centred, identity = np.nan_to_num(values - means), np.eye(n_knots)
    pairs = is_seen * is_seen.mT
    best, best_without = np.full(means.shape, np.inf), np.full(values.shape, np.inf)
    chosen, held_out = np.zeros(means.shape, int), np.zeros(values.shape)
    weights = np.zeros((*values.shape[:2], n_knots + 2))
    for place, kernel in enumerate(kernels):
        solver = _solver(kernel, is_seen)
        terms = centred @ solver
        inverse, alphas = solver[..., :n_knots], terms[..., :n_knots]
        own = np.maximum(np.diagonal(inverse, axis1=1, axis2=2)[:, None], _TINY)
        errors = alphas / own
        # Without QC i (rows), the error at QC j is (alpha_j - share_ij alpha_i) / own_ij.
        shares = inverse / own.mT
        scales = importance * pairs * (1 - identity) / np.square(np.maximum(own - shares * inverse, _TINY))
        press_without = (
            np.square(alphas) @ scales.mT
            - 2 * alphas * (alphas @ (scales * shares).mT)
            + np.square(alphas) * (scales * shares * shares).sum(axis=-1)[:, None]
        )
        press, fewest = np.square(errors) @ importance[:, None], FEWEST_FOR_A_CURVE * (place > 0)
        wins = (press < best) & (n_seen >= fewest)
        wins_without = (press_without < best_without) & (n_seen > fewest)
        for kept, new, where in (
            (best, press, wins),
            (chosen, place, wins),
            (weights, terms, wins),
            (best_without, press_without, wins_without),
            (held_out, errors, wins_without),
        ):
            np.copyto(kept, new, where=where)
    weights, curves = weights.reshape(-1, n_knots + 2), np.empty((means.size, len(kernels[0])))
    for place, kernel in enumerate(kernels):
        curves[chosen.ravel() == place] = weights[chosen.ravel() == place] @ kernel.T
    return curves + means.reshape(-1, 1), np.where(is_seen, held_out, np.nan).reshape(-1, n_knots)


def _level_at_the_ends(fitted: np.ndarray, seen_knots: np.ndarray, times: np.ndarray) -> np.ndarray:
    curves = fitted[:, seen_knots.shape[1] :]
    for find, is_beyond in ((np.nanargmin, np.less), (np.nanargmax, np.greater)):
        end = find(seen_knots, axis=1, keepdims=True)
        where = is_beyond(times, np.take_along_axis(seen_knots, end, axis=1))
        np.copyto(curves, np.take_along_axis(fitted, end, axis=1), where=where)
    return curves
