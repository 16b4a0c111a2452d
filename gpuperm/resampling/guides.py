"""The tails of the marginal test and of the feature null: a guide for each test, and its true statistic."""

from functools import cached_property
from typing import Protocol

import numpy as np

from gpuperm.data.permutations import Shuffles, Strata
from gpuperm.execution.workers import Work
from gpuperm.resampling.column_null import ColumnNull
from gpuperm.resampling.marginal import LEAST_VARIANCE, MarginalNull, _hc2_weights
from gpuperm.resampling.tail_estimate import Tail
from gpuperm_kernels.arrays import row_squares
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.device import Device
from gpuperm_kernels.recipe import Readout
from gpuperm_kernels.splitting import Guide

CALIBRATION_DRAWS = 64

FORM_SHARES = np.linspace(0, 1, 5)
"""How much of a refit guide's denominator may follow the permuted column."""

LARGEST_FORM = 1500
"""With more samples the denominator hardly varies, and following it would take much memory."""

HEAVY_KURTOSIS = 6

DEEPEST_Z = 11.5

_NO_FORM = np.empty((0, 0))


class Tails(Protocol):
    """Tests are given as their `features` and `responses`."""

    shuffles: Shuffles
    work: Work
    n_calibrating: int

    def describe(
        self, device: Device, features: np.ndarray, responses: np.ndarray, thresholds: np.ndarray
    ) -> list[Tail]: ...

    def read(
        self, device: Device, features: np.ndarray, responses: np.ndarray, orders: np.ndarray
    ) -> np.ndarray:
        """(tests, draws): the statistic of each test under its own `orders` (tests, draws, samples)."""


def smallest_p_values(strata: Strata, rows: np.ndarray) -> np.ndarray:
    """One over each row's arrangements; or two, if its negative is among them and so ties with it."""
    starts = np.broadcast_to(strata.starts, rows.shape)
    rising, falling = (np.take_along_axis(v, np.lexsort((v, starts)), axis=1) for v in (rows, -rows))
    is_symmetric = np.abs(rising - falling).max(axis=1) <= 1e-9 * np.ptp(rows, axis=1)
    return (1 + is_symmetric) / strata.count_arrangements(rows)


class MarginalTails:
    """The guide is the statistic itself, except that it does not project covariates out again."""

    work: Work = "host"
    n_calibrating = 0

    def __init__(self, null: MarginalNull) -> None:
        assert isinstance(null.permutations, Shuffles)  # an enumeration leaves nothing to estimate
        self.null, self.shuffles = null, null.permutations
        self.strata = Strata(self.shuffles.stratum_starts)

    def describe(
        self, device: Device, features: np.ndarray, responses: np.ndarray, thresholds: np.ndarray
    ) -> list[Tail]:
        null, y = self.null, self.null.responses
        rows = null.columns.take(features)
        rows /= np.sqrt(row_squares(rows))[:, None]
        if null.equal_variance:
            values, constant, unit = np.stack([y, 0 * y, 0 * y], axis=-1), 1 / len(y), len(y) ** -0.5
        else:
            weights = _hc2_weights(y, null.nuisance.free_shares)
            values = np.stack([y, weights, (2 * weights - null.weighted_squares) * y], axis=-1)
            constant, unit = 0.0, 1.0
        has_outliers = len(y) * np.sum(y**4, axis=0) > HEAVY_KURTOSIS
        has_outliers &= [len(np.unique(own)) > 2 for own in y.T]
        smallest, least = smallest_p_values(self.strata, y.T), LEAST_VARIANCE / len(y)
        return [
            Tail(
                Guide(row, values[:, response], _NO_FORM, constant, least),
                threshold,
                unit,
                smallest[response],
                is_exact=not null.nuisance.n_covariates,
                has_outliers=has_outliers[response],
            )
            for row, response, threshold in zip(rows, responses, thresholds, strict=True)
        ]

    def read(
        self, device: Device, features: np.ndarray, responses: np.ndarray, orders: np.ndarray
    ) -> np.ndarray:
        """On the host: these are a few small products."""
        null, host, values = self.null, CpuDevice(), np.empty(orders.shape[:2])
        for feature in np.unique(features):
            own = np.flatnonzero(features == feature)
            permuted = null.responses.T[:, orders[own].reshape(-1, orders.shape[2])]
            adjusted = [null.nuisance.after_shuffling(host, y, keep_length=True).T for y in permuted]
            read = null.read(host, np.array([feature]), adjusted)[0].reshape(len(adjusted), len(own), -1)
            values[own] = read[responses[own], np.arange(len(own))]
        return values


