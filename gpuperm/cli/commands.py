"""The commands."""

import shlex
from typing import Annotated

import typer

from gpuperm import __version__
from gpuperm.cli import options
from gpuperm.cli.compare import compare
from gpuperm.cli.console import say
from gpuperm.cli.options import with_option_groups
from gpuperm.cli.prediction import HeldOut, predict, with_test_set
from gpuperm.cli.reading import Reading, read, show_inspection
from gpuperm.cli.sets import WithSetTest, bands_first, clusters_if_masked, sets

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"gpuperm {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Permutation tests of PLS and OPLS models. Start with: gpuperm demo"""


def _typed(context: typer.Context) -> str:
    return shlex.join(["gpuperm", *context.obj])


@app.command()
@with_option_groups
def demo(
    context: typer.Context,
    *,
    name: options.ModelName = None,
    model: options.Model,
    published: options.Published = False,
    test: options.FeatureTest,
    shared: options.Shared,
    running: options.Running,
    scheduler: options.Scheduler = None,
    output: options.Output,
) -> None:
    """Analyse a simulated network whose relevant features are known."""
    from gpuperm.cli import summary
    from gpuperm.cli.analysis import Analysis
    from gpuperm.cli.destinations import check_destinations
    from gpuperm.cli.study import simulate

    check_destinations(output, running.get("checkpoint"), ["features", "model"])
    network, study = simulate(output.seed)
    analysis = Analysis(study, name, model, shared | running, scheduler, output)
    features, verdict = analysis.test_both(test, published, {})
    summary.show_layers(network, features)
    analysis.write(_typed(context), features, verdict)


@app.command()
@with_option_groups
def features(
    context: typer.Context,
    *,
    reading: Reading,
    preparation: options.Preparation,
    name: options.ModelName = None,
    model: options.Model,
    published: options.Published = False,
    test: options.FeatureTest,
    validation: options.SecondModelTest,
    model_test: options.WithModelTest = True,
    held_out: HeldOut,
    set_test: WithSetTest = True,
    shared: options.Shared,
    running: options.Running,
    scheduler: options.Scheduler = None,
    output: options.Output,
    color_by: options.ColorBy = None,
) -> None:
    """Find the features that matter, and test whether a model predicts the response."""
    from gpuperm.cli.analysis import Analysis
    from gpuperm.cli.destinations import check_destinations, files_read
    from gpuperm.cli.study import load

    tests = ["features", *["model"] * model_test, *["sets"] * set_test]
    inputs = [*files_read(reading), *held_out.files]
    check_destinations(output, running.get("checkpoint"), tests, inputs)
    study = load(reading, preparation, model, validation.get("cv"), color_by)
    study = with_test_set(study, held_out, model_test)
    analysis = Analysis(study, name, model, shared | running, scheduler, output)
    bands = bands_first(analysis, validation) if set_test else None
    results = analysis.test_both(test, published, validation if model_test else None)
    clusters = clusters_if_masked(analysis, validation, *results) if set_test and not bands else None
    analysis.write(_typed(context), *results, inputs, bands or clusters)


@app.command()
@with_option_groups
def model(
    context: typer.Context,
    *,
    reading: Reading,
    preparation: options.Preparation,
    name: options.ModelName = None,
    model: options.Model,
    validation: options.ModelTest,
    held_out: HeldOut,
    shared: options.Shared,
    running: options.Running,
    scheduler: options.Scheduler = None,
    output: options.Output,
    color_by: options.ColorBy = None,
) -> None:
    """Test whether a model is better than chance."""
    from gpuperm.cli import summary
    from gpuperm.cli.analysis import Analysis
    from gpuperm.cli.destinations import check_destinations, files_read
    from gpuperm.cli.study import load

    inputs = [*files_read(reading), *held_out.files]
    check_destinations(output, running.get("checkpoint"), ["model"], inputs)
    study = load(reading, preparation, model, validation.get("cv"), color_by)
    study = with_test_set(study, held_out)
    analysis = Analysis(study, name, model, shared | running, scheduler, output)
    verdict = analysis.test_model(analysis.model_to_validate(model), validation)
    summary.show_model(verdict)
    analysis.write(_typed(context), None, verdict, inputs)


app.command()(sets)
app.command()(predict)
app.command()(compare)


@app.command()
@with_option_groups
def inspect(reading: Reading) -> None:
    """Show what would be read as samples, features and metadata."""
    show_inspection(read(reading))


@app.command()
def info() -> None:
    """List the back ends with their speeds, or why one is not usable."""
    from gpuperm.execution.backends import describe_backends

    say(f"gpuperm {__version__}", *(f"{name}: {state}" for name, state in describe_backends().items()))
