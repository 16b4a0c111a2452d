"""The stored form of results: one NumPy archive, without pickle.

Each array is an entry ``<test>/<field>``. The entry ``header`` is JSON with the format's version and every
other field. The fields are those of the result's dataclass. To keep old archives opening, give a new field a
default; any other change to a field needs a new `FORMAT_VERSION` and a conversion in `unpack`.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gpuperm._version import __version__
from gpuperm.analysis.results import FEATURE_COLUMNS, FeatureResult, ModelResult, Result
from gpuperm.analysis.set_result import SetResult

FORMAT_VERSION = 2
RESULT_TYPES: dict[str, type[Result]] = {"features": FeatureResult, "model": ModelResult, "sets": SetResult}
_NEW_IN_FORMAT_2 = FEATURE_COLUMNS[FEATURE_COLUMNS.index("p_marginal_adjusted") :]
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError, OSError)


def pack(results: Mapping[str, Result]) -> bytes:
    """The archive of `results`, by the names of their tests."""
    arrays: dict[str, Any] = {}
    described = {}
    for test, result in results.items():
        values, objects = {}, {}
        for field in fields(result):
            value = getattr(result, field.name)
            if not isinstance(value, np.ndarray):
                values[field.name] = value
            elif value.dtype.hasobject:
                objects[field.name] = value.tolist()
            else:
                arrays[f"{test}/{field.name}"] = value
        described[test] = {"values": values, "objects": objects}
    header = {"format_version": FORMAT_VERSION, "gpuperm": __version__, "results": described}
    arrays["header"] = np.array(json.dumps(header, default=lambda number: number.item()).encode())
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def unpack(path: Path, type_of: Callable[[str], type[Result]]) -> dict[str, Result]:
    """The results in the archive at `path`, by the names of their tests."""
    content = io.BytesIO(path.read_bytes())
    try:
        with np.lib.npyio.NpzFile(content, allow_pickle=False) as archive:
            header = json.loads(archive["header"].item())
            version, writer = header["format_version"], header["gpuperm"]
            if version <= FORMAT_VERSION:
                if not header["results"]:
                    raise ValueError("it lists no test")
                return {
                    test: type_of(test)(**_fields(test, described, archive))
                    for test, described in header["results"].items()
                }
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is damaged, or is not a gpuperm result ({error}). Restore it from a copy, or run again."
        ) from error
    raise ValueError(
        f"{path} has format version {version}, written by gpuperm {writer}; gpuperm {__version__} "
        f"reads up to version {FORMAT_VERSION}. Upgrade gpuperm to open it."
    )


def _fields(test: str, described: dict[str, Any], archive: Mapping[str, Any]) -> dict[str, Any]:
    values = {key.removeprefix(f"{test}/"): archive[key] for key in archive if key.startswith(f"{test}/")}
    for name, item in described["values"].items():
        values[name] = tuple(item) if isinstance(item, list) else item
    for name, items in described["objects"].items():
        values[name] = np.array(items, dtype=object)
    if test == "features" and "p_adjusted_is_bound" not in values:
        values |= _bounds_of_format_1(values)
        values = _empty_columns(values) | values
    return values


def _bounds_of_format_1(values: dict[str, Any]) -> dict[str, np.ndarray]:
    """Format 1 did not say which p-value was a bound, so every one that can have been is marked."""
    settings = values["settings"]
    was_cut_short = settings["stopping_exceedances"] is not None and not settings["exact"]
    return {
        "p_marginal_is_bound": values["p_is_bound"] | (values["associated"] & was_cut_short),
        "p_permutation_is_bound": values["p_is_bound"]
        | (values["associated"] & was_cut_short & (values["status"] == "tested")),
        "p_adjusted_is_bound": values["p_is_bound"] | (values["selected"] & values["p_is_bound"].any()),
    }


def _empty_columns(values: dict[str, Any]) -> dict[str, np.ndarray]:
    """What format 1 did not hold, and cannot be worked out without the data."""
    by_class = len(values["features"]), len(values["classes"])
    shapes = dict.fromkeys(_NEW_IN_FORMAT_2, values["coef"].shape)
    shapes |= dict.fromkeys(("class_means", "class_detected"), by_class)
    return {name: np.full(shape, np.nan) for name, shape in shapes.items()}
