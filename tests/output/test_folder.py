import errno
import json
import multiprocessing
import os
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuperm.output import check_folder, staging
from gpuperm.output.folder import write_files
from gpuperm.output.ownership import seal

# The forked children only move files, and need no lock that another thread could hold.
pytestmark = pytest.mark.filterwarnings("ignore:.*is multi-threaded, use of fork:DeprecationWarning")


def run(mark, *names):
    files = dict.fromkeys(["result.npz", *names], mark)
    return files | {"run.json": seal({"mark": mark.decode()}, files)}


def content(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


FIRST = run(b"first", "model.csv", "report.html", "figures/roc.svg")
SECOND = run(b"second", "features.csv", "report.html", "figures/ranked.svg")
THIRD = run(b"third", "comparison.csv")
MOVES = len(FIRST) - 1 + len(SECOND)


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

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    with pytest.raises(ValueError, match="Permission denied"):
        check_folder(tmp_path / "out")


def test_earlier_results_are_kept_unless_asked(tmp_path):
    write_files(tmp_path, FIRST, overwrite=False)
    with pytest.raises(ValueError, match=r"already holds results.*overwrite"):
        write_files(tmp_path, SECOND, overwrite=False)
    assert content(tmp_path) == FIRST


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", SECOND)
def test_a_users_file_with_one_of_our_names_is_never_replaced(tmp_path, name, overwrite):
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_bytes(b'{"files": ["run.json"]}')
    before = content(tmp_path)
    for attempt in (check_folder, lambda folder, overwrite: write_files(folder, SECOND, overwrite)):
        with pytest.raises(ValueError, match=f"did not write.*{name}") as refusal:
            attempt(tmp_path, overwrite)
        assert "overwrite" not in str(refusal.value).replace(str(tmp_path), "")
    assert content(tmp_path) == before


def test_a_users_file_with_a_name_that_this_run_does_not_need_is_no_obstacle(tmp_path):
    (tmp_path / "features.csv").write_bytes(b"mine")
    check_folder(tmp_path, tests=["model"], inputs=[tmp_path / "features.csv"])
    write_files(tmp_path, FIRST, overwrite=False)
    write_files(tmp_path, THIRD, overwrite=True)
    assert content(tmp_path) == THIRD | {"features.csv": b"mine"}


def test_an_unknown_test_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no test 'feature'"):
        check_folder(tmp_path, tests=["feature"])


@pytest.mark.parametrize("name", FIRST)
def test_an_edited_result_is_neither_replaced_nor_left_among_new_ones(tmp_path, name):
    write_files(tmp_path, FIRST, overwrite=False)
    edited = {name: FIRST[name].replace(b"first", b"mine!")}
    (tmp_path / name).write_bytes(edited[name])
    with pytest.raises(ValueError, match=f"changed since: .*{name}") as refusal:
        write_files(tmp_path, SECOND, overwrite=True)
    assert content(tmp_path) == FIRST | edited
    for named in str(refusal.value).split("since: ")[1].split(". They")[0].split(", "):
        (tmp_path / named).unlink()
    write_files(tmp_path, SECOND, overwrite=True)
    assert content(tmp_path) == SECOND


def test_a_link_under_one_of_our_names_is_kept(tmp_path):
    (tmp_path / "features.csv").symlink_to("unmounted/table.csv")
    with pytest.raises(ValueError, match="did not write"):
        write_files(tmp_path, SECOND, overwrite=True)
    assert (tmp_path / "features.csv").is_symlink()


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["model.csv", "report.html"])
def test_an_earlier_result_that_the_run_read_is_kept(tmp_path, name, link):
    write_files(tmp_path / "out", FIRST, overwrite=False)
    link(tmp_path / "out" / name, tmp_path / "input")
    with pytest.raises(ValueError, match=f"This run reads .*{name}"):
        write_files(tmp_path / "out", SECOND, True, [tmp_path / "input"])
    assert content(tmp_path / "out") == FIRST


def test_overwriting_removes_the_earlier_run_and_nothing_else(tmp_path):
    write_files(tmp_path, FIRST, overwrite=False)
    own = dict.fromkeys(["notes.txt", "figures/mine.svg", "figures/scores.png"], b"mine")
    for name, text in own.items():
        (tmp_path / name).write_bytes(text)
    write_files(tmp_path, SECOND, overwrite=True)
    assert content(tmp_path) == SECOND | own


def test_a_summary_costs_no_file_outside_our_names(tmp_path):
    (tmp_path / "data.csv").touch()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/run.json").write_bytes(seal({}, {"../data.csv": b""}))
    write_files(tmp_path / "out", SECOND, overwrite=True)
    assert content(tmp_path / "out") == SECOND
    assert (tmp_path / "data.csv").exists()


@pytest.fixture
def undigested(tmp_path):
    """A folder as release 0.2.0 wrote it."""
    files = {"model.csv": b"measure,value,p_value\r\nq2,0.5,0.01\r\n", "figures/roc.png": b"..Matplotlib.."}
    summary = {"format_version": 1, "versions": {"gpuperm": "0.2.0"}, "files": [*files, "run.json"]}
    write_files(tmp_path, files | {"run.json": json.dumps(summary).encode()}, overwrite=False)
    return tmp_path


