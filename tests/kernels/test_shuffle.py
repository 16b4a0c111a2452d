from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from gpuperm_kernels.cpu.device import CpuDevice

FIRSTS = np.array([0, 0, 0, 0, 4, 5, 5, 5, 5], np.uint32)


def shuffled(device, rows, counters, stratum_starts=FIRSTS, key=2**63 + 12345):
    arguments = map(device.upload, (rows, counters % len(rows), counters))
    return device.download(device.shuffle(*arguments, key, device.upload(stratum_starts)))


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
@pytest.mark.parametrize(
    "stratum_starts", [FIRSTS, np.zeros(128, np.uint32), np.zeros(1001, np.uint32)], ids=len
)
def test_every_device_draws_the_same(device, dtype, stratum_starts):
    rows, counters = (
        np.arange(3 * len(stratum_starts), dtype=dtype).reshape(3, -1),
        np.arange(2**33, 2**33 + 150),
    )
    drawn = shuffled(device, rows, counters, stratum_starts)
    np.testing.assert_array_equal(drawn, shuffled(CpuDevice(), rows, counters, stratum_starts))
    np.testing.assert_array_equal(np.sort(drawn), rows[counters % 3])


def test_all_permutations_within_strata_are_equally_likely():
    drawn = shuffled(CpuDevice(), np.arange(9, dtype=np.int32)[None], np.arange(60_000))
    assert (FIRSTS[drawn] == FIRSTS).all()
    counts = Counter(map(bytes, drawn))
    assert len(counts) == 24 * 24
    assert chisquare(list(counts.values())).pvalue > 1e-3
