"""Normalise, log and differentiate measurements. Nothing here looks at y."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gpuperm.data.dataset import with_names
from gpuperm.data.fold_changes import scale_by_size
from gpuperm.data.history import History
from gpuperm.data.missing import MIN_OBSERVED, empty_rows, fill_values
from gpuperm.options import ModelOptions, PreparationOptions
from gpuperm.spectra import axis_of, gaps
from gpuperm_kernels.columns import feature_chunks

_FILLS = {
    "auto": "half the feature's minimum (its median, if it had values of 0 or less)",
    "half_min": "half the feature's minimum",
    "median": "the feature's median",
}
_UNUSABLE = {"constant": "were constant", "too_few_values": f"had fewer than {MIN_OBSERVED} values"}
_DERIVATIVES = ("smoothed", "replaced by their first derivative", "replaced by their second derivative")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Prepared:
    """Prepared measurements, with one column for each column of the input.

    Attributes
    ----------
    X
        A feature that is not `usable` is left as it came, so that the tests pass over it too. The
        tests also read from it what was done, so they report fold changes and gaps as measured.
    n_missing, status
        Per feature, before imputation. The status is ``usable``, ``constant`` or ``too_few_values``.
    steps
        What was done, as sentences for a methods paragraph.
    """

    X: pd.DataFrame
    n_missing: np.ndarray
    status: np.ndarray
    steps: tuple[str, ...]

    @property
    def usable(self) -> np.ndarray:
        return self.status == "usable"

    def __repr__(self) -> str:
        return "\n".join([f"{len(self.X)} samples x {self.usable.sum()} usable features", *self.steps])


def prepare(
    X: pd.DataFrame | ArrayLike,
    *,
    normalize: Literal["sum", "pqn"] | None = PreparationOptions.normalize,
    log: bool = PreparationOptions.log,
    snv: bool = PreparationOptions.snv,
    derivative: int | None = PreparationOptions.derivative,
    window: int = PreparationOptions.window,
    polyorder: int = PreparationOptions.polyorder,
    missing: str = ModelOptions.missing,
    impute: bool = False,
) -> Prepared:
    """Prepare X (samples x features), in the order of the parameters.

    Parameters
    ----------
    normalize
        Divide each sample by its total, or by its probabilistic quotient (Dieterle et al. 2006).
    log
        Take base-2 logarithms. A 0 becomes half the feature's smallest positive value.
    snv
        Centre and scale each sample: the standard normal variate.
    derivative, window, polyorder
        A Savitzky-Golay filter along each sample; derivative 0 only smooths.
    missing, impute
        How to fill gaps, which is done before `log`, `snv` and `derivative`, or if `impute` is set.
        Otherwise they stay NaN, and the tests fill them.
    """
    PreparationOptions.among(locals())
    frame = _as_frame(X)
    n_missing, status = _survey(frame, missing)
    usable = status == "usable"
    if not usable.any():
        raise ValueError(
            f"No feature varies and has {MIN_OBSERVED} values. Check what was read, with inspect."
        )
    counts = {why: np.count_nonzero(status == name) for name, why in _UNUSABLE.items()}
    steps = [f"Features that {why} ({count:,}) were left out." for why, count in counts.items() if count]
    if not (normalize or log or snv or impute) and derivative is None:  # a mapped file stays on disk
        return Prepared(X=frame.copy(deep=False), n_missing=n_missing, status=status, steps=tuple(steps))

    raw = frame.to_numpy(dtype=float, na_value=np.nan)
    # One memory order for every layout of the file, so that sums agree to the last digit.
    values, absent, dilutions = np.array(raw, order="C"), np.isnan(raw), None
    if normalize is not None:
        dilutions = _dilutions(values, normalize, frame.index)
        values /= dilutions[:, None]
        by = "its total" if normalize == "sum" else "its probabilistic quotient to the median sample (PQN)"
        steps.append(f"Each sample was divided by {by}.")
    if log and (values < 0).any():
        raise ValueError(
            f"{_first_cell(frame, values < 0)} is negative and has no logarithm. Leave out --log if the "
            "data are logged already, or declare a code for a gap with --missing-value."
        )
    zeros = (values == 0) & log
    values[zeros] = np.nan
    if impute or log or snv or derivative is not None:
        if zeros.any():
            floors = fill_values(values, "half_min")
            steps.append(
                f"Zeros ({zeros[:, usable].sum():,}) were replaced by "
                "half the feature's smallest positive value."
            )
        if absent.any():
            rule = "half_min" if missing == "auto" and not (values <= 0).any() else missing
            np.copyto(values, fill_values(values, missing), where=absent)
            steps.append(f"Missing values ({absent[:, usable].sum():,}) were replaced by {_FILLS[rule]}.")
        if zeros.any():
            np.copyto(values, floors, where=zeros)
    # A constant channel is still part of a spectrum, unless it is 0 and has no logarithm.
    present = usable if log else status != "too_few_values"
    if log:
        values[:, present] = np.log2(values[:, present])
        steps.append("Values were log2-transformed.")
    if snv:
        values[:, present] = _standard_normal_variate(values[:, present], frame.index)
        steps.append("Each sample was centred and scaled to its standard normal variate (SNV).")
    if derivative is not None:
        _savitzky_golay(values, present, frame.columns, derivative, window, polyorder)
        steps.append(
            f"The spectra were {_DERIVATIVES[derivative]} "
            f"(Savitzky-Golay, {window} points, order {polyorder})."
        )

    values[:, ~usable] = raw[:, ~usable]
    prepared = pd.DataFrame(values, frame.index, frame.columns, copy=False)
    scale = (
        "other" if snv or derivative else "log2" if log else scale_by_size(np.nanmax(raw[:, usable], axis=0))
    )
    History(scale, n_missing, status, dilutions, empty_rows(raw)).attach(prepared)
    return Prepared(X=prepared, n_missing=n_missing, status=status, steps=tuple(steps))


def _as_frame(X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    if np.ndim(X) != 2 or 0 in np.shape(X):
        raise ValueError(f"X has the shape {np.shape(X)}. Give a matrix of samples x features.")
    X = with_names(X)
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).rename(columns="x{}".format)
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise ValueError(f"The column {name} of X is not numeric. Leave it out.")
    return frame


def _first_cell(frame: pd.DataFrame, where: np.ndarray) -> str:
    i, j = np.unravel_index(np.argmax(where), where.shape)
    return f"The value of {frame.columns[j]} in sample {frame.index[i]}"


def _survey(frame: pd.DataFrame, missing: str) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's gaps and status. Judged as measured, since normalising makes a constant vary."""
    n_missing, is_constant = np.zeros(frame.shape[1], int), np.zeros(frame.shape[1], bool)
    is_plain = frame.dtypes.nunique() == 1 and isinstance(frame.dtypes.iloc[0], np.dtype)
    measured = frame.to_numpy() if is_plain else frame.to_numpy(dtype=float, na_value=np.nan)
    for features in feature_chunks(np.arange(frame.shape[1]), len(frame)):
        part = slice(features[0], features[-1] + 1)
        values = np.asarray(measured[:, part], dtype=float)
        if np.isinf(values).any():
            cell = _first_cell(frame.iloc[:, part], np.isinf(values))
            raise ValueError(f"{cell} is infinite. Replace it by a number or NaN.")
        absent = np.isnan(values)
        n_missing[part] = absent.sum(axis=0)
        is_constant[part] = np.ptp(np.where(absent, fill_values(values, missing), values), axis=0) == 0
    too_few = len(frame) - n_missing < MIN_OBSERVED
    return n_missing, np.select([too_few, is_constant], ["too_few_values", "constant"], "usable")


