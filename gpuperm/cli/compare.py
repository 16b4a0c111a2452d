"""The compare command."""

import shlex
from typing import Annotated

import typer

from gpuperm.cli import options
from gpuperm.cli.console import heading, say, show_table
from gpuperm.cli.options import Given, Group, in_panel, with_option_groups
from gpuperm.cli.reading import Reading
from gpuperm.options import ComparisonOptions, ModelOptions, RunOptions, SharedOptions

_METHODS = (
    "Default: permutation, fdr, lasso, elastic_net, sparse_pls, vip, all_features, and on spectra sets. "
    "Also: published, sparse_pls_elastic_net, pls, pcr, genetic."
)


@with_option_groups
def compare(
    context: typer.Context,
    *,
    reading: Reading,
    preparation: options.Preparation,
    methods: Annotated[list[str] | None, in_panel(ComparisonOptions.title, _METHODS, metavar="A,B")] = None,
    splits: Annotated[Given, Group(ComparisonOptions)],
    level: Annotated[Given, Group(SharedOptions, only=("alpha",))],
    model: Annotated[Given, Group(ModelOptions, only=("scale", "missing"))],
    running: Annotated[Given, Group(RunOptions, only=("backend", "n_jobs"))],
    output: options.Output,
) -> None:
    """Compare selection methods on held-out samples."""
    from gpuperm import selection
    from gpuperm.cli.destinations import files_read
    from gpuperm.cli.study import load
    from gpuperm.output import check_folder
    from gpuperm.selection.saving import save
    from gpuperm.tables.naming import split_list

    inputs, out, overwrite = files_read(reading), output.out, output.overwrite
    if out is not None:
        check_folder(out, overwrite, tests=["comparison"], inputs=inputs)
    study = load(reading, preparation, model)
    table = study.table
    if table.covariates is not None:
        raise ValueError(
            "compare cannot adjust for covariates, nor test an interaction. Use features or model."
        )
    if splits.get("test_size", 0.5).is_integer():
        splits["test_size"] = int(splits["test_size"])
    result = selection.compare(
        study.prepared.X,
        table.y,
        methods and [name for text in methods for name in split_list(text)],
        **splits | level | model | running,
        blocks=table.blocks,
        groups=table.groups,
        random_state=output.seed,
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
