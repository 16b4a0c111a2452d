"""How functions are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

_HERE = Path(__file__).parent
_SOURCES = sorted(
    [*_HERE.glob("*.py"), *(_HERE.parent / f"{name}.py" for name in ("recipe", "limits", "formulas"))]
)
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]

step: Callable[[Callable[..., Any]], Callable[..., Any]] = register_jitable(error_model="numpy")
"""A part of a compiled function."""


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """A compiled function that Python calls. It releases the GIL, and is cached on disk where possible."""
    # Numba's cache notices changes to the function's own file only; the name makes it notice the rest.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable folder: compile in every process
        compiled.enable_caching()
    return compiled
