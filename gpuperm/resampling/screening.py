"""Counting in float32, with the counts of float64.

A count needs only the side of the threshold on which a draw falls. So each draw is sketched in float32, and
the few that land within a margin of the threshold, or fail a check, are worked out again in float64.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from gpuperm.execution.batches import Cost
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.device import Device

TRIAL_DRAWS = 8
"""So many of each feature's draws are made in both precisions, to measure the error."""

SAFETY = 200
"""The margin is at least this many times the largest error measured."""

MOST_MARGIN = 0.01
"""A feature that would need a wider one stays in float64."""

LEAST_FLOPS = 3e9
"""Less work than this in all does not repay the trial."""

LEAST_DRAWS = 16 * TRIAL_DRAWS


class Sketch(NamedTuple):
    """`values` (features, responses, draws) are good to float32, or not finite where a check failed.

    `exact(features, draws)` gives (responses, k) in float64, for k pairs of places along those two axes.
    """

    values: Array
    exact: Callable[[np.ndarray, np.ndarray], Array]


class Null(Protocol):
    """A null distribution, which gives any range of draws for any features."""

    cost: Cost

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        """The statistic, as features x responses x draws."""


@runtime_checkable
class SketchedNull(Null, Protocol):
    """`least_margin` is a share of the statistic's size. `most_doubts` is the share worth rechecking."""

    least_margin: float
    most_doubts: float

    def can_sketch(self, features: np.ndarray) -> bool: ...

    def sketch(self, device: Device, features: np.ndarray, start: int, stop: int) -> Sketch: ...


class Screen:
    """Draws of a null that are exact wherever that decides whether they reach the `thresholds`.

    `margins` are features x responses: NaN before the trial, and infinite for a feature kept in float64.
    """

    def __init__(self, null: SketchedNull, thresholds: np.ndarray) -> None:
        self.null, self.thresholds, self.cost = null, thresholds, null.cost
        self.margins = np.full(thresholds.shape, np.nan)

    def is_worthwhile(self, features: np.ndarray, draws: np.ndarray) -> bool:
        """For bringing those features to so many draws each."""
        is_kept = np.isinf(self.margins[features]).any(axis=1)
        return bool(
            draws.min() >= LEAST_DRAWS
            and draws.sum() * self.cost.per_value > LEAST_FLOPS
            and len(features) * self.cost.per_value > self.cost.per_draw  # a draw's own work is in float64
            and is_kept.mean() < 0.5
            and self.null.can_sketch(features)
        )

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        if len(untried := features[np.isnan(self.margins[features]).any(axis=1)]):
            self.margins[untried] = self._trial(device, untried)
        is_trusted = np.isfinite(self.margins[features]).all(axis=1)
        if is_trusted.all():
            return self._screened(device, features, start, stop)
        exact = self.null.draw(device, features[~is_trusted], start, stop)
        values = namespace(exact).empty((len(features), *exact.shape[1:]))
        values[device.upload(~is_trusted)] = exact
        if is_trusted.any():
            values[device.upload(is_trusted)] = self._screened(device, features[is_trusted], start, stop)
        return values

    def _trial(self, device: Device, features: np.ndarray) -> np.ndarray:
        exact = device.download(self.null.draw(device, features, 0, TRIAL_DRAWS))
        rough = device.download(self._sketch(device, features, 0, TRIAL_DRAWS).values)
        has_failed = ~np.isfinite(rough)
        with np.errstate(all="ignore"):
            typical = np.sqrt(np.mean(exact**2, axis=-1))
            errors = np.abs(rough - exact) / np.maximum(np.abs(exact), typical[..., None])
            shares = np.maximum(
                SAFETY * errors.max(axis=-1, where=~has_failed, initial=0), self.null.least_margin
            )
        is_trusted = (shares <= MOST_MARGIN) & (np.count_nonzero(has_failed, axis=-1) <= 1)
        return np.where(is_trusted, shares * np.fmax(typical, self.thresholds[features]), np.inf)

    def _sketch(self, device: Device, features: np.ndarray, start: int, stop: int) -> Sketch:
        with np.errstate(all="ignore"):  # what leaves the range of float32 is caught as not finite
            return self.null.sketch(device, features, start, stop)

    def _screened(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        rough, exact = self._sketch(device, features, start, stop)
        values, n_draws = rough.astype(np.float64, copy=False), stop - start
        bounds = self.thresholds[features].ravel(), self.margins[features].ravel()
        tests, draws = np.divmod(device.doubtful(values.reshape(-1, n_draws), *bounds), n_draws)
        places, draws = np.divmod(np.unique(tests // values.shape[1] * n_draws + draws), n_draws)
        allowed = self.null.most_doubts * n_draws
        # Ties with the observed value, for one, would all be in doubt.
        self.margins[features[np.bincount(places, minlength=len(features)) > 2 * allowed + 8]] = np.inf
        if len(places) > allowed * len(features) + 8:
            return self.null.draw(device, features, start, stop)
        size = max(1, device.batch_values // (4 * self.cost.feature_size))
        for first in range(0, len(places), size):
            pairs = places[first : first + size], draws[first : first + size]
            values[device.upload(pairs[0]), :, device.upload(pairs[1])] = exact(*pairs).T
        return values
