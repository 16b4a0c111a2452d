import errno
import json
import os
import tempfile

import pytest

from gpuperm.output import check_folder
from gpuperm.output.folder import write_files


def run(mark, *names):
    names = ["result.npz", *names]
    return {**dict.fromkeys(names, mark), "run.json": json.dumps({"files": [*names, "run.json"]}).encode()}


def content(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


FIRST = run(b"first", "model.csv", "report.html", "figures/roc.svg")
SECOND = run(b"second", "features.csv", "report.html", "figures/ranked.svg")


def test_checking_creates_nothing(tmp_path):
    check_folder(tmp_path / "new" / "deeper")
    assert not list(tmp_path.iterdir())


def test_a_new_folder_is_made_with_its_parents_and_ordinary_permissions(tmp_path):
    folder = tmp_path / "new" / "deeper"
    write_files(folder, FIRST, overwrite=False)
    assert content(folder) == FIRST
    assert os.listdir(folder.parent) == ["deeper"]
    assert folder.stat().st_mode == folder.parent.stat().st_mode


@pytest.mark.parametrize(("file", "folder"), [("out", "out"), ("out", "out/run"), ("figures", ".")])
def test_a_file_in_the_way_is_found_beforehand(tmp_path, file, folder):
    (tmp_path / file).touch()
    with pytest.raises(ValueError, match=f"{file} is not a folder"):
        check_folder(tmp_path / folder, overwrite=True)


def test_a_folder_in_the_way_is_found_beforehand(tmp_path):
    (tmp_path / "report.html").mkdir()
    with pytest.raises(ValueError, match=r"report\.html is a folder"):
        check_folder(tmp_path, overwrite=True)


def test_a_read_only_place_is_found_beforehand(tmp_path, monkeypatch):
    def refuse(**_):  # permission bits would not stop root
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(tempfile, "mkdtemp", refuse)
    with pytest.raises(ValueError, match="Permission denied"):
        check_folder(tmp_path / "out")


def test_earlier_results_are_kept_unless_asked(tmp_path):
    write_files(tmp_path, FIRST, overwrite=False)
    with pytest.raises(ValueError, match=r"already holds results.*overwrite"):
        write_files(tmp_path, SECOND, overwrite=False)
    assert content(tmp_path) == FIRST


def test_a_users_table_with_one_of_our_names_is_kept_unless_asked(tmp_path):
    (tmp_path / "features.csv").touch()
    with pytest.raises(ValueError, match=r"features\.csv"):
        check_folder(tmp_path)


def test_overwriting_removes_the_earlier_run_and_nothing_else(tmp_path):
    write_files(tmp_path, FIRST, overwrite=False)
    own = dict.fromkeys(["notes.txt", "figures/mine.svg", "figures/scores.png"], b"mine")
    for name, text in own.items():
        (tmp_path / name).write_bytes(text)
    write_files(tmp_path, SECOND, overwrite=True)
    assert content(tmp_path) == SECOND | own


@pytest.mark.parametrize("summary", [b"{", b'{"files": ["../data.csv", "model.csv", "figures/roc.svg"]}'])
def test_an_edited_summary_leaves_no_stale_figure_and_costs_no_other_file(tmp_path, summary):
    (tmp_path / "data.csv").touch()
    write_files(tmp_path / "out", FIRST | {"run.json": summary}, overwrite=False)
    write_files(tmp_path / "out", SECOND, overwrite=True)
    assert content(tmp_path / "out") == SECOND
    assert (tmp_path / "data.csv").exists()


@pytest.mark.parametrize("step", range(len(SECOND)))
@pytest.mark.parametrize(("failure", "seen"), [(PermissionError, ValueError), (KeyboardInterrupt,) * 2])
def test_a_failure_at_any_file_restores_the_earlier_run(tmp_path, monkeypatch, step, failure, seen):
    write_files(tmp_path, FIRST, overwrite=False)
    replace, calls = os.replace, iter(range(100))

    def replace_or_fail(source, target):
        if next(calls) == step:
            raise failure
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_or_fail)
    with pytest.raises(seen):
        write_files(tmp_path, SECOND, overwrite=True)
    assert content(tmp_path) == FIRST


def test_a_full_disk_leaves_no_half_written_folder(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(ValueError, match="No space left"):
        write_files(tmp_path / "out", FIRST, overwrite=False)
    assert not list(tmp_path.iterdir())
