"""The commands."""

import shlex
from typing import Annotated

import typer

from gpuperm import __version__
from gpuperm.cli import options
from gpuperm.cli.compare import compare
from gpuperm.cli.console import say
from gpuperm.cli.grouping import with_option_groups
from gpuperm.cli.reading import Reading, read, show_inspection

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
def demo(context: typer.Context, model: options.Model, test: options.FeatureTest, run: options.Run) -> None:
    """Analyse a simulated network whose relevant features are known."""
    from gpuperm.cli import analysis, summary
    from gpuperm.cli.destinations import check_destinations
    from gpuperm.cli.study import simulate

    check_destinations(run, ["features", "model"])
    network, study = simulate(model, run)
    features, verdict = analysis.run_both_tests(study, model, test, options.Validation(), run)
    summary.show_layers(network, features)
    analysis.write(study, run, _typed(context), features, verdict)


@app.command()
@with_option_groups
def features(
    context: typer.Context,
    reading: Reading,
    preparation: options.Preparation,
    model: options.Model,
    test: options.FeatureTest,
    validation: options.Validation,
    run: options.Run,
    model_permutations: options.ModelPermutations = None,
    model_test: options.WithModelTest = True,
) -> None:
    """Find the features that matter, and test the model that found them."""
    from gpuperm.cli import analysis
    from gpuperm.cli.destinations import check_destinations, files_read
    from gpuperm.cli.study import load

    inputs = files_read(reading)
    check_destinations(run, ["features", "model"] if model_test else ["features"], inputs)
    study = load(reading, preparation, model, validation)
    results = analysis.run_both_tests(
        study, model, test, validation if model_test else None, run, model_permutations
    )
    analysis.write(study, run, _typed(context), *results, inputs)


@app.command()
@with_option_groups
def model(
    context: typer.Context,
    reading: Reading,
    preparation: options.Preparation,
    model: options.Model,
    validation: options.Validation,
    run: options.Run,
    n_permutations: options.ModelPermutations = None,
) -> None:
    """Test whether a model is better than chance."""
    from gpuperm.cli import analysis, summary
    from gpuperm.cli.destinations import check_destinations, files_read
    from gpuperm.cli.study import load

    inputs = files_read(reading)
    check_destinations(run, ["model"], inputs)
    study = load(reading, preparation, model, validation)
    estimator = analysis.build_model(model, study, choose_counts=True)
    verdict = analysis.run_model_test(study, estimator, validation, run, n_permutations)
    summary.show_model(verdict, ())
    analysis.write(study, run, _typed(context), None, verdict, inputs)


app.command()(compare)


@app.command()
@with_option_groups
def inspect(reading: Reading) -> None:
    """Show what would be read as samples, features and metadata."""
    show_inspection(read(reading))


@app.command()
def info() -> None:
    """List the back ends, and why one is not usable."""
    from gpuperm.execution.backends import describe_backends

    say(f"gpuperm {__version__}", *(f"{name}: {state}" for name, state in describe_backends().items()))
