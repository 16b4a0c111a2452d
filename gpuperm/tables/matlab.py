"""SciPy's reader of .mat files, in a process of its own: a damaged file can crash it."""

import atexit
import multiprocessing
from concurrent.futures import BrokenExecutor, Executor
from functools import cache
from pathlib import Path
from typing import Any

from gpuperm.tables.refusals import refusing_damage

_IDLE_SECONDS = 5  # the process then ends, and gives its memory back


def load_matlab(path: Path) -> dict[str, Any]:
    from scipy.io.matlab import matfile_version

    with refusing_damage(path), open(path, "rb") as file:
        if matfile_version(file)[0] < 2:
            return {name: value for name, value in _loaded(path).items() if not name.startswith("__")}
    raise ValueError(f"{path.name} is a MATLAB 7.3 file. Save it again with save(..., '-v7').")


def _loaded(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    if multiprocessing.current_process().daemon:  # a pool's worker may not start processes
        return loadmat(path)
    try:
        return _reader().submit(loadmat, str(path.resolve())).result()
    except BrokenExecutor:
        _reader.cache_clear()
        raise ValueError("its structure is broken") from None


@cache
def _reader() -> Executor:
    """Unlike the standard library's, joblib's executor does not run the user's script again."""
    from joblib.externals.loky import ProcessPoolExecutor

    atexit.register(_reader.cache_clear)  # while the modules that its clean-up needs are still there
    quiet = {"PYTHONWARNINGS": "ignore", "PYTHONFAULTHANDLER": ""}
    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=quiet)
