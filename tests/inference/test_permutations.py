import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import chisquare, kstest

from gpuperm.inference.permutations import Shuffles, Stream, response_permutations, stratum_firsts
from gpuperm_kernels.cpu.device import CpuDevice
from tests.analysis.support import every_permutation


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4)), min_size=1, max_size=7))
def test_each_distinct_arrangement_comes_once(rows):
    blocks, values = np.array(sorted(rows, key=lambda row: row[0])).T
    expected = np.unique(values[every_permutation(blocks)], axis=0)
    arrangements, count = response_permutations(values[:, None], stratum_firsts(blocks), 0, 10_000)
    assert count == arrangements.count == len(expected)
    assert_array_equal(
        np.unique(arrangements.rearrange(CpuDevice(), values, 0, len(expected)), axis=0), expected
    )


def test_shuffles_are_uniform_within_strata():
    blocks = np.array([0, 0, 0, 0, 1, 2, 2, 2])
    digits, p_values = 8 ** np.arange(8)[::-1], []
    for seed in range(200):
        orders = Shuffles(seed, Stream.COLUMN, stratum_firsts(blocks)).on_host(0, 10_000)
        seen, counts = np.unique(orders @ digits, return_counts=True)
        assert_array_equal(seen, every_permutation(blocks) @ digits)
        p_values.append(chisquare(counts).pvalue)
    assert kstest(p_values, "uniform").pvalue > 0.001


def test_a_permutation_depends_on_its_seed_stream_and_number_alone():
    def orders(seed, stream, start):
        return Shuffles(seed, stream, np.zeros(20, np.uint32)).on_host(start, 50)

    first = orders(0, Stream.COLUMN, 0)
    assert_array_equal(orders(0, Stream.COLUMN, 37), first[37:])
    together = np.vstack([first, orders(1, Stream.COLUMN, 0), orders(0, Stream.RESPONSE, 0)])
    assert len(np.unique(together, axis=0)) == 150
