"""The compare command."""

import shlex
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from gpuperm.cli import options
from gpuperm.cli.console import heading, say, show_table
from gpuperm.cli.grouping import with_option_groups
from gpuperm.cli.options import given
from gpuperm.cli.reading import Reading

_comparison = partial(typer.Option, rich_help_panel="Comparison")
_run = partial(typer.Option, rich_help_panel="Run")
_METHODS = (
    "Default: permutation, fdr, lasso, elastic_net, sparse_pls, vip, all_features. "
    "Also: published, sparse_pls_elastic_net, pls, pcr, genetic."
)


@dataclass(frozen=True)
class Settings:
    n_splits: Annotated[
        int, _comparison(help="Random splits into training and test samples.", metavar="N")
    ] = 10
    test_size: Annotated[float, _comparison(help="The share, or the number, held out.", metavar="X")] = 0.3
    alpha: Annotated[float, _comparison(help="The level of the methods that are tests.", metavar="X")] = 0.05
    scale: Annotated[Literal["unit", "pareto", "center"], _comparison(help="How features are scaled.")] = (
        "unit"
    )
    missing: Annotated[
        Literal["auto", "half_min", "median", "error"], _comparison(help="How missing values are filled.")
    ] = "auto"
    backend: Annotated[Literal["auto", "cpu", "cuda"], _run(help="Where to compute.")] = "auto"
    n_jobs: Annotated[int | None, _run(help="Splits at once. Default: 1.", metavar="N")] = None


@with_option_groups
def compare(
    context: typer.Context,
    reading: Reading,
    preparation: options.Preparation,
    settings: Settings,
    methods: Annotated[list[str] | None, _comparison(help=_METHODS, metavar="A,B")] = None,
    seed: Annotated[int, _run(help="The same seed gives the same numbers.", min=0, metavar="N")] = 0,
    out: Annotated[Path | None, _run(help="Write tables and a figure here.", metavar="FOLDER")] = None,
    overwrite: Annotated[bool, _run("--overwrite", help="Replace earlier results in that folder.")] = False,
) -> None:
    """Compare selection methods on held-out samples."""
    from gpuperm import selection
    from gpuperm.cli.destinations import files_read
    from gpuperm.cli.study import load
    from gpuperm.output import check_folder
    from gpuperm.selection.saving import save
    from gpuperm.tables.naming import split_list

    inputs = files_read(reading)
    if out is not None:
        check_folder(out, overwrite, tests=["comparison"], inputs=inputs)
    study = load(reading, preparation, options.Model(missing=settings.missing), options.Validation())
    table, size = study.table, settings.test_size
    result = selection.compare(
        study.prepared.X,
        table.y,
        methods and [name for text in methods for name in split_list(text)],
        **given(replace(settings, test_size=int(size) if size.is_integer() else size)),
        blocks=table.blocks,
        groups=table.groups,
        random_state=seed,
    )
    heading(f"Comparison on {result.title}")
    frame = result.to_frame().filter(regex="^(?!train_mse|n_selected_sd)").reset_index()
    frame["n_selected"] = frame["n_selected"].round().astype(int)
    show_table(list(frame), list(frame.itertuples(index=False)))
    say(*result.notes)
    heading("Selected in more than half of the splits")
    say(*(f"{method}: {result.describe_usual(method)}" for method in result.methods))
    if out is not None:
        source = {"table": table.name, "preparation": list(study.prepared.steps)}
        save(
            result,
            out,
            overwrite=overwrite,
            inputs=inputs,
            source=source | {"command": shlex.join(["gpuperm", *context.obj])},
        )
        say("", f"Results are in {out}.")
