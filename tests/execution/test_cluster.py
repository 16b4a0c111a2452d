"""Dask, with worker processes on the loopback interface."""

import os
import signal
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest

pytest.importorskip("distributed")

import distributed

import gpuperm
from gpuperm.cli import main
from gpuperm.execution import cluster
from gpuperm.execution.progress import Progress
from gpuperm.execution.run import open_run
from gpuperm.options import RunOptions
from tests.execution.support import (
    CASES,
    after_each_batch,
    assert_same,
    ctrl_c_at,
    data,
    loopback_cluster,
    plain,
    run,
    work_done,
)


@pytest.fixture(scope="module")
def two_workers():
    with loopback_cluster(2) as client:
        yield client


@pytest.fixture
def client(two_workers, monkeypatch):
    """Batches are small, so that small runs have many."""
    budget = cluster.ClusterWorkers.budget.fget
    small = property(lambda workers: budget(workers)._replace(values=min(workers.values, 12_000)))
    monkeypatch.setattr(cluster.ClusterWorkers, "budget", small)
    wait_until(lambda: len(two_workers.nthreads()) == 2)
    return two_workers


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def kill_workers(client, count):
    """Return once the scheduler knows. Their nannies start new ones."""
    doomed = dict(list(client.run(os.getpid).items())[:count])
    for pid in doomed.values():
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not doomed.keys() & client.nthreads())


def batches_by_worker(stream):
    return Counter(task["worker"] for task in stream.data if str(task["key"]).startswith("_run"))


@pytest.mark.parametrize("case", CASES)
def test_two_workers_equal_the_plain_run(case, client):
    with distributed.get_task_stream(client) as stream:
        result = run(case, backend=client)
    assert_same(result, plain(case))
    assert result.settings["backend"] == "dask"
    assert len(batches_by_worker(stream)) == 2
    wait_until(lambda: not client.cluster.scheduler.tasks)  # nothing is left behind


def test_null_coefficients(client):
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(24), (500, 1)), axis=1)
    remote, local = (
        gpuperm.null_coefficients(*data(), features=[0, 7], permutations=orders, backend=backend)
        for backend in (client, "cpu")
    )
    np.testing.assert_allclose(remote, local, rtol=1e-9, atol=1e-12)


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda case: run(case, backend=client), ["fixed", "model"]))
    assert_same(results[0], plain("fixed"))
    assert_same(results[1], plain("model"))


def test_data_goes_to_each_worker_once(client):
    def fetched(dask_worker):
        return [key for transfer in dask_worker.transfer_incoming_log for key in transfer["keys"]]

    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    with (
        patch.object(client, "scatter", wraps=client.scatter) as scatter,
        # Between rounds no batch needs the data, and Dask's memory manager drops the copies it can.
        patch.object(Progress, "begin", side_effect=lambda *_: client.amm.run_once()) as begin,
    ):
        run("sequential", backend=client)
    assert begin.call_count > 6
    columns, *jobs = (call.args[0][0] for call in scatter.call_args_list)
    assert len(jobs) == 4  # the marginal test and the refits, and the tails of each
    assert all(columns.take(np.array([59])).tobytes() not in job.packed for job in jobs)
    copies = Counter(key for keys in client.run(fetched).values() for key in keys)
    assert list(copies.values()) == [1] * 5


@pytest.mark.parametrize(("case", "n_lost"), [("sequential", 1), ("model", 1), ("fixed", 2)])
def test_workers_lost_midway(case, n_lost, client):
    before = client.nthreads().keys()
    with after_each_batch(lambda number: number == 3 and kill_workers(client, n_lost)):
        result = run(case, backend=client)
    assert len(before - client.nthreads().keys()) == n_lost
    assert_same(result, plain(case))


def test_a_worker_that_joins_midway_gets_work(client, monkeypatch):
    def grow():
        client.cluster.scale(2)
        client.wait_for_workers(2, timeout=120)

    monkeypatch.setattr(cluster, "SURVEY_SECONDS", 1e-3)
    client.cluster.scale(1)
    wait_until(lambda: len(client.nthreads()) == 1)
    with (
        distributed.get_task_stream(client) as stream,
        after_each_batch(lambda number: number == 3 and grow()),
    ):
        result = run("fixed", backend=client)
    assert_same(result, plain("fixed"))
    assert len(batches_by_worker(stream)) == 2


