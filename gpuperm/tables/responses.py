"""Read y from the samples' fields, as numbers or as classes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuperm.tables.cells import NUMBER, TEXT, looks_like_number
from gpuperm.tables.limits import check_names
from gpuperm.tables.naming import as_argument, listing
from gpuperm.tables.samples import ChosenSamples

_CLASS_HEADER = re.compile(
    r"(.*[\W_])?(class(es)?|groups?|labels?|category|(sample|sub|geno|pheno)?type|diagnosis|status|cluster"
    r"|species|variety|cultivar|strain|origin|condition|treatment|cohort|sex|gender)"
    r"([\W_]?(code|id|no|nr|number))?\W*",
    re.IGNORECASE,
)
_MOST_CODES = 20


def is_class_name(name: str) -> bool:
    return _CLASS_HEADER.fullmatch(name) is not None


@dataclass(frozen=True)
class ResponseOptions:
    """The names of y. Those in `as_classes` or `as_numbers` were declared to be of that kind."""

    names: Sequence[str]
    as_classes: Sequence[str]
    as_numbers: Sequence[str]
    missing_codes: Sequence[float]

    def take(self, samples: ChosenSamples) -> pd.DataFrame | None:
        """A column per response. Samples that lack one are dropped."""
        names = self.names
        if not names:
            return None
        y = pd.concat([self._column(samples, name) for name in names], axis=1)
        if len(names) > 1 and any(isinstance(dtype, pd.CategoricalDtype) for dtype in y.dtypes):
            raise ValueError(
                f"Classes cannot be one of several responses ({listing(names)}). Test them alone."
            )
        lacking = y.isna().any(axis=1).to_numpy()
        samples.drop(lacking, f"Samples left out because they have no {' or '.join(names)}")
        return y.dropna()

    def _column(self, samples: ChosenSamples, name: str) -> pd.Series:
        """A response as floats or as a categorical; NaN where it is missing."""
        found = samples.field(name)
        kinds, labels = found.kinds[:, 0], found.labels(0)
        coded = np.isin(found.numbers[:, 0], self.missing_codes)
        words = np.flatnonzero(kinds == TEXT)
        if not len(words):
            numbers = found.series(0).mask(coded).set_axis(samples.names)
            is_classes = name in self.as_classes or self._holds_codes(numbers, name, samples.notes)
            return numbers.astype("category" if is_classes else float)
        n_quantities = (kinds == NUMBER).sum() + sum(looks_like_number(labels[i]) for i in words)
        is_numeric = name in self.as_numbers or n_quantities >= len(kinds[kinds >= NUMBER]) / 2
        if is_numeric and name not in self.as_classes:
            word = labels[words[0]]
            raise ValueError(
                f"{found.place(words[0], 0)}: '{word}' is not a number, though most of the response is. Mend "
                f"it, leave such samples out with --missing-value {as_argument(word)}, or read the labels as "
                f"classes with --class {as_argument(name)}."
            )
        labels = ["" if gap else label for label, gap in zip(labels, coded, strict=True)]
        check_names(labels, "class", found.grid.name)
        samples.notes += _near_duplicates(sorted(set(labels) - {""}))
        return pd.Series([label or None for label in labels], samples.names, "category", found.names[0])

    def _holds_codes(self, numbers: pd.Series, name: str, notes: list[str]) -> bool:
        """Whether a column is named like a class, and holds a few whole numbers again and again."""
        if name in self.as_numbers or numbers.dtype != "Int64" or not is_class_name(name):
            return False
        codes = sorted(numbers.dropna().unique())
        # Two codes are as good as any two numbers, so they can stand beside other responses.
        if not (2 if len(self.names) == 1 else 3) <= len(codes) <= min(_MOST_CODES, numbers.count() / 2):
            return False
        numeric = f"--numeric {as_argument(name)}"
        if len(self.names) > 1:
            raise ValueError(
                f"'{name}' may hold class codes or amounts ({listing(codes)}). Test classes alone, with "
                f"--class {as_argument(name)}, or give amounts with {numeric}."
            )
        notes.append(
            f"'{name}' is named like a class, so {listing(codes)} were read as class codes. "
            f"For a regression on them, add {numeric}."
        )
        return True


def _near_duplicates(classes: list[str]) -> list[str]:
    """A note for each set of labels that may be one class, typed in several ways."""
    alike = defaultdict(list)
    for label in classes:
        # The signs of ER+ and <50 are part of the label, and so is the point of 1.5.
        alike[tuple(re.findall(r"[^\W\d_]|\d+|[+<>≤≥]", label.casefold()))].append(label)
    notes = []
    for variants in (variants for variants in alike.values() if len(variants) > 1):
        in_case = len({label.casefold() for label in variants}) == 1
        difference = "letter case" if in_case else "punctuation, spaces or letter case"
        notes.append(f"Check the classes {listing(variants)}: they differ only in {difference}.")
    return notes
