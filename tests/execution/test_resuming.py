"""However a run is cut short, the resumed one equals the plain one."""

import os
import pkgutil
import signal
import threading
from unittest.mock import patch

import numpy as np
import pytest

from gpuperm import OPLSR
from gpuperm.execution import checkpoint
from gpuperm.resampling.counting import Tally
from tests.execution.support import (
    CASES,
    after_each_batch,
    assert_same,
    batches_of,
    ctrl_c_at,
    data,
    plain,
    press_ctrl_c,
    run,
    work_done,
)


@pytest.mark.parametrize("case", CASES)
def test_ctrl_c_again_and_again_with_other_batches_and_threads_each_time(case, path):
    expected, rng = plain(case), np.random.default_rng(0)
    for n_interruptions in range(500):  # noqa: B007
        try:
            with batches_of(int(rng.integers(1000, 9000))), ctrl_c_at(rng.integers(1, 5)):
                resumed = run(case, checkpoint=path, n_jobs=int(rng.integers(1, 4)))
            break
        except KeyboardInterrupt:
            continue
    assert 5 <= n_interruptions < 499
    assert_same(resumed, expected)


def run_until_killed(case, path, batch, delay):
    def kill_soon(number):
        if number == batch:
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()
        if number == batch + 3:
            signal.pause()

    # It saves after every batch, so that many kills fall within a save.
    checkpoint.LEAST_INTERVAL, checkpoint.SAVING_SHARE = 0, np.inf
    with batches_of(1000), after_each_batch(kill_soon):
        run(case, checkpoint=path, n_jobs=2)


@pytest.mark.parametrize("case", CASES)
def test_sigkill_at_random_moments(case, path, fork):
    rng = np.random.default_rng(0)
    with batches_of(1000):
        expected, n_batches = work_done(lambda: run(case))
    for _ in range(4):
        moment = rng.integers(1, min(n_batches // 4 - 3, 40)), rng.uniform(0, 0.01)
        child = fork.Process(target=run_until_killed, args=(case, path, *moment), daemon=True)
        child.start()
        child.join(120)
        assert child.exitcode == -signal.SIGKILL
    with batches_of(1000):
        resumed, n_left = work_done(lambda: run(case, checkpoint=path))
    assert 0 < n_left < n_batches
    assert_same(resumed, expected)
    assert list(path.parent.iterdir()) == [path]


def test_ctrl_c_waits_until_a_batch_is_recorded_whole(path):
    quantiles = Tally._quantiles
    with (
        patch.object(Tally, "_quantiles", lambda *arguments: press_ctrl_c() or quantiles(*arguments)),
        pytest.raises(KeyboardInterrupt),
    ):
        run("sequential", checkpoint=path)
    assert_same(run("sequential", checkpoint=path), plain("sequential"))


@pytest.mark.parametrize(
    ("case", "busy"),
    [
        ("fixed", "gpuperm.resampling.marginal.MarginalNull.draw"),
        ("model", "gpuperm.crossval.training.TrainingData.scaled"),
    ],
)
def test_ctrl_c_does_not_wait_for_busy_threads(case, busy, path):
    released, first, waits = threading.Event(), threading.Lock(), []
    original = pkgutil.resolve_name(busy)

    def stall(*arguments):
        if threading.current_thread() is not threading.main_thread():
            if first.acquire(blocking=False):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            waits.append(released.wait(30))
        return original(*arguments)

    with patch(busy, stall), pytest.raises(KeyboardInterrupt):
        run(case, checkpoint=path, n_jobs=2)
    assert not waits
    released.set()


@pytest.mark.parametrize("case", CASES)
def test_a_finished_run_is_not_repeated_and_supplies_the_seed(case, path):
    first = run(case, checkpoint=path, random_state=7)
    again, n_batches = work_done(lambda: run(case, checkpoint=path, random_state=None))
    assert n_batches == 0
    assert_same(again, first)


RAISED = {
    "feature": ("fixed", {}),
    "fixed filter": ("fixed", {"refit_osc": False}),
    "subset": ("subset", {"filter_alpha": 0.05}),
    "subset whose pool changes": ("subset", {}),
    "response": ("response", {}),
    "max_t": ("max_t", {}),
    "model": ("model", {}),
    "two responses": ("fixed", {"y": data()[0][:, :2] + data()[0][:, 10:12]}),
    "y comes to be enumerated": ("max_t", {"X": data(12)[0], "y": data(12)[1]}),
    "columns come to be enumerated": ("fixed", {"X": data(6)[0], "y": np.arange(6.0)}),
    "the model comes to be enumerated": ("model", {"X": data(12)[0], "y": data(12)[1], "model": OPLSR()}),
}


@pytest.mark.parametrize(("case", "options"), RAISED.values(), ids=RAISED)
def test_a_raised_count_equals_the_plain_run(case, options, path):
    for count in (99, 999, 1400):
        expected = run(case, n_permutations=count, **options)
        assert_same(run(case, n_permutations=count, checkpoint=path, **options), expected)


@pytest.mark.parametrize("case", ["fixed", "max_t", "model"])
def test_a_raised_count_reuses_the_draws_made(case, path):
    run(case, n_permutations=2000, checkpoint=path)
    with batches_of(4000):
        n_more = work_done(lambda: run(case, n_permutations=2200, checkpoint=path))[1]
        n_all = work_done(lambda: run(case, n_permutations=2200))[1]
    assert n_more < n_all / 2
