"""The command line refuses, before it computes, whatever would cost a file or a test."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import gpuperm
from gpuperm.cli import main
from gpuperm.execution.checkpoint import Checkpoint
from gpuperm.output.folder import write_files
from gpuperm.output.ownership import seal
from tests.execution.support import work_done

TABLE = "table.csv --response group"
FEATURES = f"features {TABLE} --model-permutations 19"


@pytest.fixture(autouse=True)
def in_folder(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def refusal(capsys):
    """The message of a command that must fail without computing or changing a file."""

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def refusal(command):
        before = files()
        assert work_done(lambda: main(command.split())) == (2, 0)
        assert files() == before
        return capsys.readouterr().err

    return refusal


@pytest.mark.parametrize("overwrite", ["", "--overwrite"])
@pytest.mark.parametrize(
    ("command", "name"),
    [("features", "features.csv"), ("model", "model.csv"), ("compare", "frequencies.csv")],
)
def test_the_table_is_never_replaced(refusal, command, name, overwrite):
    shutil.copy("table.csv", name)
    message = refusal(f"{command} {name} --response group --out . {overwrite}")
    assert f"This run reads {name}" in message
    assert "--overwrite" not in message


def test_demo_keeps_a_users_file(refusal):
    Path("report.html").write_text("mine")
    assert "did not write" in refusal("demo --out . --overwrite")


@pytest.mark.parametrize("command", ["features", "model", "compare"])
@pytest.mark.parametrize("reading", ["link", "table.csv --samples link", "table.csv --annotations link::a"])
def test_an_earlier_result_that_is_read_is_kept(refusal, command, reading):
    files = {"features.csv": b"feature\r\n"}
    write_files("out", files | {"run.json": seal({}, files)}, overwrite=False)
    os.symlink("out/features.csv", "link")
    assert "This run reads" in refusal(f"{command} {reading} --response group --out out --overwrite")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--checkpoint out --out out", "in the way"),
        ("--checkpoint out --out out/deeper", "in the way"),
        ("--checkpoint out --out out.model", "in the way"),
        ("--checkpoint out --out out.model/deeper", "in the way"),
        ("--checkpoint out/run.json --out out", "in the way"),
        ("--checkpoint figures --out .", "in the way"),
        ("--checkpoint here/result.npz --out .", "in the way"),
        ("--checkpoint out/work --out out", "no folder out"),
        ("--checkpoint here/table.csv", "this run reads"),
        ("--checkpoint sheet --samples sheet.model", "this run reads"),
        ("--checkpoint .", "not a file"),
        ("--checkpoint dangling", "not a file"),
        ("--checkpoint sheet", "sheet.model is damaged"),
    ],
)
def test_a_checkpoint_in_a_bad_place_is_refused(refusal, options, cause):
    os.symlink(".", "here")
    os.symlink("nowhere", "dangling")
    Path("sheet.model").write_text("mine")
    assert cause in refusal(f"{FEATURES} {options}")


def test_a_checkpoint_may_lie_beside_the_results():
    assert main(f"{FEATURES} --checkpoint work --out .".split()) == 0
    assert gpuperm.load(".", "model").n_permutations == 19
    assert Checkpoint("work").header["finished"]
    assert Checkpoint("work.model").header["finished"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--seed 1", "random_state was 0"), ("--cv 3", "n_folds was 7"), ("--snv", "the data")],
)
def test_a_model_checkpoint_of_another_run_is_refused(refusal, options, cause):
    assert main(f"{FEATURES} --checkpoint work".split()) == 0
    os.remove("work")
    assert f"work.model is from another run: {cause}" in refusal(f"{FEATURES} --checkpoint work {options}")


def test_a_model_checkpoint_that_cannot_be_written_fails_the_run(monkeypatch, capsys):
    replace = Path.replace

    def fill_the_disk(source, target):
        if Path(target).name == "work.model":
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", fill_the_disk)
    assert main(f"{FEATURES} --checkpoint work".split()) == 2
    assert "No space left" in capsys.readouterr().err
    assert Checkpoint("work").header["finished"]


def test_a_model_test_that_the_design_does_not_allow_stays_a_note(capsys):
    assert main(f"{FEATURES} --checkpoint work --cv 1".split()) == 0
    assert "The model test could not run" in capsys.readouterr().out
