from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gpuperm.execution.machine import blas_threads
from tests.execution.support import CASES, assert_same, plain, run


def blas_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_calls_from_several_threads_at_once(tmp_path):
    expected = [plain(case) for case in CASES]
    with threadpool_limits(2), ThreadPoolExecutor(len(CASES)) as pool:
        results = list(pool.map(lambda case: run(case, n_jobs=2, checkpoint=tmp_path / case), CASES))
        assert blas_counts() == {2}
    for pair in zip(results, expected, strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("case", ["sequential", "model"])
def test_a_child_forked_in_the_middle_of_a_run(case, fork):
    expected = run(case, n_jobs=2)
    with blas_threads(1), ProcessPoolExecutor(1, fork) as pool:
        assert_same(pool.submit(partial(run, case, n_jobs=2)).result(120), expected)
