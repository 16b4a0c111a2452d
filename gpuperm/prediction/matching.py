"""Find a model's features among the columns of a new table."""

import numpy as np
import pandas as pd

from gpuperm.spectra import axis_of
from gpuperm.wording import some

SAME_POSITION = 0.05
"""Of a spectrum's step. Programs round the same axis in different ways."""

SAME_MASS = 0.01
"""In m/z."""


def places_of(features: np.ndarray, needed: np.ndarray, columns: pd.Index) -> np.ndarray:
    """Each feature's column: by name, or on a spectrum by position. -1 if absent and not needed."""
    names = columns.map(str)
    if names.equals(pd.Index(features)):
        return np.arange(len(features))
    if names.equals(pd.Index([f"x{place}" for place in range(len(features))])):  # a file without names
        return np.arange(len(features))
    if len(twice := names[names.duplicated() & names.isin(features)]):
        raise ValueError(f"The new samples have more than one feature named {some(twice.unique())}.")
    places = pd.Series(np.arange(len(names)), names)[~names.duplicated()].reindex(features, fill_value=-1)
    if (places[needed] >= 0).all():
        return places.to_numpy()
    found, shift = places.to_numpy(), ""
    if (axis := axis_of(features)) is not None:
        on_axis = np.flatnonzero(
            names.str.contains(r"^\D{0,4}\d")
        )  # not a reference value beside the spectrum
        if (new_axis := axis_of(names[on_axis])) is not None:
            found, shift = _by_position(axis, new_axis, on_axis)
    if not len(absent := features[needed & (found < 0)]):
        return found
    others = names.delete(found[found >= 0])
    advice = shift or (
        f"They have {some(others, 3)} instead. " * bool(len(others))
        + "Features are matched by name. If these were sought and not detected, add them as empty columns."
    )
    raise ValueError(
        f"The new samples lack {len(absent):,} of the model's {needed.sum():,} features: {some(absent)}. "
        + advice
    )


def _by_position(axis: np.ndarray, new_axis: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, str]:
    """The columns, and in words how the axes differ."""
    order, step = np.argsort(new_axis), np.median(np.abs(np.diff(axis)))
    nearest = order[np.rint(np.interp(axis, new_axis[order], np.arange(len(order)))).astype(int)]
    found = np.where(np.abs(new_axis[nearest] - axis) <= SAME_POSITION * step, columns[nearest], -1)
    spans = [f"{one[0]:g} to {one[-1]:g} in {len(one):,} points" for one in (new_axis, axis)]
    shifts = np.sort(new_axis) - np.sort(axis) if len(new_axis) == len(axis) else np.array([0, np.inf])
    how = f"is shifted by {shifts.mean():+g}: it runs" if np.ptp(shifts) < SAME_POSITION * step else "runs"
    return found, (
        f"Their axis {how} from {spans[0]}, and the model's from {spans[1]}. Measure or interpolate them on "
        "the model's axis."
    )


def check_masses(features: np.ndarray, masses: np.ndarray, new_masses: np.ndarray) -> None:
    """Programs number their peaks anew in each export, so the same name can be another compound."""
    if (differs := np.abs(new_masses - masses) > SAME_MASS).any():
        first = np.argmax(differs)
        raise ValueError(
            f"The m/z of {differs.sum():,} features has shifted: {some(features[differs])}. The first is "
            f"{new_masses[first]:.4f}, and {masses[first]:.4f} in the model. If the peaks were numbered "
            "anew, integrate the new samples with the training samples' peak list."
        )
