"""report.html: one page that needs no other file and no network."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from gpuperm._version import __version__
from gpuperm.analysis.results import FeatureResult, ModelResult
from gpuperm.output.figures.response_view import MOST_RESPONSES
from gpuperm.output.methods import methods_paragraph
from gpuperm.output.spreadsheet import OWN_COLUMNS
from gpuperm.spectra import axis_of, intervals, spell
from gpuperm.wording import counted, in_words

_MOST_LISTED = 8
_NUMBER_COLUMNS = {
    "coef": "Coefficient",
    "z": "z",
    "p_adjusted": "Adjusted p",
    "p_marginal": "Marginal p",
    "p_permutation": "Refit p",
    "effect": "Correlation",
    "log2_fold_change": "log₂ fold change",
}


def render(
    features: FeatureResult | None,
    model: ModelResult | None,
    *,
    table: pd.DataFrame | None,
    drawings: Mapping[str, bytes],
    source: Mapping[str, Any],
) -> bytes:
    """The page, given the feature table and each figure's SVG."""
    environment = Environment(
        loader=PackageLoader("gpuperm.output"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(base64=_base64, counted=counted, listing=in_words)
    results = [result for result in (features, model) if result is not None]
    page = environment.get_template("report.html").render(
        features=features,
        model=model,
        main=results[0],
        findings=_findings(features) if features else [],
        notes=list(dict.fromkeys(note for result in results for note in result.notes)),
        table=None if table is None or features is None else _columns(table.iloc[features.ranking()]),
        drawings=drawings,
        most_responses=MOST_RESPONSES,
        methods=methods_paragraph(features, model, source.get("preparation", ())),
        source=source,
        version=__version__,
    )
    return page.encode()


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _findings(result: FeatureResult) -> list[dict[str, Any]]:
    """For each response, the counts, and its strongest selected features or its selected bands."""
    axis = axis_of(result.features)
    by_response = (
        flags.reshape(len(result.features), -1).T for flags in (result.selected, result.associated)
    )
    findings = []
    for place, (response, selected, associated) in enumerate(
        zip(result.responses, *by_response, strict=True)
    ):
        if axis is None:
            names = result.features[result.ranking(place)[: selected.sum()]].tolist()
        else:
            names = [spell(band) for band in intervals(axis, selected)]
        findings.append(
            {
                "response": response,
                "selected": int(selected.sum()),
                "associated": int(associated.sum()),
                "names": names[:_MOST_LISTED],
                "more": len(names[_MOST_LISTED:]),
            }
        )
    return findings


def _columns(table: pd.DataFrame) -> dict[str, Any]:
    """The table for the page's script. Numbers go in binary, which is quick to open."""
    outcome = np.select(
        [table["selected"], table["associated"], table["status"].isin(["tested", "filtered"])],
        ["selected", "associated only", "not associated"],
        table["status"].str.replace("_", " "),
    )

    def texts(title: str, values: pd.Series) -> dict[str, Any]:
        return {"title": title, "texts": values.astype(object).where(values.notna(), "").map(str).tolist()}

    columns = [texts(name.capitalize(), table[name]) for name in ("feature", "response") if name in table]
    columns.append({"title": "Outcome", "texts": outcome.tolist(), "name": "outcome"})
    if (table["higher_in"] != "").any():
        columns.append(texts("Higher in", table["higher_in"]))
    for name, title in _NUMBER_COLUMNS.items():
        if table[name].notna().any():
            columns.append(
                {"title": title, "name": name, "numbers": _base64(table[name].to_numpy("<f4").tobytes())}
            )
            if (bounds := table.get(f"{name}_is_bound")) is not None and name.startswith("p_"):
                columns[-1]["bounds"] = _base64(bounds.to_numpy(np.uint8).tobytes())
    columns += [
        texts(name, table[name]) for name in table if name not in OWN_COLUMNS and table[name].notna().any()
    ]
    return {"columns": columns}
