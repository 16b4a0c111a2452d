import shlex
import shutil
from pathlib import Path

import pytest

from gpuperm.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command beside the tables of `cases/`, and return what it printed, as one line."""
    shutil.copytree(Path(__file__).parent / "cases", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        code = main([*shlex.split(command), "--n-jobs", "1"])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return " ".join((printed.err if status else printed.out).split())

    return run
