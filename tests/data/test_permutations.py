import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import chisquare, kstest

from gpuperm.data.permutations import Arrangements, Shuffles, Strata, Stream, tie_codes
from gpuperm_kernels.cpu.device import CpuDevice
from tests.analysis.support import every_permutation


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4)), min_size=1, max_size=7))
def test_each_distinct_arrangement_comes_once(rows):
    blocks, values = np.array(sorted(rows, key=lambda row: row[0])).T
    expected = np.unique(values[every_permutation(blocks)], axis=0)
    strata = Strata.of(blocks)
    assert strata.count_response_arrangements(values[:, None]) == len(expected)
    arrangements = Arrangements(tie_codes(values[:, None]), strata.starts, len(expected))
    assert_array_equal(
        np.unique(arrangements.rearrange(CpuDevice(), values, 0, len(expected)), axis=0), expected
    )


def test_shuffles_are_uniform_within_strata():
    blocks = np.array([0, 0, 0, 0, 1, 2, 2, 2])
    digits, p_values = 8 ** np.arange(8)[::-1], []
    for seed in range(200):
        orders = Strata.of(blocks).shuffles(seed, Stream.COLUMN).on_host(0, 10_000)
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
