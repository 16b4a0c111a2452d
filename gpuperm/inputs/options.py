"""Checks of single options, and the wording of lists and counts in messages."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1, *, or_auto: bool = False) -> None:
    if or_auto and isinstance(value, str) and value == "auto":
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        alternative = ' or "auto"' if or_auto else ""
        raise ValueError(f"{name} must be a whole number of at least {least}{alternative}, not {value!r}.")


def check_share(name: str, value: object, *, allow_one: bool = False) -> None:
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (allow_one and value == 1)):
        limit = "at most" if allow_one else "below"
        raise ValueError(f"{name} must be above 0 and {limit} 1, not {value!r}.")


def check_tol(tol: object) -> None:
    if tol is not None and not (isinstance(tol, Real) and 0 <= float(tol) < math.inf):
        raise ValueError(f"tol must be None or a number of at least 0, not {tol!r}.")


def some(names: Any, most: int = 5) -> str:
    """The first few names, for a message."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(str(name)) for name in names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
