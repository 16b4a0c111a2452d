"""Recognise the runs that are not study samples: blanks, pooled QCs and standards."""

import re
from collections.abc import Sequence

import numpy as np

from gpuperm.tables.fields import Fields
from gpuperm.tables.layout import SetAside

_TITLES = {"blanks": "Blanks", "qcs": "Quality controls", "standards": "Standards"}
_BLANK = r"((process|procedural|solvent|extraction|method|media|system|reagent) ?)?blan(ks?|co?)"
_QC = r"(pool(ed)? ?)?(p?qcs?|quality controls?)( ?(pool(ed)?|samples?|level|low|mid|high|mix|dil\w*))*"
# Labels that say so in any column.
_LABELS = {"blanks": re.compile(rf"{_BLANK}( samples?)?"), "qcs": re.compile(rf"{_QC}|pooled samples?")}
# Labels that say so only in a column of sample types: elsewhere, a pool is a habitat and standard is a diet.
_TYPES = {
    "blanks": re.compile(r".*blank.*|zero sample|negative control|buffer|solvent"),
    "qcs": re.compile(r".*\bqc\b.*|pool(ed)?|(sample|plate) control"),
    "standards": re.compile(r"(standard|std|calibrator|calibration)s?( \w+)?"),
}
_IN_NAME = {
    "blanks": re.compile(rf"\b({_BLANK}|empty well)\b"),
    "qcs": re.compile(r"\b(pool(ed)?)?p?qc(pool)?\b"),
}
_TYPE_HEADER = re.compile(r"(.* )?(sample|file|injection|run) ?type")
_LABEL_HEADER = re.compile(r"(.* )?(type|class|group|label|condition|role)|study variable")


def find_controls(names: Sequence[str], known: Sequence[Fields], classes: Fields | None) -> list[SetAside]:
    """The controls of each kind, by the labels in `classes`, the fields that mark them, or their names."""
    kinds = np.full(len(names), "", dtype=object)
    for field in [
        *(field for fields in known for field in _marking_fields(fields)),
        *filter(None, [classes]),
    ]:
        labels = field.labels(0)
        by_label = {label: kind_of_label(label, field.names[0]) for label in set(labels)}
        kinds = np.where(kinds == "", [by_label[label] for label in labels], kinds)
    by_name = np.array([kind_of_name(name) for name in names], dtype=object)
    if classes is not None:  # QC_1 may be a subject from Quebec, if it shares a label with the others
        classified = np.array(classes.labels(0), dtype=object)
        of_the_study = set(classified[by_name == ""]) - {""}
        by_name[[label in of_the_study for label in classified]] = ""
    if not ((kinds != "") | (by_name != "")).all():
        kinds = np.where(kinds == "", by_name, kinds)
    if (kinds != "").all():  # a study of the controls themselves
        return []
    return [SetAside(kind, title, kinds == kind) for kind, title in _TITLES.items()]


def kind_of_label(label: str, header: str) -> str:
    """The kind of control that a label in the field `header` stands for; empty for a study sample."""
    tables = (_LABELS, _TYPES) if _TYPE_HEADER.fullmatch(_words(header)) else (_LABELS,)
    words = _words(label)
    return next((kind for table in tables for kind, regex in table.items() if regex.fullmatch(words)), "")


def kind_of_name(name: str) -> str:
    words = _words(name)
    return next((kind for kind, regex in _IN_NAME.items() if regex.search(words)), "")


def _marking_fields(fields: Fields) -> list[Fields]:
    headers = {j: _words(fields.names[j]) for j in np.flatnonzero(fields.has_text).tolist()}
    marking = [
        j for j, text in headers.items() if _TYPE_HEADER.fullmatch(text) or _LABEL_HEADER.fullmatch(text)
    ]
    return [fields.select([j]) for j in marking]


def _words(text: str) -> str:
    """The letters alone, so that QC_01 and "qc 2" are the same."""
    return " ".join(re.findall(r"[^\W\d_]+", text[:200].casefold()))
