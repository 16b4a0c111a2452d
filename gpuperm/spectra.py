"""Recognise feature names that form a spectral axis, and describe sets of them as intervals."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

_UNITS = r"nm|ppm|[uµ]m|cm-1|cm⁻¹|1/cm"
# R writes the header 1100 as X1100. A lower-case x marks the columns of an unnamed array.
_POSITION = re.compile(rf"(?:X|nm|ppm)?[ _]?(-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)[ _]?({_UNITS})?")
_NUMBERED = re.compile(r"(\D*)(\d+(?:\.\d+)?)(\D*)")
_LIMITS = re.compile(r" *(-?\d+(?:\.\d+)?) *(?:\.\.|[-–:]|to) *(-?\d+(?:\.\d+)?) *")
_FEWEST_POINTS = 8
_LARGEST_STEP_RATIO = 1.5  # headers are rounded, so steps of 2 and 3 can alternate
_SMALLEST_REGULAR_SHARE = 0.9  # the rest may be cut-out regions, such as water in NMR
_LOWEST_UNIT_STEP_START = 20  # integers that count up from below this are positions or ids
_GAP_IN_STEPS = 2.5


def axis_of(feature_names: Iterable[object]) -> np.ndarray | None:
    """The wavelengths, wavenumbers or shifts that the names spell; None if they are not a spectrum.

    A spectrum is strictly monotone and regularly sampled, apart from a few gaps.
    """
    positions = []
    for name in feature_names:
        match = _POSITION.fullmatch(str(name).strip())
        if match is None:
            return None
        positions.append(float(match[1].replace(",", ".")))
    if len(positions) < _FEWEST_POINTS:
        return None
    axis = np.array(positions)
    steps = np.diff(axis) * np.sign(axis[-1] - axis[0])
    if not (steps > 0).all():
        return None
    if np.median(steps) == 1 and (axis % 1 == 0).all() and axis.min() < _LOWEST_UNIT_STEP_START:
        return None
    regular = np.maximum(steps[1:], steps[:-1]) <= _LARGEST_STEP_RATIO * np.minimum(steps[1:], steps[:-1])
    return axis if regular.mean() >= _SMALLEST_REGULAR_SHARE else None


def numbered_axis(feature_names: Iterable[object]) -> np.ndarray | None:
    """The numbers in names such as wl1, wl2, ...; None unless they share their text and run one way."""
    texts, numbers = set(), []
    for name in feature_names:
        if (match := _NUMBERED.fullmatch(str(name).strip())) is None:
            return None
        texts.add((match[1], match[3]))
        numbers.append(float(match[2]))
    steps = np.diff(numbers)
    is_ordered = len(numbers) >= _FEWEST_POINTS and ((steps > 0).all() or (steps < 0).all())
    return np.array(numbers) if is_ordered and len(texts) == 1 else None


def axis_label(feature_name: object) -> str:
    """With the unit that a name such as ``1100 nm`` ends with."""
    match = _POSITION.fullmatch(str(feature_name).strip())
    return "Spectral position" + (f" ({match[2]})" if match and match[2] else "")


def gaps(axis: np.ndarray) -> np.ndarray:
    """For each pair of neighbouring points, whether a region was cut out between them."""
    steps = np.abs(np.diff(axis))
    if len(steps) < 2:
        return np.zeros(len(steps), dtype=bool)
    padded = np.pad(steps, 1, mode="reflect")
    return steps > _GAP_IN_STEPS * np.minimum(padded[:-2], padded[2:])


def bands(axis: np.ndarray, count: int) -> list[np.ndarray]:
    """The points of `count` bands of nearly equal size. None spans a gap, and every region has one."""
    regions = np.split(np.arange(len(axis)), np.flatnonzero(gaps(axis)) + 1)
    sizes, shares = np.array([len(region) for region in regions]), np.ones(len(regions), int)
    for _ in range(count - len(regions)):
        shares[(sizes / shares).argmax()] += 1
    return [
        band for region, share in zip(regions, shares, strict=True) for band in np.array_split(region, share)
    ]


def intervals(axis: ArrayLike, mask: ArrayLike) -> list[tuple[float, float]]:
    """The first and last position of each unbroken run of `mask`, in the order of the axis."""
    axis, mask = np.asarray(axis, dtype=float), np.asarray(mask, dtype=bool)
    if axis.shape != mask.shape:
        raise ValueError(
            f"The mask has shape {mask.shape} and the axis {axis.shape}: give one flag per point."
        )
    joined = mask[:-1] & mask[1:] & ~gaps(axis)
    firsts = axis[mask & ~np.r_[False, joined]]
    lasts = axis[mask & ~np.r_[joined, False]]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


def spell(interval: tuple[float, float]) -> str:
    """An interval as text: ``1898–1922``, or ``2108`` for a single point."""
    first, last = interval
    return f"{first:g}" if first == last else f"{first:g}{' to ' if min(interval) < 0 else '–'}{last:g}"


def read_limits(text: str) -> list[tuple[float, float]] | None:
    """The intervals in ``930..1000,1100-1200``; None if the text is something else."""
    matches = [_LIMITS.fullmatch(part) for part in text.split(",")]
    return [(float(match[1]), float(match[2])) for match in matches if match] if all(matches) else None
