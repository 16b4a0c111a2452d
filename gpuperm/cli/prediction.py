"""The predict command, and what a run stores and tests for it."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from gpuperm.cli.console import heading, say, show_table
from gpuperm.cli.options import in_panel, with_option_groups
from gpuperm.cli.reading import Reading
from gpuperm.wording import counted, some

if TYPE_CHECKING:
    from gpuperm.analysis.results import ModelResult
    from gpuperm.cli.study import Study
    from gpuperm.output.part import Part
    from gpuperm.prediction.evaluation import Evaluation
    from gpuperm.prediction.predictor import Predictor
    from gpuperm.tables import Table

_MOST_SHOWN = 10
_testing, _writing = partial(in_panel, "Test set"), partial(in_panel, "Run")


@dataclass(frozen=True)
class HeldOut:
    test: Annotated[
        str | None, _testing("Samples to predict, read like TABLE and never fitted.", metavar="TABLE")
    ] = None
    test_samples: Annotated[str | None, _testing("Their sheet. Default: --samples.", metavar="SHEET")] = None
    test_keep: Annotated[
        list[str] | None, _testing("In place of --keep, for them. Repeatable.", metavar="NAME=A,B")
    ] = None

    @property
    def files(self) -> list[str]:
        return [file.partition("::")[0] for file in (self.test, self.test_samples) if file]


@with_option_groups
def predict(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder that gpuperm model or features wrote.")],
    reading: Reading,
    out: Annotated[Path | None, _writing("Write the predictions to this CSV file.", metavar="FILE")] = None,
    overwrite: Annotated[bool, _writing("Replace earlier predictions in it.", "--overwrite")] = False,
) -> None:
    """Predict new samples, as measured, with the model that a run stored."""
    from gpuperm.cli.destinations import files_read
    from gpuperm.cli.new_samples import predict_table, read_new
    from gpuperm.output.single_file import write_file
    from gpuperm.output.spreadsheet import to_csv
    from gpuperm.prediction.predictor import outliers_in_words
    from gpuperm.prediction.storage import load_predictor

    if reading.max_rsd is not None or reading.min_blank_ratio is not None:
        raise ValueError("The run has filtered the features. Leave out --max-rsd and --min-blank-ratio.")
    predictor = load_predictor(run)
    if out is not None:
        _check_file(out := out.expanduser(), overwrite, run, files_read(reading))
    table = read_new(reading, predictor)
    predictions, notes = predict_table(predictor, table)
    say(repr(predictor), f"Read {counted(len(table.X), 'sample')} from {table.name}.")
    say(*(f"{why}: {some(names)}." for why, names in table.left_out.items() if "column" not in why), *notes)
    shown = predictions.drop(columns=["t2_limit", "dmodx_limit", "n_missing"]).head(out and _MOST_SHOWN)
    shown["outlier"] = shown["outlier"].map({True: "yes", False: ""})
    digits = {name: "{:.5g}".format for name in shown.select_dtypes(float) if name not in ("t2", "dmodx")}
    show_table(
        ["sample", *shown], shown.assign(**{k: shown[k].map(f) for k, f in digits.items()}).itertuples()
    )
    say(_columns_in_words(predictor), outliers_in_words(predictions))
    if out is not None:
        write_file(out, to_csv(predictions.reset_index()))
        say(f"The predictions of all {counted(len(predictions), 'sample')} are in {out}.")


def _columns_in_words(predictor: "Predictor") -> str:
    interval = (
        f"low and high are its {100 * (1 - predictor.alpha):g}% interval, from the cross-validated errors."
    )
    if len(predictor.classes) == 2:
        return f"A score above {predictor.boundaries[0]:.3g} means {predictor.classes[1]}; {interval}"
    if predictor.classes:
        return f"The score is that of the predicted class; {interval}"
    return f"Beside each prediction, {interval}"


def _check_file(out: Path, overwrite: bool, run: Path, inputs: list[str]) -> None:
    from gpuperm.output.folder import RESERVED, is_same_file
    from gpuperm.output.single_file import check_file

    is_of_the_run = is_same_file(out.parent, run) and out.name.casefold() in RESERVED
    if is_of_the_run or any(is_same_file(out, file) for file in inputs):
        raise ValueError(f"{out} is a file that this command reads, or one of the run's. Name another.")
    check_file(out, overwrite, "predictions", _holds_predictions)


def _holds_predictions(path: Path) -> bool:
    """As gpuperm wrote them: a column that the user has added makes the file the user's."""
    with path.open("rb") as file:
        header = file.readline(1 << 20).removeprefix(b"\xef\xbb\xbf")
    return header.startswith(b"sample,prediction,outlier,") and header.endswith(b",n_missing\r\n")