def test_a_folder_without_digests_can_be_replaced(undigested):
    with pytest.raises(ValueError, match="overwrite=True"):
        write_files(undigested, SECOND, overwrite=False)
    write_files(undigested, SECOND, overwrite=True)
    assert content(undigested) == SECOND


@pytest.mark.parametrize(("text", "later"), [(b"measure,value,p\r\nq2,1,mine\r\n", 60), (b"a,b\r\n", -60)])
def test_without_digests_an_edited_or_replaced_file_is_still_kept(undigested, text, later):
    (undigested / "model.csv").write_bytes(text)
    os.utime(undigested / "model.csv", (0, (undigested / "run.json").stat().st_mtime + later))
    with pytest.raises(ValueError, match=r"changed since: model\.csv\."):
        write_files(undigested, SECOND, overwrite=True)
    assert (undigested / "model.csv").read_bytes() == text


@pytest.mark.parametrize("step", range(MOVES))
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


def in_processes(*jobs):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("this system cannot fork")
    processes = [multiprocessing.get_context("fork").Process(target=job) for job in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def killed_saving(folder, files, function, step):
    """Save in a process that dies, without tidying, at that call of a function of `os`."""

    def save():
        real, calls = getattr(os, function), iter(range(100))
        setattr(os, function, lambda *arguments: os._exit(9) if next(calls) == step else real(*arguments))
        write_files(folder, files, overwrite=True)

    assert in_processes(save) == [9]


@pytest.mark.parametrize("step", range(MOVES))
def test_a_kill_mixes_no_runs_and_the_next_save_clears_up(tmp_path, step):
    write_files(tmp_path, FIRST, overwrite=False)
    killed_saving(tmp_path, SECOND, "replace", step)
    visible = {name: text for name, text in content(tmp_path).items() if not name.startswith(".")}
    assert visible.items() <= FIRST.items() or visible.items() <= SECOND.items()
    assert "result.npz" in visible
    assert "run.json" not in visible or visible == FIRST
    killed_saving(tmp_path, THIRD, "replace", 1)
    write_files(tmp_path / "inner", FIRST, overwrite=False)
    shutil.rmtree(tmp_path / "inner")
    write_files(tmp_path, THIRD, overwrite=True)
    assert content(tmp_path) == THIRD
    assert not list(tmp_path.glob(".*"))


def test_a_kill_leaves_no_new_folder_and_the_next_save_clears_up(tmp_path):
    killed_saving(tmp_path / "out", FIRST, "fsync", 1)
    assert [name[0] for name in os.listdir(tmp_path)] == ["."]
    write_files(tmp_path / "out", FIRST, overwrite=False)
    assert os.listdir(tmp_path) == ["out"]


def test_what_a_kill_left_of_another_folder_says_nothing_of_this_one(tmp_path):
    (tmp_path / "features.csv").write_bytes(b"mine")
    killed_saving(tmp_path / "out", SECOND, "rename", 0)
    write_files(tmp_path, FIRST, overwrite=False)
    assert content(tmp_path) == FIRST | {"features.csv": b"mine"}


def test_a_live_saves_staging_and_a_users_hidden_folder_are_not_cleared(tmp_path):
    (tmp_path / ".gpuperm-my_notes").mkdir()
    (tmp_path / ".gpuperm-my_notes/a.txt").touch()
    with staging.staging_in(tmp_path) as live:
        write_files(tmp_path, FIRST, overwrite=False)
        assert (live / "new").is_dir()
    assert content(tmp_path) == FIRST | {".gpuperm-my_notes/a.txt": b""}


@pytest.mark.parametrize("exists", [False, True])
def test_of_threads_that_save_at_once_one_wins_and_the_others_are_told(tmp_path, exists):
    folder, runs, start = tmp_path / "out", [FIRST, SECOND, THIRD], threading.Barrier(3)
    if exists:
        folder.mkdir()

    def save(files):
        start.wait()
        write_files(folder, files, overwrite=False)

    with ThreadPoolExecutor(3) as pool:
        errors = [future.exception() for future in [pool.submit(save, files) for files in runs]]
    assert sum("already holds results" in str(error) for error in errors) == 2
    assert content(folder) == runs[errors.index(None)]
    assert os.listdir(tmp_path) == ["out"]


def test_processes_that_overwrite_at_once_take_turns(tmp_path):
    def saving(files):
        return lambda: [write_files(tmp_path / "out", files, overwrite=True) for _ in range(20)]

    assert in_processes(*map(saving, [FIRST, SECOND, THIRD])) == [0, 0, 0]
    assert content(tmp_path / "out") in (FIRST, SECOND, THIRD)


def test_a_save_that_never_ends_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "PATIENCE", 0)
    with staging.locked(tmp_path), pytest.raises(ValueError, match="still saving"):
        write_files(tmp_path, FIRST, overwrite=True)
    assert not content(tmp_path)
