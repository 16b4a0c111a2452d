"""The content of run.json: settings, seed, versions and headline numbers."""

import math
import platform
from collections.abc import Mapping
from dataclasses import fields
from importlib.metadata import version
from typing import Any

import numpy as np

from gpuperm._version import __version__
from gpuperm.analysis.results import FeatureResult, ModelResult, Result
from gpuperm.analysis.set_result import SetResult
from gpuperm.output.archive import FORMAT_VERSION
from gpuperm.output.ownership import seal

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "pandas", "matplotlib")


def run_json(
    results: Mapping[str, Result], source: Mapping[str, Any] | None, files: Mapping[str, bytes]
) -> bytes:
    """Strict JSON. The seed and settings at the top are those of the first result."""
    main = next(iter(results.values()))
    versions = {name: version(name) for name in _LIBRARIES}
    run = {
        "format_version": FORMAT_VERSION,
        "versions": {"gpuperm": __version__, "python": platform.python_version(), **versions},
        "seed": main.seed,
        "settings": main.settings,
        "source": source,
        **{test: _headlines(result) for test, result in results.items()},
    }
    return seal(_plain(run), files)


def _headlines(result: Result) -> dict[str, Any]:
    numbers: dict[str, Any] = {"n_features": len(result.features)}
    if isinstance(result, FeatureResult | SetResult):
        numbers.update(n_associated=result.n_associated, n_selected=result.n_selected, rule=result.rule)
    if isinstance(result, ModelResult):
        numbers.update(verdict=result.verdict, significant=result.significant, q2_sd=result.q2_sd)
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    scalars = {name: value for name, value in values.items() if not isinstance(value, np.ndarray | None)}
    return {**numbers, "positive_class": result.positive_class, **scalars}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
