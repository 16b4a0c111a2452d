"""Run the tests on a study, as the options ask."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import gpuperm
from gpuperm.cli import options, summary
from gpuperm.cli.console import heading, say
from gpuperm.cli.destinations import model_checkpoint
from gpuperm.cli.options import given
from gpuperm.cli.study import Study
from gpuperm.execution.checkpoint import Checkpoint, CheckpointError
from gpuperm.results import FeatureResult, ModelResult


def build_model(model: options.Model, study: Study, choose_counts: bool = False) -> Any:
    """The estimator. With `choose_counts`, cross-validation chooses the counts that were not given."""
    name = model.model or ("oplsr" if not choose_counts else "pls" if study.has_several_responses else "opls")
    estimator = getattr(gpuperm, name.upper())()
    parameters = given(replace(model, model=None))
    if foreign := sorted(parameters.keys() - estimator.get_params().keys()):
        raise ValueError(f"--{foreign[0].replace('_', '-')} does not apply to {name}. Use --model oplsr.")
    if choose_counts:
        parameters.setdefault("n_orthogonal" if name == "opls" else "n_components", "auto")
    elif model.model is None:
        parameters.setdefault("n_components", None)  # left to the feature test
    elif name != "opls":
        parameters.setdefault("n_components", max(estimator.n_components, len(study.classes) - 1))
    return estimator.set_params(**parameters)


def run_both_tests(
    study: Study,
    model: options.Model,
    test: options.FeatureTest,
    validation: options.Validation | None,
    run: options.Run,
    model_permutations: int | None = None,
) -> tuple[FeatureResult, ModelResult | None]:
    """The feature test, then unless `validation` is None the model test that ``gpuperm model`` would run."""
    estimator = build_model(model, study)
    settings = given(test)
    settings = {**(gpuperm.PUBLISHED if settings.pop("published") else {}), **settings}
    model_run = replace(run, checkpoint=run.checkpoint and model_checkpoint(run.checkpoint))

    def test_model(validation: options.Validation) -> ModelResult | str:
        """The verdict, or why the data allow none."""
        try:
            return run_model_test(
                study,
                _judged_model(model, study, model_run),
                validation,
                model_run,
                model_permutations,
            )
        except CheckpointError:
            raise
        except ValueError as error:
            return f"The model test could not run: {error}"

    # A model test that has a checkpoint goes first, so that one from another run is refused at once.
    resumes = model_run.checkpoint is not None and model_run.checkpoint.exists()
    verdict = test_model(validation) if validation is not None and resumes else None
    with _shared(study, run) as shared:
        features = gpuperm.feature_test(model=estimator, **settings, **shared)
    summary.show_features(features, study.table.annotations)
    if validation is None:
        return features, None
    verdict = verdict or test_model(validation)
    if isinstance(verdict, str):
        heading("Model")
        say(verdict)
        return replace(features, notes=(*features.notes, verdict)), None
    summary.show_model(verdict, features.notes)
    return features, verdict


def _judged_model(model: options.Model, study: Study, run: options.Run) -> Any:
    """The model whose prediction is tested beside the features."""
    # A checkpoint from before the defaults changed holds the test of the features' own model.
    if model.model is not None or Checkpoint(run.checkpoint).header.get("earlier_defaults"):
        return build_model(replace(model, model=model.model or "oplsr"), study)
    n_orthogonal = None if study.has_several_responses else model.n_orthogonal
    return build_model(
        replace(model, n_orthogonal=n_orthogonal, ridge=None, tol=None), study, choose_counts=True
    )


def run_model_test(
    study: Study,
    estimator: Any,
    validation: options.Validation,
    run: options.Run,
    n_permutations: int | None,
) -> ModelResult:
    settings: dict[str, Any] = given(validation) | {
        "cv": study.folds(validation.cv),
        "n_permutations": n_permutations,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    with _shared(study, run) as shared:
        return gpuperm.model_test(model=estimator, **settings, **shared)


def write(
    study: Study,
    run: options.Run,
    command: str,
    features: FeatureResult | None,
    model: ModelResult | None,
    inputs: Collection[str] = (),
) -> None:
    if run.out is None:
        return
    from gpuperm.output import write_run

    table = study.table
    source = {
        "table": table.name,
        "read": table.describe(most=None),
        "preparation": list(study.prepared.steps),
        "command": command,
    }
    write_run(
        run.out,
        features=features,
        model=model,
        annotations=table.annotations,
        source=source,
        overwrite=run.overwrite,
        inputs=inputs,
    )
    say("", f"Results are in {run.out}. Open {run.out / 'report.html'} in a browser.")


@contextmanager
def _shared(study: Study, run: options.Run) -> Iterator[dict[str, Any]]:
    """The arguments that both tests take."""
    own = {"seed", "scheduler", "out", "overwrite"}
    settings = {name: value for name, value in given(run).items() if name not in own}
    table = study.table
    data = {"X": study.prepared.X, "y": table.y, "blocks": table.blocks, "groups": table.groups}
    with _backend(run) as backend:
        yield {**data, **settings, "backend": backend, "random_state": run.seed}


def _backend(run: options.Run) -> AbstractContextManager[Any]:
    if run.scheduler is None:
        return nullcontext(run.backend)
    if run.backend != "auto":
        raise ValueError("With --scheduler each worker uses its own best back end. Leave out --backend.")
    if find_spec("distributed") is None:
        raise ValueError("--scheduler needs Dask. Install gpuperm with its dask extra.")
    from gpuperm.execution.cluster import connect

    return connect(run.scheduler)
