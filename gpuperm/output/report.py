"""report.html: one page that needs no other file and no network."""

import base64
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from gpuperm._version import __version__
from gpuperm.analysis.results import FEATURE_COLUMNS, FeatureResult, Result, feature_summary
from gpuperm.output.figures.response_view import MOST_RESPONSES
from gpuperm.output.figures.style import PAGE_WIDTH
from gpuperm.output.methods import methods_paragraphs
from gpuperm.output.part import Part
from gpuperm.wording import counted, in_words

_NUMBER_COLUMNS = {
    "log2_fold_change": "log₂ fold change",
    "difference": "Difference",
    "p_marginal": "p",
    "p_marginal_adjusted": "Adjusted p",
    "p_adjusted": "Adjusted p of selection",
    "stability_associated": "Share associated",
    "stability_selected": "Share selected",
    "vip": "VIP",
    "effect": "Correlation",
    "coef": "Coefficient",
    "z": "z",
}
_BOUNDS = {
    "p_marginal": "p_marginal_is_bound",
    "p_marginal_adjusted": "p_marginal_is_bound",
    "p_adjusted": "p_adjusted_is_bound",
}


def render(
    results: Mapping[str, Result],
    parts: Sequence[Part],
    table: pd.DataFrame | None,
    drawings: Mapping[str, bytes],
    source: Mapping[str, Any],
) -> bytes:
    """The page, given the feature table and each figure's SVG."""
    environment = _environment()
    features: Any = results.get("features")
    model: Any = results.get("model")
    sets: Any = results.get("sets")
    further = [sentence for part in parts for sentence in part.methods]
    sections = [
        environment.get_template(part.template).render(drawings=drawings, **part.context)
        for part in parts
        if part.template
    ]
    page = environment.get_template("report.html").render(
        features=features,
        model=model,
        sets=sets,
        main=next(iter(results.values())),
        summary=feature_summary,
        headlines=[part.headline for part in parts if part.headline],
        sections=sections,
        notes=list(dict.fromkeys(note for result in results.values() for note in result.notes)),
        table=None if table is None else _columns(features, table),
        drawings=drawings,
        most_responses=MOST_RESPONSES,
        methods=methods_paragraphs(features, model, sets, source.get("preparation", ()), further),
        source=source,
        version=__version__,
    )
    return page.encode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gpuperm.output"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(base64=_base64, counted=counted, listing=in_words)
    environment.globals.update(is_wide=_is_wide)
    return environment


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _is_wide(svg: bytes) -> bool:
    return f'width="{72 * PAGE_WIDTH:g}pt"'.encode() in svg[:1000]


def _columns(result: FeatureResult, table: pd.DataFrame) -> dict[str, Any]:
    """The table for the page's script. Numbers go in binary, which is quick to open."""
    rows, n_own = result.ranking(), 1 + result.to_frame().shape[1]
    table = table.iloc[rows]
    outcome = np.select(
        [table["selected"], table["associated"], table["status"].isin(["tested", "filtered"])],
        ["selected", "associated only", "not associated"],
        table["status"].str.replace("_", " "),
    )

    def texts(title: str, values: pd.Series) -> dict[str, Any]:
        return {"title": title, "texts": values.astype(object).where(values.notna(), "").map(str).tolist()}

    def packed(name: str, kind: str = "<f4") -> str:
        return _base64(table[name].to_numpy(kind).tobytes())

    columns = [texts("Feature", table["feature"])]
    if result.labels is not None:
        columns.append(texts("Peak", pd.Series(result.labels[rows // len(result.responses)])))
    if "response" in table:
        columns.append(texts("Class" if result.classes else "Response", table["response"]))
    columns.append({"title": "Outcome", "texts": outcome.tolist(), "name": "outcome"})
    if result.classes:
        columns.append(texts("Higher in", table["higher_in"]))
    titles = _NUMBER_COLUMNS | ({} if result.classes else {"difference": "Slope"})
    if result.settings.get("measured_as") == "log2" and result.classes:
        del titles["difference"]  # it is the fold change
    for name in result.classes:
        titles |= {f"mean_{name}": f"Mean, {name}"}
    if (result.class_detected < 1).any():
        titles |= {f"detected_{name}": f"Detected, {name}" for name in result.classes}
    for name, title in titles.items():
        if name not in table.columns[:n_own] or table[name].isna().all():
            continue
        columns.append({"title": title, "numbers": packed(name)})
        if name in _BOUNDS:
            columns[-1]["bounds"] = packed(_BOUNDS[name], "u1")
        if f"{name}_low" in FEATURE_COLUMNS and table[f"{name}_low"].notna().any():
            columns[-1]["title"] += f" ({100 * (1 - result.settings['alpha']):g}% CI)"
            columns[-1]["ends"] = [packed(f"{name}_low"), packed(f"{name}_high")]
        if (
            name == "p_marginal_adjusted"
            and result.mostly_imputed is not None
            and result.mostly_imputed.any()
        ):
            columns.append(texts("Caution", table["mostly_imputed"].map({True: "mostly imputed"})))
    columns += [texts(name, table[name]) for name in table.columns[n_own:] if table[name].notna().any()]
    return {"columns": columns}