def test_a_run_interrupted_on_the_cluster_resumes_locally(client, path):
    with ctrl_c_at(10), pytest.raises(KeyboardInterrupt):
        run("sequential", backend=client, checkpoint=path)
    assert_same(run("sequential", checkpoint=path), plain("sequential"))


def test_a_worker_out_of_memory_gets_smaller_batches(two_workers):
    def task(device, job, n_values):
        if n_values > 100_000:
            raise make_error()

    def make_error():
        class OutOfMemoryError(MemoryError):
            """Like CuPy's, to a client without CuPy."""

            def __reduce__(self):
                return __import__, ("no_such_library",)

        return OutOfMemoryError()

    job = np.zeros(1)
    with open_run(RunOptions(backend=two_workers)) as opened, opened.computing(0, None):
        opened.compute(task, job, lambda budget: [(budget.values,)], lambda *_: 1)
        assert 50_000 < opened.workers.budget.values <= 100_000


def test_a_worker_of_another_version_is_refused(client, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "0.0")
    with pytest.raises(ValueError, match=r"not 0\.0\. Install the same"):
        run("fixed", backend=client)


def test_each_batch_checks_the_version_for_workers_that_join_late(client, monkeypatch):
    job = np.zeros(1)
    with cluster.ClusterWorkers(client, None) as workers:
        monkeypatch.setattr(cluster, "__version__", "0.0")
        with pytest.raises(ValueError, match="Install the same"):
            workers.submit(lambda device, job: 1, job, ())()


def test_workers_of_one_machine_share_out_its_gpus(client):
    with cluster.ClusterWorkers(client, None) as workers:
        assert sorted(workers.seats.values()) == [cluster.Seat(0, 2), cluster.Seat(1, 2)]


def test_data_goes_through_the_scheduler_only_if_no_worker_can_be_reached(client):
    scatter, routes = client.scatter, []

    def behind_a_firewall(*arguments, direct, **options):
        routes.append(direct)
        if direct:
            raise OSError
        return scatter(*arguments, direct=direct, **options)

    with patch.object(client, "scatter", behind_a_firewall):
        assert_same(run("fixed", backend=client), plain("fixed"))
    assert routes[0]
    assert not any(routes[1:])


def test_a_batch_that_kills_every_worker_ends_the_run(client, monkeypatch):
    monkeypatch.setattr(cluster, "MOST_LOSSES", 0)
    job = np.zeros(1)
    with cluster.ClusterWorkers(client, None) as workers, pytest.raises(ValueError, match="keep dying"):
        workers.submit(lambda device, job: os._exit(1), job, ())()


def test_a_cluster_with_no_workers(monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_SECONDS", 0.2)
    with loopback_cluster(0) as client, pytest.raises(ValueError, match="no worker"):
        run("fixed", backend=client)


def test_a_connection_that_closes_midway(client):
    with (
        cluster.connect(client.scheduler.address) as own,
        after_each_batch(lambda number: number == 3 and own.close()),
        pytest.raises(ValueError, match="connection to the Dask scheduler is closed"),
    ):
        run("fixed", backend=own)


def test_the_command_line_uses_the_scheduler(two_workers, table, capsys):
    command = ["features", *table, "--n-permutations", "999", "--model-permutations", "99"]
    assert main(command) == 0
    local = capsys.readouterr().out
    status, n_local_batches = work_done(
        lambda: main([*command, "--scheduler", two_workers.scheduler.address])
    )
    assert (status, n_local_batches) == (0, 0)
    assert capsys.readouterr().out == local


def test_an_unreachable_scheduler_is_one_message(table, capfd, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main(["model", *table, "--scheduler", address]) == 2
    (message,) = capfd.readouterr().err.splitlines()
    assert message.startswith(f"Error: No Dask scheduler answers at {address}.")
