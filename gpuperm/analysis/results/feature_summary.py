"""A feature result in words and short tables, the same in Python, on the terminal and in the report."""

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from gpuperm.analysis.results.base import Result
from gpuperm.spectra import axis_of, intervals, spell
from gpuperm.wording import counted, in_words, printable

if TYPE_CHECKING:
    from gpuperm.analysis.results.features import FeatureResult

MOST_ROWS, MOST_BANDS, MOST_NAMED_RESPONSES = 10, 24, 4
LONG_LIST, FEWEST_FOR_A_SHIFT, SHIFTED_SHARE = 200, 50, 2 / 3

_REFERENCE = re.compile(
    r"(healthy[ _]?)?controls?|ctrl?|healthy|hc|normal|wt|wild[ _-]?type|untreated|placebo|vehicle|sham|"
    r"baseline|before|pre",
    re.IGNORECASE,
)


class FeatureList(NamedTuple):
    """`name` is associated or selected. `columns` are the places in X of the features that `table` shows."""

    name: str
    title: str
    table: pd.DataFrame
    columns: np.ndarray


def headline(result: "FeatureResult") -> str:
    total, associated, selected = (
        counted(len(result.features), "feature"),
        result.n_associated,
        result.n_selected,
    )
    if len(result.classes) > 2:
        target = "the classes"
    elif len(result.responses) > MOST_NAMED_RESPONSES:
        target = "a response"
    else:
        target = " or ".join(result.responses)
    if not associated and not selected:
        return f"None of the {total} is associated with {target}."
    shortlist = (
        f"and {selected:,} {_be(selected)} selected" if selected else "though none stands out as selected"
    )
    return f"{associated:,} of {total} {_be(associated)} associated with {target}, {shortlist}."


def meanings(result: "FeatureResult") -> dict[str, str]:
    """What each list is for: the rest of a sentence that begins with its name."""
    differs = "differs between the classes" if result.classes else "changes with the response"
    if result.settings["null"] == "response":
        needed = "that weigh more in the model than they do for a shuffled response"
    else:
        needed = "among them that tell the model something that the others do not"
    return {
        "Associated": f"is every feature that {differs}: report these as the findings.",
        "Selected": f"is the short list to follow up first: those {needed}.",
    }


def cautions(result: "FeatureResult") -> list[str]:
    """Against the ways in which these lists are most easily misread."""
    found = []
    if result.n_associated and not result.n_selected:
        found.append(
            "An empty short list does not mean that nothing was found. The associated features stand, but "
            "the model does as well without any single one. That is usual in a broad band, among many "
            "correlated features, or with few samples."
        )
    if result.n_selected > LONG_LIST:
        found.append(
            "The short list is long, because the response shows in much of the table. Start from its top, or "
            "tighten it with a lower alpha."
        )
    spans_zero = result.associated & (result.difference_low < 0) & (result.difference_high > 0)
    if count := int(result.for_any_response(spans_zero).sum()):
        found.append(
            f"For {counted(count, 'associated feature')} the interval includes 0. Intervals assume normal "
            "scatter and the p-values do not, so look at the values for outliers or skew."
        )
    signs = (np.sign(np.nan_to_num(result.effect)) * result.associated).reshape(len(result.features), -1)
    if len(signs) >= FEWEST_FOR_A_SHIFT and np.abs(signs.mean(axis=0)).max() > SHIFTED_SHARE:
        found.append(
            "Most features move the same way, so whole samples may differ, as they do by dilution or by a "
            "baseline. Unless that is the effect you are after, use --normalize pqn, or for spectra --snv."
        )
    return found


def has_plateau(result: "FeatureResult") -> bool:
    """Whether many associated features share the smallest p-value."""
    p_values = result.p_marginal[result.associated]
    return int(np.count_nonzero(p_values <= 1.01 * p_values.min(initial=1))) > MOST_ROWS


def bands(result: "FeatureResult") -> dict[str, str]:
    """On a spectrum, where the associated and the selected points lie."""
    axis, found = axis_of(result.features), {}
    for name, flags in (("Associated", result.associated), ("Selected", result.selected)):
        if axis is not None and flags.any():
            spans = [spell(band) for band in intervals(axis, result.for_any_response(flags))]
            more = f" and {len(spans) - MOST_BANDS} more" if len(spans) > MOST_BANDS else ""
            found[name] = ", ".join(spans[:MOST_BANDS]) + more
    return found


def adjusted_for(result: Result) -> list[str]:
    """The names of all that was projected out."""
    settings = result.settings
    names = [*settings.get("covariates", ())]
    names += (settings.get("blocks") or ["block"]) * bool(settings["n_blocks"])
    names += (settings.get("groups") or ["group"]) * (settings["grouping"] == "within")
    return list(dict.fromkeys(names))


def shown_effect(result: "FeatureResult") -> tuple[str, str]:
    """The field that best says how large an effect is, and its name in words."""
    if np.isfinite(result.log2_fold_change).any():
        return "log2_fold_change", "log2 fold change"
    if np.isfinite(result.difference).any():
        return "difference", "difference" if result.classes else "slope"
    return "effect", "correlation"


