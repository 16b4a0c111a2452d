import signal
import subprocess
import sys
import time

import numpy as np

from gpuperm.cli import main
from gpuperm.execution.checkpoint import Checkpoint
from tests.execution.support import ctrl_c_at, work_done


def test_features_keeps_a_checkpoint_for_each_test(table, path, capsys):
    command = ["features", *table, "--model-permutations", "99"]
    assert main(command) == 0
    expected = capsys.readouterr().out
    command += ["--checkpoint", str(path)]
    with ctrl_c_at(2):
        assert main(command) == 130
    assert capsys.readouterr().err == "Interrupted. The same command resumes.\n"
    assert main(command) == 0
    assert capsys.readouterr().out == expected
    assert path.with_name("run.checkpoint.model").is_file()
    assert work_done(lambda: main(command)) == (0, 0)
    assert main([*command, "--seed", "1"]) == 2
    assert "random_state was 0" in capsys.readouterr().err


def test_ctrl_c_ends_a_real_process_with_one_line_and_keeps_the_work(table, path):
    def n_draws():
        return sum(section.get("draws", np.zeros(1)).sum() for section in Checkpoint(path).sections.values())

    command = ["features", *table, "--n-permutations", "10000000000", "--n-jobs", "2", "--checkpoint", path]
    with subprocess.Popen(
        [sys.executable, "-m", "gpuperm", *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            while not (saved := n_draws()):
                assert process.poll() is None
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            *notices, last = process.communicate(timeout=60)[1].splitlines()
            assert last == "Interrupted. The same command resumes."
            assert all(notice.startswith("This test will") for notice in notices)  # that it takes long
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT
    assert n_draws() >= saved


def test_scheduler_needs_dask_and_excludes_backend(table, capsys, monkeypatch):
    command = ["model", *table, "--scheduler", "unused"]
    assert main([*command, "--backend", "cpu"]) == 2
    assert "Leave out --backend" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(command) == 2
    assert "dask extra" in capsys.readouterr().err
