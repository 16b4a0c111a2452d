"""`clean`: correct drift by the pooled QCs, and filter features by the QCs and the blanks."""

from dataclasses import dataclass
from numbers import Real
from shlex import quote
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gpuperm.data.history import History
from gpuperm.data.normalising import median_of_observed
from gpuperm.quality.drift import FEWEST_FOR_A_CURVE, FEWEST_FOR_A_LEVEL, fit_drift
from gpuperm.wording import counted, some

if TYPE_CHECKING:
    from gpuperm.tables import Table
    from gpuperm.tables.injections import Injections

FEWEST_FOR_AN_RSD = 3
USUAL_RSD, USUAL_BLANK_RATIO = 30, 3
"""The limits that the notes suggest."""

FAILED_INJECTION = 2.0
"""A QC whose typical feature is this many times above or below those of the other QCs in its batch."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Cleaned:
    """A table's measurements after quality control.

    Attributes
    ----------
    X
        For `prepare` or the tests, which read from it why a feature was filtered out. Such a feature keeps
        its column, emptied.
    qcs
        Each corrected by a fit that did not see it, as a study sample is. A batch's first and last
        are left out.
    features
        A row per feature, with its ``status``, and where the controls allow it ``qc_rsd_before`` and
        ``qc_rsd`` (in percent) and ``blank_ratio``.
    levels
        The value to which each feature's QCs were brought; None if nothing was corrected.
    steps, notes
        Sentences on what was done, and on what could be done.
    """

    X: pd.DataFrame
    qcs: pd.DataFrame
    features: pd.DataFrame
    levels: np.ndarray | None
    steps: tuple[str, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join([*self.steps, *self.notes]) or "Nothing was corrected or filtered."


def clean(table: "Table", *, max_rsd: float | None = None, min_blank_ratio: float | None = None) -> Cleaned:
    """Correct the drift of a table that was read with `order` or `batch`, and filter its features.

    Parameters
    ----------
    max_rsd
        Filter out a feature whose relative standard deviation in the QCs is larger: 30 or 0.3 is 30%.
    min_blank_ratio
        Filter out a feature whose mean in the samples is less than this many times that in the blanks.
    """
    for name, limit in (("max_rsd", max_rsd), ("min_blank_ratio", min_blank_ratio)):
        if limit is not None and not (isinstance(limit, Real) and 0 < limit < np.inf):
            raise ValueError(f"{name} must be a number above 0, not {limit!r}.")
    X, runs = table.X, table.injections
    qcs, blanks = (X.iloc[:0], X.iloc[:0]) if runs is None else (runs.qcs, runs.blanks)
    _check_controls(qcs, blanks, max_rsd, min_blank_ratio)
    columns, steps, notes, levels = {}, [], [], None
    if len(blanks):
        columns["blank_ratio"] = _blank_ratios(X, blanks)
    if runs is not None and runs.declared and len(qcs):
        levels = median_of_observed(np.where(qcs > 0, qcs, np.nan), axis=0)
        X, qcs = corrected(X, runs, levels)
        qcs, notes = qcs.loc[_between_others(runs)], _failed_injection_note(runs)
        columns["qc_rsd_before"] = rsd_of(runs.qcs.loc[qcs.index].to_numpy())
    if len(qcs) >= FEWEST_FOR_AN_RSD:
        columns["qc_rsd"] = rsd_of(qcs.to_numpy())
    features = pd.DataFrame({"status": "usable", **columns}, X.columns)
    if runs is not None:
        if levels is not None:
            steps.append(_correction_in_words(runs, features))
        notes += _drift_advice(runs)

    if min_blank_ratio is not None:
        is_out = features["blank_ratio"] < min_blank_ratio
        features.loc[is_out, "status"] = "in_blanks"
        steps.append(
            f"The blank filter took out {counted(is_out.sum(), 'feature')} with a mean under "
            f"{min_blank_ratio:g} times that of the {counted(len(blanks), 'blank')}."
        )
    if max_rsd is not None:
        percent = max_rsd if max_rsd > 1 else 100 * max_rsd
        is_out = (features["qc_rsd"] > percent) & (features["status"] == "usable")
        features.loc[is_out, "status"] = "unstable_in_qcs"
        steps.append(
            f"The QC filter took out {counted(is_out.sum(), 'feature')} with an RSD above {percent:g}%."
        )
        if n_unjudged := (features["qc_rsd"].isna() & (features["status"] == "usable")).sum():
            notes.append(f"{counted(n_unjudged, 'feature')} had too few QC values for an RSD, and stayed in.")
    notes += _filter_advice(features, max_rsd, min_blank_ratio)
    X = _without_filtered(X, features["status"].to_numpy(str))
    return Cleaned(X=X, qcs=qcs, features=features, levels=levels, steps=tuple(steps), notes=tuple(notes))


def corrected(X: pd.DataFrame, runs: "Injections", levels: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The samples and the held-out QCs, with each batch's curves through its QCs brought to the `levels`."""
    values, qcs = X.to_numpy(float, copy=True), runs.qcs.to_numpy(float, copy=True)
    if (values < 0).any() or (qcs < 0).any():
        raise ValueError(
            "Drift is corrected in peak areas or heights, but some values are negative. Give them as "
            "measured, before any logarithm, or declare a code for a gap with --missing-value."
        )
    names, is_timed = X.index.append(runs.qcs.index), "order" in runs.declared
    times = runs.order[names].to_numpy() if runs.order is not None and is_timed else np.zeros(len(names))
    batches = _batches(runs, names)
    is_qc = np.arange(len(names)) >= len(X)
    _check_qcs_per_batch(batches, is_qc, FEWEST_FOR_A_CURVE if is_timed else FEWEST_FOR_A_LEVEL)
    for batch in batches.unique():
        rows, qc_rows = np.split((batches == batch).to_numpy(), [len(X)])
        logs = np.log(np.where(qcs[qc_rows] > 0, qcs[qc_rows], np.nan) / levels)
        drift = fit_drift(times[is_qc][qc_rows], logs, times[~is_qc][rows])
        values[rows] /= np.exp(np.nan_to_num(drift.curves))
        qcs[qc_rows] = np.where(np.isnan(drift.held_out), qcs[qc_rows], levels * np.exp(drift.held_out))
    return pd.DataFrame(values, X.index, X.columns, copy=False), pd.DataFrame(qcs, runs.qcs.index, X.columns)


