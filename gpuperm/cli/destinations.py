"""Check, before any computing, that a run's results and checkpoints can be written and cost no file."""

import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from gpuperm.cli import options
from gpuperm.cli.reading import Reading
from gpuperm.execution.checkpoint import Checkpoint
from gpuperm.output.folder import RESERVED, check_folder, is_same_file


def files_read(reading: Reading) -> list[str]:
    """The table, the sample sheet and the annotations, without any ``::NAME``."""
    return [file.partition("::")[0] for file in (reading.table, reading.samples, reading.annotations) if file]


def further_checkpoint(checkpoint: Path, test: str) -> Path:
    """Where a command that runs several tests keeps the work of one after the first."""
    return Path(f"{checkpoint.expanduser()}.{test}")


def check_destinations(
    output: options.Output, checkpoint: Path | None, tests: Sequence[str], inputs: Sequence[str] = ()
) -> None:
    if checkpoint is not None:
        checkpoints = [checkpoint.expanduser(), *(further_checkpoint(checkpoint, test) for test in tests[1:])]
        for path in checkpoints:
            _check_checkpoint(path, output.out, inputs)
        for one, other in combinations(checkpoints, 2):
            if is_same_file(one, other):
                raise ValueError(
                    f"The checkpoints {one} and {other} are one file, and each test needs its own. Name "
                    "another file with --checkpoint."
                )
    if output.out is not None:
        check_folder(output.out, output.overwrite, tests=tests, inputs=inputs)


def _check_checkpoint(checkpoint: Path, out: Path | None, inputs: Sequence[str]) -> None:
    if any(is_same_file(checkpoint, file) for file in inputs):
        raise ValueError(
            f"The checkpoint {checkpoint} is a file that this run reads. Name another file with --checkpoint."
        )
    if out is not None:
        place, folder = _comparable(checkpoint), _comparable(out)
        if folder.is_relative_to(place) or any(place == _comparable(out / name) for name in RESERVED):
            raise ValueError(
                f"The checkpoint {checkpoint} would be in the way of the results in {out}. "
                "Name another file with --checkpoint, or another folder with --out."
            )
    if not os.path.isdir(checkpoint.parent):
        raise ValueError(
            f"Cannot write the checkpoint {checkpoint}: there is no folder {checkpoint.parent}. "
            "Create it, or name another file with --checkpoint."
        )
    Checkpoint(checkpoint)  # refuses a damaged one


def _comparable(path: Path) -> Path:
    """Without links, and without case, which many disks ignore."""
    return Path(os.path.realpath(path.expanduser()).casefold())
