"""The options of quality control, and the check of the samples that every run reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from gpuperm.cli.console import heading, say
from gpuperm.cli.options import Given, in_panel

if TYPE_CHECKING:
    import pandas as pd

    from gpuperm.cli.study import Study
    from gpuperm.output.part import Part
    from gpuperm.quality.outliers import SampleCheck

_MOST_LISTED = 20
_quality = partial(in_panel, "Quality control")


@dataclass(frozen=True, kw_only=True)
class QualityControl:
    qc: Annotated[
        list[str] | None, _quality("The pooled QCs, if their labels do not say.", metavar="NAME=LABEL")
    ] = None
    blank: Annotated[list[str] | None, _quality("The blanks, likewise.", metavar="NAME=LABEL")] = None
    order: Annotated[
        str | None, _quality("The order of injection: correct drift by the QCs.", metavar="NAME")
    ] = None
    batch: Annotated[
        str | None,
        _quality("Correct each of these by its own QCs. Default: a column named so.", metavar="NAME"),
    ] = None
    max_rsd: Annotated[
        float | None,
        _quality("Filter out features that vary more in the QCs, such as 30.", metavar="PERCENT"),
    ] = None
    min_blank_ratio: Annotated[
        float | None, _quality("Filter out features less than X times as high as in blanks.", metavar="X")
    ] = None


def rules_of(option: str, typed: list[str] | None, example: str) -> dict[str, list[str]]:
    """The labels that options such as ``--qc type=QC`` give, by column."""
    from gpuperm.tables.naming import split_list

    rules: dict[str, list[str]] = {}
    for rule in typed or []:
        name, _, values = rule.partition("=")
        if not name or not split_list(values):
            raise ValueError(f"--{option} {rule} is not of the form NAME=A,B, as in --{option} {example}.")
        rules.setdefault(name, []).extend(split_list(values))
    return rules


def for_the_reader(typed: Given) -> Given:
    """From the reading options to arguments of `read_table`."""
    examples = {"keep": "type=Sample", "qc": "type=QC", "blank": "type=Blank"}
    rules = {option: rules_of(option, typed.get(option), example) for option, example in examples.items()}
    return {name: typed[name] for name in typed.keys() - {"max_rsd", "min_blank_ratio"}} | rules


def samples_part(study: "Study", model: Given, classes: Sequence[str], is_saved: bool) -> "Part":
    """Check the samples and say what was found. `model` holds the model's options that were typed."""
    from gpuperm.output.part import Part
    from gpuperm.quality.outliers import check_samples

    options, cleaned = {name: model[name] for name in model.keys() & {"scale", "missing"}}, study.cleaned
    try:
        check = check_samples(study.prepared, qcs=cleaned.qcs, **options)
    except ValueError:  # an empty QC cannot be normalised, and should not cost the results
        check = check_samples(study.prepared, **options)
    finding = _finding(check)
    heading("Samples")
    say(finding, *cleaned.notes)
    if not is_saved:
        return Part()
    from gpuperm.output.spreadsheet import to_csv

    files = {"sample_checks.csv": to_csv(check.table.reset_index())}
    if cleaned.features.shape[1] > 1:
        files["feature_checks.csv"] = to_csv(cleaned.features.rename_axis("feature").reset_index())
    outliers = check.table.rename(index=str).loc[check.outliers[:_MOST_LISTED]]
    return Part(
        files=files,
        figures=_figures(study, check, classes),
        template="samples.html",
        context={
            "check": check,
            "outliers": outliers,
            "sentences": [finding, *cleaned.steps, *cleaned.notes],
        },
        headline=finding if len(outliers) else None,
        methods=[
            f"Samples were checked by Hotelling's T² and DModX in a PCA of {check.n_features:,} features "
            f"with {len(check.explained)} components, and by their share of missing values. This check "
            "removed none."
        ],
    )


def _finding(check: "SampleCheck") -> str:
    from gpuperm.tables.naming import as_argument

    if not (names := check.outliers):
        return repr(check)
    which = "them" if len(names) <= _MOST_LISTED else f"the {_MOST_LISTED} most extreme"
    return (
        f"{check!r} Nothing was removed. If the lab's records show a fault, leave "
        f"{which if names[1:] else 'it'} out with --ignore {as_argument(*names[:_MOST_LISTED])}."
    )


def _figures(study: "Study", check: "SampleCheck", classes: Sequence[str]) -> dict[str, Any]:
    import pandas as pd

    from gpuperm.output.figures import samples
    from gpuperm.output.figures.style import house_style

    table, runs = study.table, study.table.injections
    batch, order = (None, None) if runs is None else (runs.batch, runs.order)
    batch, order = (_of_samples(column, table.X.index) for column in (batch, order))
    response = pd.DataFrame(table.y).iloc[:, 0]
    if set(response.map(str)) == set(classes):  # in the result's order, which gives them its colours
        response = response.astype(str).astype(pd.CategoricalDtype(classes))
    colourings = [response, *(one for one in (batch, order) if one is not None)]
    with house_style():
        return {"pca": samples.pca(check, colourings), "outliers": samples.outliers(check, order)}


def _of_samples(column: "pd.Series | None", samples: "pd.Index") -> "pd.Series | None":
    return None if column is None or column[samples].nunique() < 2 else column[samples]
