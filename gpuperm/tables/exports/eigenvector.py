"""Eigenvector's DataSet objects, which PLS_Toolbox and Solo save in .mat files."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.tables.arrays import matrix_layout
from gpuperm.tables.export import Export
from gpuperm.tables.layout import Layout, Request, SetAside
from gpuperm.tables.naming import made_unique, positions_of, repeated
from gpuperm.tables.refusals import refusing_damage
from gpuperm.tables.source import Source
from gpuperm.tables.variables import plain_array, spelled

_ROWS, _COLUMNS = 0, 1
_WIDEST_COMPANION = 50  # a wider DataSet of the same samples is a second instrument, not properties


@dataclass(frozen=True)
class EigenvectorSet:
    """Labels, axes and classes are cell arrays of mode x (values, name) x set."""

    name: str
    record: np.void

    @property
    def data(self) -> np.ndarray:
        return self.record["data"]

    def sets(self, field: str, mode: int) -> dict[int, tuple[str, np.ndarray]]:
        """The name and the values of each set that is filled in, by its position."""
        cells, found = np.atleast_3d(self.record[field])[mode], {}
        for k, (values, *names) in enumerate(cells.T):
            if (values := plain_array(values).ravel()).size == self.data.shape[mode]:
                found[k] = ("".join(spelled(names[0].ravel())) if names else "", values)
        return found

    def labels(self, mode: int, field: str = "label") -> list[str] | None:
        return next((spelled(values) for _, values in self.sets(field, mode).values()), None)

    def excluded(self, mode: int) -> np.ndarray:
        field = "include" if "include" in (self.record.dtype.names or ()) else "includ"
        included = np.atleast_3d(self.record[field])[mode, 0, 0].ravel()
        return ~np.isin(np.arange(self.data.shape[mode]) + 1, included)

    def per_sample(self) -> dict[str, Any]:
        """The samples' labels, axes and classes."""
        found: dict[str, Any] = {}
        for field in ("class", "axisscale", "label"):  # a class and a label may have one name
            for k, (name, values) in self.sets(field, _ROWS).items():
                name = name if name and name not in found else f"{field}{k + 1 if k else ''}"
                found[name] = self._class_names(values, k) if field == "class" else values
        return found

    def properties(self) -> dict[str, Any]:
        """Its columns too, where it holds the responses of another DataSet."""
        names = self.labels(_COLUMNS) or [f"{self.name}{j + 1}" for j in range(self.data.shape[1])]
        return dict(zip(made_unique(names), self.data.T, strict=True)) | self.per_sample()

    def _class_names(self, codes: np.ndarray, k: int) -> list[str]:
        names = {}
        if "classlookup" in (self.record.dtype.names or ()) and self.record["classlookup"].shape[1] > k:
            names = dict(plain_array(self.record["classlookup"][_ROWS, k]).reshape(-1, 2).tolist())
        # Unless it has a name or is one of two, class 0 is the toolbox's "unknown".
        is_unknown = names.get(0, "Class 0") == "Class 0" and len(set(codes.tolist())) > 2
        spelt = [str(names.get(code) or f"Class {code:g}") for code in codes.tolist()]
        return ["" if code == 0 and is_unknown else name for code, name in zip(codes, spelt, strict=True)]


def layout(source: Source, request: Request) -> Layout | None:
    variables = source.variables
    sets = {
        name: EigenvectorSet(name, value.flat[0])
        for name, value in variables.stored.items()
        if _is_set(value)
    }
    if not sets:
        return None
    sizes = {name: values.size for name, values in variables.arrays.items() if "." not in name}
    name = source.part or variables.largest(sizes | {name: each.data.size for name, each in sets.items()})
    if not (found := positions_of(name, list(sets))):
        return None
    main = sets[list(sets)[found[0]]]
    variables.table(f"{main.name}.data")
    with refusing_damage(source.path):
        headers = main.labels(_COLUMNS) or main.labels(_COLUMNS, "axisscale")
        labels, excluded, beside = main.labels(_ROWS), main.excluded(_ROWS), main.per_sample()
        for other in (other for other in sets.values() if other is not main):
            if (order := _rows_of_companion(other, labels, len(main.data))) is not None:
                properties = {name: np.asarray(values)[order] for name, values in other.properties().items()}
                beside |= {name: values for name, values in properties.items() if name not in beside}
                if any(positions_of(role, list(properties)) for role in request.roles):
                    excluded |= other.excluded(_ROWS)[order]
        features = SetAside("excluded-features", "Excluded features", main.excluded(_COLUMNS))
    plain = variables.per_sample("", len(main.data))
    beside |= {label: values for label, values in plain.items() if label.partition(".")[0] not in sets}

    is_named = labels is not None and all(labels) and not repeated(labels) and request.id_name is None
    if is_named:  # the labels are then the samples' names, and need not be listed again
        beside = {name: each for name, each in beside.items() if spelled(np.asarray(each)) != labels}

    result = matrix_layout(variables.place(main.name), main.data, headers, beside, source.spelling, request)
    samples = SetAside("excluded-samples", "Excluded samples", excluded)
    result = replace(result, samples=labels) if is_named else result
    return replace(result, samples_aside=[samples], features_aside=[features])


def _is_set(value: Any) -> bool:
    fields = set(getattr(getattr(value, "dtype", None), "names", None) or ())
    is_single = {"data", "label", "axisscale", "class"} <= fields and value.size == 1
    return is_single and isinstance(value.flat[0]["data"], np.ndarray) and value.flat[0]["data"].size > 1


def _rows_of_companion(other: EigenvectorSet, labels: list[str] | None, n_samples: int) -> np.ndarray | None:
    """The row of `other` for each sample, if it is a narrow DataSet of the same samples."""
    if other.data.ndim != 2 or len(other.data) != n_samples or other.data.shape[1] > _WIDEST_COMPANION:
        return None
    theirs = other.labels(_ROWS)
    if not labels or not theirs or theirs == labels:
        return np.arange(n_samples)
    same = sorted(theirs) == sorted(labels) and not repeated(labels)
    return pd.Index(theirs).get_indexer(labels) if same else None


EXPORT = Export("Eigenvector's DataSet", layout, "rows", ("arrays",))
