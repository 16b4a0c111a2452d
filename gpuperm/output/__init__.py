"""Write a run to a folder (tables, figures, report and stored arrays)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.analysis.results import FeatureResult, ModelResult, Result
from gpuperm.analysis.set_result import SetResult
from gpuperm.output import archive, figures, report, spreadsheet, summary
from gpuperm.output.folder import ARCHIVE, FIGURES, REPORT, check_folder, write_files
from gpuperm.output.methods import methods_paragraph
from gpuperm.output.ownership import SUMMARY
from gpuperm.output.part import Part

__all__ = ["check_folder", "methods_paragraph", "save", "write_run"]


def save(result: Result, folder: str | PathLike[str], overwrite: bool = False) -> None:
    """Write one result to `folder`."""
    test = next(test for test, kind in archive.RESULT_TYPES.items() if isinstance(result, kind))
    given: dict[str, Any] = {test: result}
    write_run(folder, **given, overwrite=overwrite)


def write_run(
    folder: str | PathLike[str],
    *,
    features: FeatureResult | None = None,
    model: ModelResult | None = None,
    sets: SetResult | None = None,
    annotations: pd.DataFrame | None = None,
    metadata: pd.DataFrame | None = None,
    color_by: pd.Series | None = None,
    parts: Sequence[Part] = (),
    source: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    inputs: Collection[str | PathLike[str]] = (),
) -> None:
    """Write one or several tests of a data set to `folder`.

    Parameters
    ----------
    annotations
        A row per feature, in order. Its columns follow the result's in features.csv and in the report, and
        an m/z and a retention time label the features that have only a number.
    metadata, color_by
        Indexed by the samples' names: columns to add to scores.csv, and one that colours the score plot.
    parts
        Further files, figures and sections of the report.
    source
        Plain JSON: ``table`` (a file's name), ``read`` (sentences on what was read), ``preparation``
        (sentences for the methods paragraph) and ``command``.
    inputs
        The files that the run read, which are never replaced.
    """
    features, model = features and features.labelled(annotations), model and model.labelled(annotations)
    if features is not None and model is not None:
        features = _with_vip_of(model, features)
    given = {"features": features, "model": model, "sets": sets and sets.labelled(annotations)}
    results = {test: result for test, result in given.items() if result}
    if not results:
        raise ValueError("There is nothing to write. Give the result of a feature, model or set test.")

    tables = spreadsheet.tables(features, model, sets, annotations, metadata)
    files = {name: spreadsheet.to_csv(table) for name, table in tables.items()}
    options = {"scores": {"color_by": color_by}}
    drawn = {
        kind: figures.plot(result, kind, **options.get(kind, {}))
        for result in results.values()
        for kind in figures.kinds_of(result)
    }
    for part in parts:
        files |= part.files
        drawn |= part.figures
    drawings = {}
    for kind, figure in drawn.items():
        encoded = figures.to_files(figure)
        files |= {f"{FIGURES}/{kind}.{extension}": content for extension, content in encoded.items()}
        drawings[kind] = encoded["svg"]
    files[REPORT] = report.render(results, parts, tables.get("features.csv"), drawings, source or {})
    files[ARCHIVE] = archive.pack(results)
    files[SUMMARY] = summary.run_json(results, source, files)
    write_files(folder, files, overwrite, inputs)


def _with_vip_of(model: ModelResult, features: FeatureResult) -> FeatureResult:
    """A table's VIP must be that of the model whose Q² is reported with it."""
    if model.vip is None or not np.array_equal(model.features, features.features):
        return features
    vip = np.repeat(model.vip, len(features.responses)).reshape(features.vip.shape)
    return replace(features, vip=vip)
