"""Read covariates, and an interaction as the response, from the samples' fields."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuperm.tables.cells import NUMBER, TEXT, looks_like_number
from gpuperm.tables.naming import as_argument, listing, positions_of
from gpuperm.tables.responses import is_class_name
from gpuperm.tables.samples import ChosenSamples

_MOST_CODES = 20
_BATCH_HEADER = re.compile(
    r"(.*[\W_])?(batch|plate|site|cent(re|er)|lab|instrument|operator|block|cage|litter)"
    r"([\W_]?(code|id|no|nr|number))?\W*",
    re.IGNORECASE,
)


def is_batch_name(name: str) -> bool:
    return _BATCH_HEADER.fullmatch(name) is not None


def factors_of(y_names: Sequence[str], fields: Sequence[str]) -> list[str]:
    """The two fields of a response such as ``group:visit``; none if there is a field of that very name."""
    for name in y_names:
        if ":" in name and not positions_of(name, fields):
            cuts = ([name[:place], name[place + 1 :]] for place, mark in enumerate(name) if mark == ":")
            pair = next((pair for pair in cuts if all(positions_of(part, fields) for part in pair)), None)
            if pair and len(y_names) > 1:
                raise ValueError(f"The interaction {name} cannot be one of several responses. Test it alone.")
            if pair:
                return pair
    return []


def read_covariate(samples: ChosenSamples, name: str, missing_codes: Sequence[float]) -> pd.Series:
    """Floats or a categorical. Whole numbers under a name such as ``batch`` are labels."""
    found = samples.field(name)
    kinds, labels, name = found.kinds[:, 0], found.labels(0), found.names[0]
    is_gap = (kinds < NUMBER) | np.isin(found.numbers[:, 0], missing_codes)
    if lacking := [sample for sample, gap in zip(samples.names, is_gap, strict=True) if gap]:
        raise ValueError(
            f"The covariate '{name}' is missing for {listing(lacking)}. Fill it in, or leave them out with "
            f"--ignore {as_argument(*lacking[:20])}."
        )
    if len(words := np.flatnonzero(kinds == TEXT)):
        n_quantities = (kinds == NUMBER).sum() + sum(looks_like_number(labels[i]) for i in words)
        if n_quantities >= len(kinds) / 2 and len(set(labels)) > _MOST_CODES / 2:
            raise ValueError(
                f"{found.place(words[0], 0)}: '{labels[words[0]]}' is not a number, though most of the "
                f"covariate '{name}' is. Mend it, or leave that sample out with --ignore "
                f"{as_argument(samples.names[words[0]])}."
            )
        return pd.Series(labels, samples.names, "category", name)
    numbers = found.series(0).set_axis(samples.names)
    is_coded = numbers.dtype == "Int64" and 2 < numbers.nunique() <= min(_MOST_CODES, len(numbers) / 2)
    if is_coded and (is_class_name(name) or is_batch_name(name)):
        samples.notes.append(
            f"The covariate '{name}' is named like a label, so its numbers were read as categories."
        )
        return numbers.astype("category")
    return numbers.astype(float)


def interaction(factors: Sequence[pd.Series], notes: list[str]) -> pd.Series:
    """The product of two centred codes. Levels are -1/2 and 1/2, so a slope is a difference of changes."""
    codes, meanings = [], []
    for factor in factors:
        levels = sorted(factor.unique())
        if len(levels) == 2:
            codes.append((factor == levels[1]) - 0.5)
            first, second = (f"{factor.name} {_spelled(level)}" for level in levels)
            meanings.append((f"is greater in {second} than in {first}", f"from {first} to {second}"))
        elif factor.dtype != "category":
            codes.append(factor - factor.mean())
            meanings.append((f"grows with {factor.name}", f"with {factor.name}"))
        else:
            raise ValueError(
                f"An interaction needs two levels of '{factor.name}', which has {len(levels)}. Choose two "
                f"with --keep {as_argument(f'{factor.name}=' + ','.join(map(str, levels[:2])))}."
            )
    (comparison, _), (_, change) = meanings
    notes.append(
        f"The response is an interaction: a positive effect means that the rise {change} {comparison}."
    )
    return (codes[0] * codes[1]).rename(":".join(str(factor.name) for factor in factors))


def _spelled(level: object) -> str:
    return f"{level:g}" if isinstance(level, float) else str(level)
