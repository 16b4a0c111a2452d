"""Run the tests on a study, as the options ask."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import gpuperm
from gpuperm.analysis.results import FeatureResult, ModelResult
from gpuperm.analysis.set_result import SetResult
from gpuperm.cli import summary
from gpuperm.cli.console import heading, say
from gpuperm.cli.destinations import further_checkpoint
from gpuperm.cli.options import Given, Output
from gpuperm.cli.prediction import prediction_part
from gpuperm.cli.quality import samples_part
from gpuperm.cli.study import Study
from gpuperm.execution.checkpoint import Checkpoint, CheckpointError


@dataclass(frozen=True)
class Analysis:
    """`name` is what ``--model`` says, `model` holds its parameters, and `shared` goes to both tests."""

    study: Study
    name: str | None
    model: Given
    shared: Given
    scheduler: str | None
    output: Output

    def test_both(
        self, test: Given, published: bool, validation: Given | None
    ) -> tuple[FeatureResult, ModelResult | None]:
        """The feature test, then unless `validation` is None the model test."""
        checkpoint = self.shared.get("checkpoint") and further_checkpoint(self.shared["checkpoint"], "model")
        # A model test that has a checkpoint goes first, so that one from another run is refused at once.
        resumes = validation is not None and checkpoint is not None and checkpoint.exists()
        verdict = self._verdict(validation or {}, published, checkpoint) if resumes else None
        estimator = self._fixed_model(self.name or "oplsr")
        if self.name is None and "n_components" not in self.model:
            estimator.set_params(n_components=None)  # left to the feature test
        features = self.call(
            gpuperm.feature_test, estimator, dict(gpuperm.PUBLISHED if published else {}), test
        )
        summary.show_features(features, self.study.table.annotations)
        if validation is None:
            return features, None
        verdict = verdict or self._verdict(validation, published, checkpoint)
        if isinstance(verdict, str):
            heading("Model")
            say(verdict)
            return replace(features, notes=(*features.notes, verdict)), None
        summary.show_model(verdict, features.notes)
        return features, verdict

    def test_model(self, estimator: Any, validation: Given) -> ModelResult:
        folds = {"cv": self.study.folds(validation["cv"])} if "cv" in validation else {}
        return self.call(gpuperm.model_test, estimator, {}, validation | folds)

    def model_to_validate(self, parameters: Given) -> Any:
        """That of ``gpuperm model``, whose main count is chosen by cross-validation unless it is given."""
        name = self.name or ("pls" if self.study.has_several_responses else "opls")
        return _estimator(name, {"n_orthogonal" if name == "opls" else "n_components": "auto"} | parameters)

    def write(
        self,
        command: str,
        features: FeatureResult | None,
        model: ModelResult | None,
        inputs: Collection[str] = (),
        sets: SetResult | None = None,
    ) -> None:
        folder, result = self.output.out, features or model or sets
        classes = () if result is None else result.classes
        parts = [
            samples_part(self.study, self.model, classes, bool(folder)),
            prediction_part(self.study, model, folder),
        ]
        if folder is None:
            return
        from gpuperm.output import write_run

        table = self.study.table
        source = {
            "table": table.name,
            "read": table.describe(most=None),
            "preparation": list(self.study.prepared.steps),
            "command": command,
        }
        write_run(
            folder,
            features=features,
            model=model,
            sets=sets,
            annotations=table.annotations,
            metadata=table.metadata,
            color_by=self.study.color_by,
            parts=parts,
            source=source,
            overwrite=self.output.overwrite,
            inputs=inputs,
        )
        say("", f"Results are in {folder}. Open {folder / 'report.html'} in a browser.")

    def _fixed_model(self, name: str) -> Any:
        estimator = _estimator(name, self.model)
        if name != "opls" and "n_components" not in self.model:
            estimator.set_params(n_components=max(estimator.n_components, len(self.study.classes) - 1))
        return estimator

    def _verdict(self, validation: Given, published: bool, checkpoint: Any) -> ModelResult | str:
        """The model test that goes with a feature test, or why the data allow none."""
        # A checkpoint from before the defaults changed holds the test of the features' own model.
        if self.name is not None or Checkpoint(checkpoint).header.get("earlier_defaults"):
            estimator = self._fixed_model(self.name or "oplsr")
            if published and getattr(estimator, "ridge", None) == "auto":
                estimator.set_params(ridge=gpuperm.PUBLISHED["ridge"])
        else:
            foreign = {"ridge", "tol", *["n_orthogonal"] * self.study.has_several_responses}
            estimator = self.model_to_validate({key: self.model[key] for key in self.model.keys() - foreign})
        try:
            return self.test_model(estimator, validation | {"checkpoint": checkpoint})
        except CheckpointError:
            raise
        except ValueError as error:
            return f"The model test could not run: {error}"

    def call(self, test: Callable[..., Any], estimator: Any, preset: Given, typed: Given) -> Any:
        table = self.study.table
        with self._backend() as backend:
            settings = preset | self.shared | typed | {"backend": backend, "random_state": self.output.seed}
            design = {"blocks": table.blocks, "groups": table.groups, "covariates": table.covariates}
            result = test(self.study.prepared.X, table.y, estimator, **design, **settings)
        return replace(result, notes=(*self.study.design_notes, *result.notes))

    def _backend(self) -> AbstractContextManager[Any]:
        backend = self.shared.get("backend", "auto")
        if self.scheduler is None:
            return nullcontext(backend)
        if backend != "auto":
            raise ValueError("With --scheduler each worker uses its own best back end. Leave out --backend.")
        if find_spec("distributed") is None:
            raise ValueError("--scheduler needs Dask. Install gpuperm with its dask extra.")
        from gpuperm.execution.cluster import connect

        return connect(self.scheduler)


def _estimator(name: str, parameters: Given) -> Any:
    estimator = getattr(gpuperm, name.upper())()
    if foreign := sorted(parameters.keys() - estimator.get_params().keys()):
        raise ValueError(f"--{foreign[0].replace('_', '-')} does not apply to {name}. Use --model oplsr.")
    return estimator.set_params(**parameters)
