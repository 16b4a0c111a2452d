"""Write a comparison to a folder."""

from collections.abc import Collection, Mapping
from os import PathLike
from typing import Any

from gpuperm.output import archive, spreadsheet, summary
from gpuperm.output.figures import to_files
from gpuperm.output.folder import ARCHIVE, FIGURES, write_files
from gpuperm.output.ownership import SUMMARY
from gpuperm.selection.result import Comparison


def save(
    result: Comparison,
    folder: str | PathLike[str],
    *,
    overwrite: bool,
    source: Mapping[str, Any] | None = None,
    inputs: Collection[str | PathLike[str]] = (),
) -> None:
    files = {
        ARCHIVE: archive.pack({"comparison": result}),
        "comparison.csv": spreadsheet.to_csv(result.to_frame().reset_index()),
        "frequencies.csv": spreadsheet.to_csv(result.frequencies.reset_index()),
        **{f"{FIGURES}/frequencies.{kind}": content for kind, content in to_files(result.plot()).items()},
    }
    files[SUMMARY] = summary.run_json({"comparison": result}, source, files)
    write_files(folder, files, overwrite, inputs)
