"""The options that say how to read a table, and what `inspect` shows of it."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument

from gpuperm.cli.console import heading, say, show_table
from gpuperm.cli.options import given, in_panel
from gpuperm.cli.quality import QualityControl, for_the_reader

if TYPE_CHECKING:
    from gpuperm.tables import Table

_reading, _odd_files = partial(in_panel, "Reading"), partial(in_panel, "Unusual files")
_MARKS = {"point": ".", "comma": ",", None: None}


@dataclass(frozen=True)
class Reading(QualityControl):
    table: Annotated[
        str,
        Argument(
            metavar="TABLE",
            help="CSV, TSV, xlsx, Parquet, .mat, .npy, .npz, a program's export, or a folder of spectra. "
            "FILE::NAME is a sheet or variable.",
        ),
    ]
    response: Annotated[
        list[str] | None,
        _reading("y: numbers, or text for classes; A:B for an interaction. Repeatable.", metavar="NAME"),
    ] = None
    classes: Annotated[
        str | None, _reading("y, whose numbers are class codes.", "--class", metavar="NAME")
    ] = None
    numeric: Annotated[
        list[str] | None, _reading("y, whose numbers are amounts despite its name.", metavar="NAME")
    ] = None
    data: Annotated[
        list[str] | None,
        _reading("The measurements: FIRST..LAST, or '* Peak area'. Repeatable.", metavar="COLUMNS"),
    ] = None
    ignore: Annotated[list[str] | None, _reading("Columns or samples to leave out.", metavar="A,B")] = None
    include: Annotated[
        list[str] | None,
        _reading("Take back what is left out by default: names, metadata, blanks, qcs...", metavar="A,B"),
    ] = None
    samples_in: Annotated[
        Literal["rows", "columns"] | None, _reading("Default: rows, unless the files show otherwise.")
    ] = None
    samples: Annotated[str | None, _reading("A sample sheet, joined by name.", metavar="SHEET")] = None
    id: Annotated[str | None, _reading("The column of sample names.", "--id", metavar="NAME")] = None
    keep: Annotated[
        list[str] | None, _reading("Keep these samples only. Repeatable.", metavar="NAME=A,B")
    ] = None
    blocks: Annotated[
        list[str] | None, _reading("Batches: values move only within one. Repeatable.", metavar="NAME")
    ] = None
    groups: Annotated[str | None, _reading("Subjects that were measured more than once.", metavar="NAME")] = (
        None
    )
    covariates: Annotated[
        list[str] | None, _reading("Columns to adjust for, such as age and sex.", metavar="A,B")
    ] = None
    missing_value: Annotated[
        list[str] | None, _reading("A further spelling of missing, such as 0. Repeatable.", metavar="TEXT")
    ] = None
    annotations: Annotated[str | None, _reading("A file that describes the features.", metavar="FILE")] = None
    feature_names: Annotated[
        str | None, _reading("The annotation column that names the features.", metavar="NAME")
    ] = None
    header_row: Annotated[int | None, _odd_files("The header's row, from 1.", min=1, metavar="N")] = None
    decimal: Annotated[Literal["point", "comma"] | None, _odd_files("The decimal mark.")] = None
    encoding: Annotated[str | None, _odd_files("If not Unicode or Windows-1252.", metavar="NAME")] = None


def read(reading: Reading) -> "Table":
    from gpuperm.tables import read_table

    arguments: dict[str, Any] = for_the_reader(given(reading)) | {"decimal": _MARKS[reading.decimal]}
    return read_table(arguments.pop("table"), **arguments)


def show_inspection(table: "Table") -> None:
    from gpuperm.tables.table import outline

    say(*table.describe(most=None))
    if table.metadata is not None:
        heading("Known of each sample, for --response, --keep, --blocks, --groups and --covariates")
        say(*(f"  {outline(values)}" for _, values in table.metadata.items()))
    heading("The first measurements")
    corner = table.X.iloc[:5, :5]
    show_table(
        ["sample", *corner.columns], ([name, *map(repr, values)] for name, *values in corner.itertuples())
    )