class RefitTails:
    """With A the inverse of K without the feature, the refit of a permuted column b is close to b'Af, over
    |Ab| if it is studentized, and otherwise over 1 + b'Ab. The fitted values f move a little with b, so
    the guide's direction, and its share of that denominator, are fitted to some true refits.
    """

    work: Work = "double"
    n_calibrating = CALIBRATION_DRAWS

    def __init__(self, null: ColumnNull) -> None:
        self.null, self.pool, self.observed = null, null.refits.pool, null.refits.pool.observed
        self.shuffles, self.strata = null.shuffles, Strata(null.shuffles.stratum_starts)
        self.is_studentized = self.pool.statistic == Readout.STUDENTIZED

    def _solve(self, rows: np.ndarray) -> np.ndarray:
        """K⁺ times each of the rows, which are free of the nuisance."""
        factorization = self.observed.factorization
        inside = rows @ factorization.vectors
        solved = inside / factorization.eigenvalues @ factorization.vectors.T
        if factorization.ridge and self.observed.n_outside:
            solved += (rows - inside @ factorization.vectors.T) / factorization.ridge
        return solved

    @cached_property
    def _directions(self) -> np.ndarray:
        """Responses x candidates x samples: what a guide may be made of, besides its own column."""
        observed, (scores, duals, _, loadings) = self.observed, self.observed.components
        vectors, response_map = observed.factorization.vectors, self.null.response_map
        y, fitted, dual, inside = (
            (each @ response_map).T
            for each in (
                observed.responses,
                vectors @ (scores @ loadings),
                vectors @ (duals @ loadings),
                vectors @ observed.fitted,
            )
        )
        removed = self._solve((vectors @ observed.removed[:, :2]).T)
        more = [np.broadcast_to(row, y.shape) for row in removed]
        return np.stack([y, fitted, dual, inside, self._solve(y), self._solve(fitted), *more], axis=1)

    @cached_property
    def _inverse(self) -> np.ndarray:
        return self._solve(self.observed.nuisance.residualize(np.eye(len(self.strata.starts))))

    @cached_property
    def _squared_inverse(self) -> np.ndarray:
        return self._inverse @ self._inverse

    def describe(
        self, device: Device, features: np.ndarray, responses: np.ndarray, thresholds: np.ndarray
    ) -> list[Tail]:
        members, orders = (
            np.searchsorted(self.pool.features, features),
            self.null.shuffles.on_host(0, CALIBRATION_DRAWS),
        )
        refits = device.download(self.null.refit(device, members, device.upload(orders)))
        refits, columns = refits[np.arange(len(members)), responses], self.pool.columns.take(members)
        units = np.maximum(np.sqrt(np.mean(refits**2, axis=1)), 1e-150)
        refits /= units[:, None]
        solved, permuted = self._solve(columns), columns[:, orders]
        candidates = np.concatenate(
            [self._directions[responses], np.stack([columns, solved], axis=1)], axis=1
        )
        candidates /= np.maximum(np.linalg.norm(permuted @ candidates.mT, axis=1), 1e-150)[..., None]
        products = permuted @ candidates.mT

        mixes, misfits = _fit(products, refits[..., None])
        mixes, forms = mixes[..., 0], [(_NO_FORM, 1.0)] * len(members)
        # A misfit of δ blurs log p by δz², so a plain direction often serves.
        is_blurred = misfits[:, 0] * np.minimum(thresholds / units, DEEPEST_Z) ** 2 > 1
        slack = self.null.refits.slack[members]
        for test in np.flatnonzero(is_blurred & (slack > 0) & (columns.shape[1] <= LARGEST_FORM)):
            form = self._form(solved[test] / slack[test] ** 0.5)
            squares = np.einsum("dn,dn->d", permuted[test] @ form, permuted[test])
            denominators = np.sqrt(1 + FORM_SHARES * (squares[:, None] / squares.mean() - 1))
            options, left = _fit(products[test], refits[test, :, None] * denominators)
            if share := FORM_SHARES[best := np.argmin(left.round(6))]:
                misfits[test] = left[best]
                mixes[test], forms[test] = options[:, best], (form * (share / squares.mean()), 1 - share)

        weights = (mixes[:, None] @ candidates)[:, 0]
        values, smallest = (
            np.pad(columns[..., None], [(0, 0), (0, 0), (0, 2)]),
            smallest_p_values(self.strata, columns),
        )
        return [
            Tail(
                Guide(weights[k], values[k], *forms[k], 1e-12),
                thresholds[k],
                units[k],
                smallest[k],
                misfit=misfits[k, 0],
            )
            for k in range(len(members))
        ]

    def _form(self, added: np.ndarray) -> np.ndarray:
        """A² or A, where A = K⁺ + `added` `added`'."""
        if not self.is_studentized:
            return self._inverse + np.outer(added, added)
        pair = np.stack([added, self._inverse @ added + added * (added @ added / 2)])
        return self._squared_inverse + pair.T @ pair[::-1]

    def read(
        self, device: Device, features: np.ndarray, responses: np.ndarray, orders: np.ndarray
    ) -> np.ndarray:
        values = self.null.refit(device, np.searchsorted(self.pool.features, features), device.upload(orders))
        return device.download(values)[np.arange(len(features)), responses]


def _fit(products: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Least squares of each target (..., draws, k): its coefficients, and the root mean square left.

    The coefficients are rounded, so that a back end's last digits do not send the search another way.
    """
    gram = products.mT @ products + 1e-6 * np.eye(products.shape[-1])
    mixes = np.round(np.linalg.solve(gram, products.mT @ targets) * 1024) / 1024
    return mixes, np.sqrt(np.mean((targets - products @ mixes) ** 2, axis=-2))
