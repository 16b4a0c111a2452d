"""The check that a GPU must pass before it is used."""

import numpy as np

from gpuperm_kernels.column_refits import ColumnRefits
from gpuperm_kernels.columns import HeldColumns
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.device import Device
from gpuperm_kernels.observed import Observed
from gpuperm_kernels.pool import make_pool
from gpuperm_kernels.recipe import Recipe, Statistic
from gpuperm_kernels.response_refits import ResponseRefits
from gpuperm_kernels.ridge import RIDGE_GRID
from gpuperm_kernels.spectrum import decompose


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
    columns, members, firsts = HeldColumns(rows[1:]), np.arange(3), np.zeros(20, np.uint32)
    observed = Observed(columns, decompose(columns), rows[:1].T, Recipe(2, 1, ridges=RIDGE_GRID), firsts)
    positions, counters = device.upload(np.arange(20, dtype=np.int32)[None]), device.upload(members)
    orders = device.shuffle(positions, 0 * counters, counters, 1, device.upload(firsts))
    refits = ColumnRefits(make_pool(observed, members, Statistic.STUDENTIZED, refit_osc=True))
    responses = ResponseRefits(
        observed.plain_spectrum.singular_values, observed.n_directions, 1, observed.recipe, Statistic.BETA_B
    )
    results = {
        "permutations": orders,
        "column refits": refits.fused(device, members, columns.take(members), orders),
        "response refits": responses.fused(device, device.upload(observed.fitted[None]))[1],
    }
    totals, hits = device.count(device.upload(rows), rows[:, 0], np.arange(len(rows)))
    maxima = device.count_maxima(device.upload(rows), np.abs(rows[:, 0]), device.upload(np.zeros(20)))
    counts = np.concatenate([totals[0], totals[2], hits.ravel(), maxima])
    return {name: device.download(values) for name, values in results.items()} | {"counts": counts}
