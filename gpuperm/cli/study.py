"""From reading and preparation options to the data that a command analyses."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.cli.console import say
from gpuperm.cli.options import Given
from gpuperm.cli.reading import Reading, read
from gpuperm.data.preparation import Prepared, prepare
from gpuperm.datasets import Network, three_layer_network
from gpuperm.options import ModelOptions
from gpuperm.quality.cleaning import Cleaned, clean
from gpuperm.tables import Table
from gpuperm.tables.naming import find_name
from gpuperm.tables.undeclared import undeclared_design


@dataclass(frozen=True)
class Study:
    table: Table
    prepared: Prepared
    cleaned: Cleaned
    reading: Reading | None = None
    color_by: pd.Series | None = None
    test: Table | None = None

    @property
    def classes(self) -> list[str]:
        """Empty for a numeric response."""
        y = self.table.y
        return list(y.cat.categories) if isinstance(y, pd.Series) and y.dtype == "category" else []

    @property
    def has_several_responses(self) -> bool:
        return len(self.classes) > 2 or isinstance(self.table.y, pd.DataFrame)

    @cached_property
    def design_notes(self) -> list[str]:
        return undeclared_design(self.table)

    def folds(self, cv: str) -> Any:
        """What ``--cv`` stands for."""
        if cv == "loo":
            return cv
        if cv.isdecimal():
            return int(cv)
        return self.column(cv)

    def column(self, name: str) -> pd.Series:
        """Of the sample sheet, or of the table beside its measurements."""
        metadata = pd.DataFrame(self.table.metadata)
        return metadata.iloc[:, find_name(name, list(metadata.columns), "column", self.table.name)]


def load(
    reading: Reading, preparation: Given, model: Given, cv: str | None = None, color_by: str | None = None
) -> Study:
    """Read and prepare a table, and say what was done."""
    if not (reading.response or reading.classes or reading.numeric):
        raise ValueError("Name the response with --response or --class. gpuperm inspect lists the columns.")
    if "derivative" not in preparation and preparation.keys() & {"window", "polyorder"}:
        raise ValueError("--window and --polyorder need --derivative; --derivative 0 only smooths.")
    if cv not in (None, "loo") and not str(cv).isdecimal():
        reading = replace(reading, ignore=[*(reading.ignore or []), str(cv)])
    table = read(reading)
    if color_by is not None and color_by in table.X:
        raise ValueError(
            f"--color-by {color_by} names a column that was read as a feature. Leave it out of the "
            f"measurements with --ignore {color_by}."
        )
    study = _prepared(table, reading, **preparation, missing=model.get("missing", ModelOptions.missing))
    return study if color_by is None else replace(study, color_by=study.column(color_by))


def simulate(seed: int) -> tuple[Network, Study]:
    """The paper's three-layer network, as if it had been read from a table."""
    network = three_layer_network(random_state=seed)
    places = pd.Series(network.layer).groupby(network.layer).cumcount() + 1
    names = [
        f"layer{layer}_{i}" if layer else f"noise_{i}" for layer, i in zip(network.layer, places, strict=True)
    ]
    samples = pd.Index([str(i) for i in range(1, len(network.y) + 1)], name="sample")
    table = Table(
        name="the simulated three-layer network of Lee and Lee (2021)",
        X=pd.DataFrame(network.X, samples, names),
        y=pd.Series(np.where(network.y, "treated", "control"), samples, "category", "class"),
    )
    return network, _prepared(table)


def _prepared(table: Table, reading: Reading | None = None, **preparation: Any) -> Study:
    limits = {name: getattr(reading, name, None) for name in ("max_rsd", "min_blank_ratio")}
    cleaned = clean(table, **limits)
    prepared = prepare(cleaned.X, **preparation)
    prepared = replace(prepared, steps=(*cleaned.steps, *prepared.steps))
    say(*table.describe(), *prepared.steps)
    return Study(table, prepared, cleaned, reading)