def rsd_of(qcs: np.ndarray) -> np.ndarray:
    """In percent, of each column's positive values."""
    detected = pd.DataFrame(np.where(qcs > 0, qcs, np.nan))
    return (100 * detected.std() / detected.mean()).where(detected.count() >= FEWEST_FOR_AN_RSD).to_numpy()


def _between_others(runs: "Injections") -> pd.Index:
    """The QCs that lie between others, as samples do. Holding out the rest would test extrapolation."""
    names = runs.qcs.index
    if runs.order is None or "order" not in runs.declared:
        return names
    times = runs.order[names]
    first, last = (times.groupby(_batches(runs, names)).transform(end) for end in ("min", "max"))
    inner = names[(first < times) & (times < last)]
    return inner if len(inner) >= FEWEST_FOR_AN_RSD else names


def _blank_ratios(X: pd.DataFrame, blanks: pd.DataFrame) -> np.ndarray:
    """An undetected peak counts as 0, so a feature that no blank shows has an infinite ratio."""
    in_samples, in_blanks = (part.sum().to_numpy(float) / len(part) for part in (X, blanks))
    return np.divide(in_samples, in_blanks, out=np.full(len(in_blanks), np.inf), where=in_blanks > 0)


def _batches(runs: "Injections", names: pd.Index) -> pd.Series:
    if runs.batch is None:
        return pd.Series("", names)
    if (batches := runs.batch[names]).isna().any():
        raise ValueError(
            f"The batch '{batches.name}' is missing for {some(names[batches.isna()])}. Fill it in, or name "
            "the column that holds the batches of the samples and the QCs with --batch."
        )
    return batches


def _check_controls(
    qcs: pd.DataFrame, blanks: pd.DataFrame, max_rsd: float | None, min_blank_ratio: float | None
) -> None:
    advice = "Name them, as in --{} type={}; a sample sheet must list them too."
    if max_rsd is not None and len(qcs) < FEWEST_FOR_AN_RSD:
        raise ValueError(
            f"--max-rsd needs at least {FEWEST_FOR_AN_RSD} pooled QCs, and the table has {len(qcs)}. "
            + advice.format("qc", "QC")
        )
    if min_blank_ratio is not None and not len(blanks):
        raise ValueError(
            f"--min-blank-ratio needs blanks, and none was found. {advice.format('blank', 'Blank')}"
        )


