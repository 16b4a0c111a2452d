"""The check that a GPU must pass before it is used."""

import numpy as np

from gpuperm_kernels.columns import HeldColumns
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.device import Device
from gpuperm_kernels.factorization import decompose
from gpuperm_kernels.nuisance import Nuisance
from gpuperm_kernels.recipe import Readout, Recipe
from gpuperm_kernels.refits.column import ColumnRefits
from gpuperm_kernels.refits.observed import Observed
from gpuperm_kernels.refits.pool import make_pool
from gpuperm_kernels.refits.response import ResponseRefits
from gpuperm_kernels.ridge import RIDGE_GRID


def disagreement(device: Device) -> str | None:
    """Compare each of the device's kernels with the CPU's, on a few refits."""
    for (name, actual), expected in zip(
        _samples(device).items(), _samples(CpuDevice()).values(), strict=True
    ):
        if actual.shape != expected.shape or not np.allclose(actual, expected, rtol=1e-8, atol=0):
            return f"its {name} differ from the CPU's."
    return None


def _samples(device: Device) -> dict[str, np.ndarray]:
    rows = np.random.default_rng(0).standard_normal((41, 20))
    rows -= rows.mean(axis=1, keepdims=True)
    columns, members, stratum_starts = HeldColumns(rows[1:]), np.arange(3), np.zeros(20, np.uint32)
    observed = Observed(
        columns, decompose(columns), rows[:1].T, Recipe(2, 1, ridges=RIDGE_GRID), Nuisance.of(stratum_starts)
    )
    positions, counters = device.upload(np.arange(20, dtype=np.int32)[None]), device.upload(members)
    orders = device.shuffle(positions, 0 * counters, counters, 1, device.upload(stratum_starts))
    refits = ColumnRefits(make_pool(observed, members, Readout.STUDENTIZED, refit_osc=True))
    responses = ResponseRefits(
        observed.plain_factorization.singular_values,
        observed.nuisance.n_directions,
        1,
        observed.recipe,
        Readout.BETA_B,
    )
    slopes = device.upload(rows)
    results = {
        "permutations": orders,
        "t statistics": device.studentize(slopes, slopes * slopes, slopes, (0.5, 1e-3, 0.0)),
        "column refits": refits.fused(device, members, orders),
        "response refits": responses.fused(device, device.upload(observed.fitted[None]))[1],
    }
    totals, hits = device.count(device.upload(rows), rows[:, 0], np.arange(len(rows)))
    maxima = device.count_maxima(device.upload(rows), np.abs(rows[:, 0]), device.upload(np.zeros(20)))
    doubts = device.doubtful(device.upload(rows), np.abs(rows[:, 0]), np.full(len(rows), 0.1))
    counts = np.concatenate([totals[0], totals[2], hits.ravel(), maxima, doubts])
    return {name: device.download(values) for name, values in results.items()} | {"counts": counts}
