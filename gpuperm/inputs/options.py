"""Checks of single options, and the wording of lists and counts in messages."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1, *, or_auto: bool = False) -> None:
    if or_auto and isinstance(value, str) and value == "auto":
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        alternative = ' or "auto"' if or_auto else ""
        raise ValueError(f"{name} must be a whole number of at least {least}{alternative}, not {value!r}.")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def check_share(name: str, value: object, *, allow_one: bool = False) -> None:
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (allow_one and value == 1)):
        limit = "at most" if allow_one else "below"
        raise ValueError(f"{name} must be above 0 and {limit} 1, not {value!r}.")


def check_filter(tol: object, ridge: object) -> None:
    """The two ways to keep DOSC from inverting small singular values."""
    if tol is not None and not (isinstance(tol, Real) and 0 <= float(tol) < math.inf):
        raise ValueError(f"tol must be None or a number of at least 0, not {tol!r}.")
    if isinstance(ridge, str) and ridge == "auto":
        return
    if (
        isinstance(ridge, bool)
        or not isinstance(ridge, Real)
        or not (ridge == 0 or 1e-12 <= float(ridge) <= 1e4)
    ):
        raise ValueError(f'ridge must be "auto", 0, or a number from 1e-12 to 1e4, not {ridge!r}.')
    if ridge and tol is not None:
        raise ValueError("tol and ridge do the same job, so give only one of them.")


def some(names: Any, most: int = 5) -> str:
    """The first few names, for a message."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(str(name)) for name in names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
