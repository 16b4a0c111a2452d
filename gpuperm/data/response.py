"""y as the tests see it: numbers, or indicators of classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.data.scaling import ROUNDING, refuse_extremes
from gpuperm.wording import some


@dataclass(frozen=True)
class Response:
    """`values` is samples x responses. Two classes are one 0/1 column, and more are a column each.

    Numbers with two distinct values count as classes; `unit` keeps the distance between them.
    """

    values: np.ndarray
    names: tuple[str, ...]
    classes: tuple[str, ...] = ()
    unit: float = 1.0

    def is_autoscaled(self, scale_y: bool) -> bool:
        return scale_y and len(self.names) > 1 and not self.classes


def code_classes(labels: np.ndarray, name: str = "y") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sorted classes, their sizes, and indicators: one 0/1 column for two classes, or else one each."""
    try:
        levels, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    except TypeError:
        raise ValueError(f"The response {name!r} mixes text and numbers; make it one or the other.") from None
    indicated = np.arange(len(levels)) if len(levels) > 2 else 1
    return levels, sizes, 1.0 * (codes.reshape(-1, 1) == indicated)


def interaction_factors(name: str, covariates: Sequence[str]) -> tuple[str, str] | None:
    """A response named ``a:b`` is an interaction if a and b are both among the covariates."""
    pairs = ((first, second) for first in covariates for second in covariates)
    return next((pair for pair in pairs if name == ":".join(pair)), None)


def read_response(
    table: pd.DataFrame, positive_class: Any, as_classes: bool, is_interaction: bool
) -> Response:
    """An interaction of two factors has two values, but they are not classes."""
    names = tuple(name if isinstance(name, str) else f"y{name}" for name in table.columns)
    is_number = [dtype.kind in "iuf" or (dtype.kind == "b" and len(names) > 1) for dtype in table.dtypes]
    if len(names) == 1 and not isinstance(table.columns[0], str):
        names = ("y",)
    for place, name in enumerate(names):
        _check_response(name, table.iloc[:, place], is_number[place])
    has_two_values = table.iloc[:, 0].nunique() == 2 and not is_interaction
    if len(names) == 1 and (as_classes or not is_number[0] or has_two_values):
        return _classes(
            table.iloc[:, 0].to_numpy(), names[0], positive_class, is_number[0] and not as_classes
        )
    if as_classes or not all(is_number):
        raise ValueError(
            "With several columns, y must be all numbers; test class labels one column at a time."
        )
    if positive_class is not None:
        raise ValueError("positive_class applies to two classes, but y is numeric; leave it out.")
    return Response(table.to_numpy(np.float64), names)


def _check_response(name: str, column: pd.Series, is_number: bool) -> None:
    is_constant = column.nunique() == 1
    if is_number:
        values = column.to_numpy(float)
        if np.isinf(magnitude := np.abs(values).max()):
            raise ValueError(f"The response {name!r} has infinite values; fix or drop those samples.")
        refuse_extremes(np.array([name]), np.array([magnitude]))
        is_constant = np.ptp(values) <= ROUNDING * magnitude
    if is_constant:
        raise ValueError(
            f"The response {name!r} is constant ({column.iloc[0]} in every sample), so nothing can "
            "explain it."
        )


def _classes(labels: np.ndarray, name: str, positive_class: Any, keep_unit: bool) -> Response:
    levels, sizes, indicators = code_classes(labels, name)
    classes = tuple(
        str(int(level) if isinstance(level, float) and level.is_integer() else level) for level in levels
    )
    if (sizes == 1).any():
        raise ValueError(
            f"Class {some(np.array(classes)[sizes == 1])} of {name!r} has only one sample; every class needs "
            "at least two. Drop it, or merge it with another."
        )
    if len(classes) > 2:
        if positive_class is not None:
            raise ValueError(
                f"positive_class applies to two classes, but y has {len(classes)}; leave it out."
            )
        return Response(indicators, classes, classes)
    if positive_class is not None:
        matches = [
            positive_class == level or str(positive_class) == text
            for level, text in zip(levels, classes, strict=True)
        ]
        if not any(matches):
            raise ValueError(f"positive_class is {positive_class!r}, but the classes are {some(classes)}.")
        if matches[0]:
            classes, indicators = classes[::-1], 1 - indicators
    return Response(indicators, (name,), classes, float(np.ptp(levels)) if keep_unit else 1.0)