def _dilutions(values: np.ndarray, normalize: str, samples: pd.Index) -> np.ndarray:
    totals = np.nansum(values, axis=1)
    if (totals <= 0).any():
        raise ValueError(
            f"The values of sample {samples[np.argmax(totals <= 0)]} do not have a positive total, so it "
            "cannot be normalised. Drop the sample, or use --snv for spectra."
        )
    if normalize == "sum":
        return totals
    totals /= np.median(totals)  # keeps the units
    shares = np.where(values > 0, values / totals[:, None], np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of features never seen
        return totals * np.nanmedian(shares / np.nanmedian(shares, axis=0), axis=1)


def _standard_normal_variate(values: np.ndarray, samples: pd.Index) -> np.ndarray:
    flat = (values == values[:, :1]).all(axis=1)
    if flat.any():
        raise ValueError(f"Sample {samples[np.argmax(flat)]} is flat, so it has no SNV. Drop the sample.")
    return (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, ddof=1, keepdims=True)


def _savitzky_golay(
    values: np.ndarray, present: np.ndarray, names: pd.Index, derivative: int, window: int, polyorder: int
) -> None:
    """Filter in place, each unbroken stretch of the spectrum by itself, per unit of its axis."""
    from scipy.signal import savgol_filter

    if derivative not in (0, 1, 2) or window % 2 == 0 or not derivative <= polyorder < window:
        raise ValueError(
            "A Savitzky-Golay filter needs a derivative of 0, 1 or 2, a polyorder of at least that, "
            "and a larger, odd window; not "
            f"derivative {derivative}, polyorder {polyorder} and window {window}."
        )
    axis = axis_of(names)
    axis = np.arange(len(names), dtype=float) if axis is None else axis
    breaks = gaps(axis) | (present[1:] != present[:-1])
    for stretch in np.split(np.arange(len(names)), np.flatnonzero(breaks) + 1):
        if not present[stretch[0]]:
            continue
        if len(stretch) < window:
            raise ValueError(
                f"The spectrum from {names[stretch[0]]} to {names[stretch[-1]]} has {len(stretch)} points, "
                f"fewer than the window of {window}. Use a smaller --window, or leave that stretch out."
            )
        step = np.diff(axis[stretch]).mean() if derivative else 1.0
        values[:, stretch] = (
            savgol_filter(values[:, stretch], window, polyorder, derivative) / step**derivative
        )
