"""The sets command, and the set test as a part of the features command."""

import os
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuperm.cli import options
from gpuperm.cli.console import heading, say, show_table
from gpuperm.cli.options import Given, Group, in_panel, with_option_groups
from gpuperm.cli.reading import Reading
from gpuperm.options import SetOptions

if TYPE_CHECKING:
    from gpuperm.analysis.results import FeatureResult, ModelResult
    from gpuperm.analysis.set_result import SetResult
    from gpuperm.cli.analysis import Analysis
    from gpuperm.cli.study import Study

Sets = Annotated[
    str | None,
    in_panel(
        SetOptions.title,
        "A number of bands or clusters; bands, as in 930..1000,1100..1200; a GMT file; or an annotation "
        "column. Default: 20.",
        "--sets",
        metavar="N|BANDS|FILE|NAME",
    ),
]
WithSetTest = Annotated[
    bool,
    in_panel(
        SetOptions.title,
        "Whether to test bands of a spectrum, and clusters where a model predicts but no feature does.",
        "--set-test/--no-set-test",
    ),
]

MASKED = (
    "The model predicts although no feature is associated: each one alone is too weak, or is masked by other "
    "variation. A model of several cancels what masks them, so sets of correlated features were tested."
)


@with_option_groups
def sets(
    context: typer.Context,
    *,
    reading: Reading,
    preparation: options.Preparation,
    name: options.ModelName = None,
    model: options.Model,
    asked: Sets = None,
    test: Annotated[Given, Group(SetOptions)],
    shared: options.Shared,
    running: options.Running,
    scheduler: options.Scheduler = None,
    output: options.Output,
) -> None:
    """Find the bands of a spectrum, or the pathways, that carry the signal."""
    from gpuperm.cli.analysis import Analysis
    from gpuperm.cli.destinations import check_destinations, files_read
    from gpuperm.cli.study import load

    inputs = [*files_read(reading), *([asked] if asked and _is_file(asked) else [])]
    check_destinations(output, running.get("checkpoint"), ["sets"], inputs)
    study = load(reading, preparation, model, test.get("cv"))
    analysis = Analysis(study, name, model, shared | running, scheduler, output)
    result = _test(analysis, _meaning(asked, study), test)
    show_sets(result)
    analysis.write(shlex.join(["gpuperm", *context.obj]), None, None, inputs, sets=result)


def bands_first(analysis: "Analysis", validation: Given) -> "SetResult | None":
    """On a spectrum, the test of its bands."""
    from gpuperm.data.sets import spectral_axis

    X = analysis.study.prepared.X
    return (
        None
        if spectral_axis(X.columns.to_numpy(str), X.to_numpy()) is None
        else _beside(analysis, validation)
    )


def clusters_if_masked(
    analysis: "Analysis", validation: Given, features: "FeatureResult", model: "ModelResult | None"
) -> "SetResult | None":
    """Where the model is significant and no feature is associated, the test of clusters."""
    if model is None or not model.significant or features.n_associated:
        return None
    return _beside(analysis, validation, MASKED)


def show_sets(result: "SetResult") -> None:
    heading(f"{result.noun.capitalize()}s")
    say(*(sentence.replace("–", "-") for sentence in result.findings), "")
    shown = result.strongest()
    if result.noun == "band":
        shown = shown.rename(index=lambda name: name.replace("–", "-"))
    show_table([result.noun, *shown.columns], shown.itertuples())
    say(*result.notes)


def _beside(analysis: "Analysis", validation: Given, *notes: str) -> "SetResult | None":
    """With the model test's folds and draws. Counts of components that were typed are for all features."""
    from gpuperm.cli.destinations import further_checkpoint
    from gpuperm.execution.checkpoint import CheckpointError

    test = {key: validation[key] for key in validation.keys() & {"cv", "n_permutations", "max_components"}}
    if checkpoint := analysis.shared.get("checkpoint"):
        test["checkpoint"] = further_checkpoint(checkpoint, "sets")
    model = {key: analysis.model[key] for key in analysis.model.keys() & {"scale", "missing"}}
    try:
        result = _test(replace(analysis, name=None, model=model), None, test)
    except CheckpointError:
        raise
    except ValueError as error:
        say("", f"The set test could not run: {error}")
        return None
    show_sets(replace(result, notes=notes))  # the other tests give the notes on the data
    return replace(result, notes=(*notes, *result.notes))


def _test(analysis: "Analysis", given: Any, test: Given) -> "SetResult":
    from gpuperm.analysis.set_test import set_test

    def with_sets(X: Any, y: Any, model: Any, **settings: Any) -> "SetResult":
        return set_test(X, y, given, model, **settings)

    folds = {"cv": analysis.study.folds(test["cv"])} if "cv" in test else {}
    return analysis.call(with_sets, analysis.model_to_validate(analysis.model), {}, test | folds)


def _is_file(asked: str) -> bool:
    return ".gmt" in asked.lower() or (not asked.isdecimal() and os.path.isfile(os.path.expanduser(asked)))


def _meaning(asked: str | None, study: "Study") -> Any:
    """What ``--sets`` stands for."""
    from gpuperm.spectra import read_limits
    from gpuperm.tables.naming import find_name
    from gpuperm.tables.set_files import read_gmt, sets_of_annotation

    if asked is None or asked.isdecimal():
        return asked and int(asked)
    if _is_file(asked):
        return read_gmt(asked)
    if limits := read_limits(asked):
        return limits
    if (annotations := study.table.annotations) is None:
        raise ValueError(
            f"--sets {asked} is not a number, bands such as 930..1000, or a file; and the table has no "
            "annotations of which it could be a column. Give those with --annotations FILE."
        )
    place = find_name(asked, list(annotations.columns), "annotation", study.table.name)
    kept = study.table.X.columns.isin(study.prepared.X.columns)
    return sets_of_annotation(annotations.iloc[kept, place], study.table.X.columns[kept])
