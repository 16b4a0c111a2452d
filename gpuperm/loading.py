"""`load`: open what a run saved."""

from os import PathLike
from pathlib import Path
from typing import Any

from gpuperm.analysis.results import Result
from gpuperm.output import archive
from gpuperm.output.folder import ARCHIVE


def load(folder: str | PathLike[str], test: str | None = None) -> Any:
    """Read back a result that `save` or the command line wrote to `folder`.

    `test` is ``"features"``, ``"model"``, ``"sets"`` or ``"comparison"``; by default, the first of these that
    the folder holds. ``"predictor"`` is the fitted model, whose ``predict(X)`` takes samples as measured.
    """
    if test == "predictor":
        from gpuperm.prediction.storage import load_predictor

        return load_predictor(folder)
    path = Path(folder).expanduser() / ARCHIVE
    if not path.is_file():
        if path.with_name("comparison.csv").is_file():
            raise ValueError(
                f"There is no {ARCHIVE} in {folder}: gpuperm 0.2.0 saved a comparison as tables only. Read "
                "comparison.csv and frequencies.csv, or run the comparison again."
            )
        raise ValueError(f"There is no {ARCHIVE} in {folder}. Give the folder that save() or --out wrote.")
    results = archive.unpack(path, _result_type)
    if test is None:
        return next(iter(results.values()))
    if test not in results:
        raise ValueError(f"{folder} holds no {test!r} test. Ask for {' or '.join(map(repr, results))}.")
    return results[test]


def _result_type(test: str) -> type[Result]:
    if test != "comparison":
        return archive.RESULT_TYPES[test]
    from gpuperm.selection.result import Comparison  # only now, because it loads scikit-learn

    return Comparison
