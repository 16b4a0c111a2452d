"""Steps that work along each sample: normalisation, scatter corrections and derivatives."""

import numpy as np
import pandas as pd

from gpuperm.spectra import axis_of, gaps


def totals_of(values: np.ndarray, samples: pd.Index) -> np.ndarray:
    totals = np.nansum(values, axis=1)
    if (totals <= 0).any():
        raise ValueError(
            f"The values of sample {samples[np.argmax(totals <= 0)]} do not have a positive total, so it "
            "cannot be normalised. Drop the sample, or use --snv for spectra."
        )
    return totals


def median_of_observed(values: np.ndarray, axis: int) -> np.ndarray:
    """NumPy's `nanmedian` to the last digit, but several times as fast; NaN where nothing was observed."""
    ordered = np.sort(values, axis=axis)  # NaN sorts last
    n_observed = np.count_nonzero(~np.isnan(values), axis=axis, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, at, axis) for at in ((n_observed - 1) // 2, n_observed // 2))
    return ((lower + upper) / 2).squeeze(axis)


def standard_normal_variate(values: np.ndarray, samples: pd.Index) -> np.ndarray:
    _refuse_flat(values, samples, "SNV")
    return (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, ddof=1, keepdims=True)


def scatter_corrected(values: np.ndarray, reference: np.ndarray, samples: pd.Index) -> np.ndarray:
    """Each sample less its offset and over its gain, from a straight line fitted against the `reference`."""
    _refuse_flat(values, samples, "scatter correction")
    centred, shape = values - values.mean(axis=1, keepdims=True), reference - reference.mean()
    with np.errstate(invalid="ignore"):
        gains = centred @ shape / (shape @ shape)
    if not (gains > 0).all():
        raise ValueError(
            f"Sample {samples[np.argmin(gains > 0)]} does not rise and fall with the mean spectrum, so it "
            "has no scatter correction. Drop the sample, or use --snv."
        )
    return centred / gains[:, None] + reference.mean()


def _refuse_flat(values: np.ndarray, samples: pd.Index, step: str) -> None:
    flat = (values == values[:, :1]).all(axis=1)
    if flat.any():
        raise ValueError(f"Sample {samples[np.argmax(flat)]} is flat, so it has no {step}. Drop the sample.")


def savitzky_golay(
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
