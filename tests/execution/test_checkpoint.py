"""The checkpoint file: what it refuses, how it is written, and its stored format."""

import errno
import json
import shutil
import signal
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from gpuperm import OPLSR
from gpuperm.execution.checkpoint import Checkpoint
from tests.execution.support import assert_same, batches_of, ctrl_c_at, data, plain, run, work_done

X, Y = data()
NUDGED = X + 1e-9 * (np.arange(X.size) == X.size - 1).reshape(X.shape)


def assert_refused(path, reason, case="fixed", **options):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"{path.name} .*{reason}.*left as it is"):
        run(case, checkpoint=path, **options)
    assert path.read_bytes() == before


def interrupt(case, path, batch):
    with batches_of(4000), ctrl_c_at(batch), pytest.raises(KeyboardInterrupt):
        run(case, checkpoint=path)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"X": NUDGED}, "the data"),
        ({"y": Y[::-1]}, "the data, response"),
        ({"blocks": np.arange(24) // 12}, "blocks"),
        ({"groups": np.arange(24) // 2}, "groups"),
        ({"random_state": 1}, "random_state was 0"),
        ({"alpha": 0.1}, "alpha was 0.05"),
        ({"model": OPLSR(n_components=3)}, "model was"),
        ({"model": OPLSR(missing="median")}, "model was"),
        ({"n_permutations": 1000}, "n_permutations was 1500"),
        ({"n_permutations": "auto"}, "n_permutations was 1500"),
        ({"case": "model"}, "belongs to the feature test"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused(options, reason, path):
    run("fixed", checkpoint=path)
    assert_refused(path, reason, **options)


def test_a_model_checkpoint_is_tied_to_its_folds(path):
    run("model", checkpoint=path, cv=np.arange(24) // 2 % 4)
    assert_refused(path, "folds differ", "model", cv=np.arange(24) // 6)


def test_only_a_finished_count_is_raised(path):
    interrupt("fixed", path, 3)
    assert_refused(path, "only a finished run", n_permutations=2000)


def test_the_layout_of_x_in_memory_does_not_matter(path):
    interrupt("fixed", path, 3)
    assert_same(run("fixed", np.asfortranarray(X, np.float32), checkpoint=path), plain("fixed"))


def test_damage_anywhere_is_refused_unless_it_changes_nothing(path):
    interrupt("model", path, 2)
    whole, original, n_refused = path.read_bytes(), Checkpoint(path), 0
    # Every byte of the archive's directory, at its end, and a sample of the others.
    for place in [*range(0, len(whole), 199), *range(len(whole) - 300, len(whole))]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x81]) + whole[place + 1 :])
        try:
            read = Checkpoint(path)
        except ValueError as error:
            n_refused += "is damaged" in str(error)
        else:
            np.testing.assert_equal((read.header, read.sections), (original.header, original.sections))
    assert n_refused > len(whole) // 199
    for content in (b"", whole[: len(whole) // 2], b"sample,group\n"):
        path.write_bytes(content)
        assert_refused(path, "is damaged", "model")


@pytest.mark.parametrize(
    ("arrays", "reason"),
    [
        ({"X": X}, "not a gpuperm checkpoint"),
        ({"header": np.array({"format": "pickled"})}, "not a gpuperm checkpoint"),
        ({"header": json.dumps({"format": "gpuperm checkpoint", "version": 3})}, "format 3, from a newer"),
    ],
)
def test_other_archives_are_refused(arrays, reason, tmp_path):
    np.savez(tmp_path / "other.npz", **arrays)
    assert_refused(tmp_path / "other.npz", reason)


def test_a_bad_path_is_refused_before_any_work(tmp_path):
    for bad, reason in [
        (tmp_path / "no" / "run", "Cannot write"),
        (tmp_path, "not a file"),
        (True, "path of"),
    ]:
        with ctrl_c_at(1), pytest.raises(ValueError, match=reason):
            run("fixed", checkpoint=bad)


def test_a_disk_that_fills_midway_through_a_save_leaves_the_last_checkpoint(path):
    resource = pytest.importorskip("resource")
    expected = plain("fixed")
    interrupt("fixed", path, 1)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(ValueError, match=r"Cannot write the checkpoint .* is whole"):
            run("fixed", checkpoint=path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
    assert_same(run("fixed", checkpoint=path), expected)


def test_a_full_disk_that_shows_only_on_flushing(path):
    interrupt("fixed", path, 3)
    with (
        patch("os.fsync", side_effect=[None, OSError(errno.ENOSPC, "No space left on device")]),
        pytest.raises(ValueError, match="No space left"),
    ):
        run("fixed", checkpoint=path)
    assert_same(run("fixed", checkpoint=path), plain("fixed"))


@pytest.mark.parametrize("case", ["sequential", "model"])
def test_stored_checkpoints_of_format_1_resume(case, path):
    """Never write these files again: if this fails, users' checkpoints break too."""
    shutil.copy(Path(__file__).with_name("format_1") / f"{case}.npz", path)
    began_with = {"model": OPLSR(ridge=0), "equal_variance": True, "estimate_tails": False}
    if case == "model":
        began_with = {"max_components": 10, "boundary": "half"}
    with batches_of(4000):
        expected, n_batches = work_done(lambda: run(case, join_identical=False, **began_with))
        resumed, n_left = work_done(lambda: run(case, checkpoint=path))
    assert 0 < n_left < n_batches
    assert "The defaults have changed" in resumed.notes[0]
    uncounted = {"null_balanced_error": None, "p_balanced_error": None} if case == "model" else {}
    for result in (resumed, run(case, checkpoint=path)):  # now stored in today's format
        assert_same(result, replace(expected, notes=(resumed.notes[0], *expected.notes), **uncounted))