def _check_qcs_per_batch(batches: pd.Series, is_qc: np.ndarray, fewest: int) -> None:
    counts = pd.Series(is_qc).groupby(batches.to_numpy()).sum()
    if (counts >= fewest).all():
        return
    few = [f"{batches.name} {batch} has {count}" for batch, count in counts[counts < fewest].items()]
    found = f"there are {counts.sum()}" if batches.name is None else ", ".join(few[:5])
    remedy = (
        f"Leave out --order; --batch alone levels batches that have {FEWEST_FOR_A_LEVEL}, and --blocks"
        if fewest == FEWEST_FOR_A_CURVE
        else "Leave out --batch; --blocks"
    )
    raise ValueError(
        f"There are too few QCs to correct drift: each batch needs {fewest}, but {found}. "
        f"{remedy} adjusts for batches without any."
    )


def _failed_injection_note(runs: "Injections") -> list[str]:
    detected = runs.qcs.where(runs.qcs > 0)
    typical = detected.groupby(_batches(runs, detected.index).to_numpy()).transform("median")
    ratios = median_of_observed((detected / typical).to_numpy(), axis=1)
    failed = detected.index[~(np.abs(np.log(ratios)) < np.log(FAILED_INJECTION))]
    if not len(failed):
        return []
    return [
        f"The QCs {some(failed)} are more than {FAILED_INJECTION:g} times above or below the others of their "
        "batch, and bend the correction. If their injection failed, leave them out with --ignore."
    ]


def _correction_in_words(runs: "Injections", features: pd.DataFrame) -> str:
    within = "" if runs.batch is None else f" within each {runs.batch.name}"
    how = (
        f"Drift was corrected{within} by a cubic smoothing spline through the logarithms of {len(runs.qcs)} "
        "pooled QCs, whose smoothness was chosen for each feature by leave-one-out cross-validation."
        if "order" in runs.declared
        else f"Each feature was divided{within} by its geometric mean in the pooled QCs ({len(runs.qcs)})."
    )
    if "qc_rsd" not in features:
        return how
    before, after = features[["qc_rsd_before", "qc_rsd"]].median()
    return (
        f"{how} The median RSD of the QCs, each left out of the fit, went from {before:.1f}% to {after:.1f}%."
    )


def _drift_advice(runs: "Injections") -> list[str]:
    if runs.declared and not len(runs.qcs):
        return ["No pooled QCs were found, so drift was not corrected. Name them, as in --qc type=QC."]
    if not runs.declared and runs.order is not None and len(runs.qcs) >= FEWEST_FOR_A_CURVE:
        return [f"The {len(runs.qcs)} QCs can correct drift: add --order {quote(str(runs.order.name))}."]
    return []


def _filter_advice(features: pd.DataFrame, max_rsd: float | None, min_blank_ratio: float | None) -> list[str]:
    notes, kept = [], features[features["status"] == "usable"]
    if min_blank_ratio is None and "blank_ratio" in kept:
        count = (kept["blank_ratio"] < USUAL_BLANK_RATIO).sum()
        notes += [
            f"{counted(count, 'feature')} had a mean under {USUAL_BLANK_RATIO} times that of the blanks. "
            f"To filter such features out, add --min-blank-ratio {USUAL_BLANK_RATIO}."
        ] * bool(count)
    if max_rsd is None and "qc_rsd" in kept:
        count = (kept["qc_rsd"] > USUAL_RSD).sum()
        notes += [
            f"{counted(count, 'feature')} had an RSD above {USUAL_RSD}% in the QCs. "
            f"To filter such features out, add --max-rsd {USUAL_RSD}."
        ] * bool(count)
    return notes


def _without_filtered(X: pd.DataFrame, status: np.ndarray) -> pd.DataFrame:
    if (is_kept := status == "usable").all():
        return X
    if not is_kept.any():
        raise ValueError("The filters leave no feature. Raise --max-rsd, or lower --min-blank-ratio.")
    emptied = pd.DataFrame(np.where(is_kept, X.to_numpy(float), np.nan), X.index, X.columns, copy=False)
    History(n_missing=X.isna().sum().to_numpy(), status=status).attach(emptied)
    return emptied