def direction(result: "FeatureResult") -> str:
    """What the effects compare."""
    if result.positive_class is not None:
        compared = f"of {result.classes[1]} against {result.classes[0]}"
    elif result.classes:
        compared = "of each class against the rest"
    else:
        compared = f"per unit of {result.responses[0] if len(result.responses) == 1 else 'the response'}"
    adjusted = f", adjusted for {in_words(terms)}" if (terms := adjusted_for(result)) else ""
    is_reversed = result.positive_class is not None and _REFERENCE.fullmatch(result.positive_class)
    remedy = (
        f" For the reverse, make {result.classes[0]} the positive class (--positive-class)."
        if is_reversed
        else ""
    )
    return f"Effects are {compared}{adjusted}.{remedy}"


def lists(result: "FeatureResult") -> list[FeatureList]:
    """The head of the short list, and of the associated features beyond it. Every cell is text."""
    rows, found = result.leading_rows(), []
    selected = result.selected.ravel()[rows]
    for name, members in (
        ("selected", selected),
        ("associated", result.associated.ravel()[rows] & ~selected),
    ):
        if count := int(members.sum()):
            which = f"other {name}" if name == "associated" and selected.any() else name
            part = f"{MOST_ROWS} strongest of the " if count > MOST_ROWS else ""
            title = f"The {part}{counted(count, f'{which} feature').removeprefix('1 ')}"
            shown = rows[members][:MOST_ROWS]
            table = _table(result, shown, name == "selected")
            found.append(FeatureList(name, title, table, shown // len(result.responses)))
    return found


def as_text(result: "FeatureResult") -> str:
    lines = [
        f"Feature test of {result.n_samples} samples: {headline(result)}",
        f"Rule: {result.rule}; {result.n_refits:,} refits, seed {result.seed}.",
    ]
    if found := lists(result):
        lines += [f"{name} {meaning}" for name, meaning in meanings(result).items()]
        lines += [*cautions(result), direction(result)]
    for one in found:
        table = one.table.map(printable).set_index("feature").rename_axis(None)
        lines += [f"{one.title}:", *table.to_string().split("\n")]
    return "\n".join(map(printable, [*lines, *result.notes]))


def _table(result: "FeatureResult", rows: np.ndarray, is_short_list: bool) -> pd.DataFrame:
    def of(field: str) -> np.ndarray:
        return getattr(result, field).ravel()[rows]

    def p_values(field: str, bounds: str) -> list[str]:
        return ["<= " * bool(bound) + spell_p(p) for p, bound in zip(of(field), of(bounds), strict=True)]

    features, responses = np.divmod(rows, len(result.responses))
    columns = {"feature": result.features[features].tolist()}
    if result.labels is not None:
        columns["peak"] = result.labels[features].tolist()
    if len(result.responses) > 1:
        columns["class" if result.classes else "response"] = [result.responses[place] for place in responses]
    if result.classes:
        columns["higher in"] = of("higher_in").tolist()
    field, title = shown_effect(result)
    columns[title] = [_digits(value) for value in of(field)]
    if field != "effect" and np.isfinite(lows := of(f"{field}_low")).any():
        columns[f"{100 * (1 - result.settings['alpha']):g}% CI"] = [
            f"{_digits(low)} to {_digits(high)}" if np.isfinite(low) else ""
            for low, high in zip(lows, of(f"{field}_high"), strict=True)
        ]
    adjusted = "" if result.settings["correction"] == "none" else "adjusted "
    if np.isfinite(of("p_marginal_adjusted")).all():
        columns[f"{adjusted}p"] = p_values("p_marginal_adjusted", "p_marginal_is_bound")
    else:
        columns["unadjusted p"] = p_values("p_marginal", "p_marginal_is_bound")
    if is_short_list:
        columns[f"{adjusted}p of selection"] = p_values("p_adjusted", "p_adjusted_is_bound")
    if result.stability_associated is not None:
        for name in ("associated", "selected"):
            columns[f"{name} in"] = [f"{share:.0%}" for share in of(f"stability_{name}")]
    if result.mostly_imputed is not None and of("mostly_imputed").any():
        columns["caution"] = ["mostly imputed" * bool(flag) for flag in of("mostly_imputed")]
    return pd.DataFrame(columns, dtype=str)


def spell_p(p_value: float) -> str:
    """A p-value too small to count is good to a factor of two or three, which leaves it one digit."""
    return f"{p_value:.0e}".replace("e-0", "e-") if p_value < 0.95e-4 else f"{p_value:.2g}"


def _digits(value: float) -> str:
    """Three significant digits, without an exponent for everyday sizes."""
    if np.isnan(value):
        return ""
    return f"{float(f'{value:.3g}'):.0f}" if 99.95 <= abs(value) < 1e6 else f"{value:#.3g}"


def _be(count: int) -> str:
    return "is" if count == 1 else "are"