def with_test_set(study: "Study", held_out: HeldOut, tests_model: bool = True) -> "Study":
    """Read and check the test set, before any computing."""
    from gpuperm.cli.new_samples import read_test_set

    if held_out.test is None:
        if held_out != HeldOut():
            raise ValueError("--test-samples and --test-keep need --test TABLE.")
        return study
    if not tests_model:
        raise ValueError("--test needs the model test. Leave out --no-model-test.")
    assert study.reading is not None
    reading = replace(
        study.reading,
        table=held_out.test,
        samples=held_out.test_samples or study.reading.samples,
        keep=held_out.test_keep or study.reading.keep,
    )
    table = read_test_set(reading, study.table, study.prepared.preparation.needed_)
    say(f"Read {counted(len(table.X), 'test sample')} from {table.name}.")
    return replace(study, test=table)


def prediction_part(study: "Study", verdict: "ModelResult | None", folder: Path | None) -> "Part":
    """Fit the predictor, and say how it does on the test set."""
    from gpuperm.output.part import Part

    if verdict is None or (folder is None and study.test is None):
        return Part()
    from gpuperm.cli.new_samples import remembered
    from gpuperm.prediction import packing
    from gpuperm.prediction.fitting import fit_predictor

    heading("New samples")
    try:
        predictor = fit_predictor(study.prepared, study.table.y, verdict, groups=study.table.groups)
    except ValueError as error:
        say(reason := f"No model was stored for prediction. {error}")
        return Part(template="prediction.html", context={"sentences": [reason], "confusion": None})
    of_reading = {} if study.reading is None else remembered(study.reading, study.table)
    predictor = replace(predictor, qc_levels=study.cleaned.levels, **of_reading)
    evaluation, found = (None, []) if study.test is None else _test(predictor, study.test, study.table)
    say(*found[:1])
    if evaluation is not None and evaluation.confusion is not None:
        show_table(["true \\ predicted", *evaluation.confusion], evaluation.confusion.itertuples())
    say(*found[1:], *predictor.notes)
    if folder is None:
        return Part()
    say(f"To predict others: gpuperm predict {folder} TABLE --out FILE")
    usage = (
        f"The stored model is {predictor.description}. To use it: gpuperm predict FOLDER TABLE --out FILE."
    )
    context = {
        "sentences": [*found, usage, *predictor.notes],
        "confusion": evaluation and evaluation.confusion,
    }
    part = Part(files={packing.FILE: packing.pack(predictor)}, template="prediction.html", context=context)
    return part if evaluation is None else _with_evaluation(part, evaluation)


def _test(predictor: "Predictor", test: "Table", training: "Table") -> tuple["Evaluation | None", list[str]]:
    """A test set that cannot be predicted must not cost the results."""
    from gpuperm.cli.new_samples import predict_table, shared_groups_note
    from gpuperm.prediction.evaluation import evaluate

    try:
        predictions, notes = predict_table(predictor, test)
        evaluation = evaluate(predictor, predictions, test.y)
    except ValueError as error:
        return None, [f"The test set could not be predicted. {error}"]
    return evaluation, [*evaluation.sentences, *notes, *shared_groups_note(test, training)]


def _with_evaluation(part: "Part", evaluation: "Evaluation") -> "Part":
    from gpuperm.output.figures import samples
    from gpuperm.output.figures.style import house_style
    from gpuperm.output.spreadsheet import to_csv

    tables: dict[str, Any] = {"predictions": evaluation.table, "measures": evaluation.measures}
    files = {f"test_{name}.csv": to_csv(table.reset_index()) for name, table in tables.items()}
    with house_style():
        figure = samples.test_set(evaluation)
    return replace(
        part,
        files={**part.files, **files},
        figures={"test_set": figure},
        headline=evaluation.sentences[0],
        methods=[
            f"The preparation and the model of all training samples were applied to an external test set of "
            f"{len(evaluation.table):,} samples."
        ],
    )
