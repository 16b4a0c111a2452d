import shlex

import pytest

from gpuperm.cli import main
from tests.tables.lab import write_layouts


@pytest.fixture(scope="session")
def layouts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    write_layouts(folder)
    return folder


@pytest.fixture
def run(layouts, tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds the example files, and return what it printed."""
    for file in layouts.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        code = main(shlex.split(command))
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.err if status else printed.out

    return run
