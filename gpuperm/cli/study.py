"""From reading and preparation options to the data that a command analyses."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.cli import options
from gpuperm.cli.console import say
from gpuperm.cli.options import given
from gpuperm.cli.reading import Reading, read
from gpuperm.datasets import Network, three_layer_network
from gpuperm.preparation import Prepared, prepare
from gpuperm.tables import Table
from gpuperm.tables.naming import find_name


@dataclass(frozen=True)
class Study:
    table: Table
    prepared: Prepared

    @property
    def classes(self) -> list[str]:
        """Empty for a numeric response."""
        y = self.table.y
        return list(y.cat.categories) if isinstance(y, pd.Series) and y.dtype == "category" else []

    @property
    def has_several_responses(self) -> bool:
        return len(self.classes) > 2 or isinstance(self.table.y, pd.DataFrame)

    def folds(self, cv: str | None) -> Any:
        """What ``--cv`` stands for."""
        if cv is None or cv == "loo":
            return cv
        if cv.isdecimal():
            return int(cv)
        metadata = pd.DataFrame(self.table.metadata)
        return metadata.iloc[:, find_name(cv, list(metadata.columns), "column", self.table.name)]


def load(
    reading: Reading,
    preparation: options.Preparation,
    model: options.Model,
    validation: options.Validation,
) -> Study:
    """Read and prepare a table, and say what was done."""
    if not reading.response and not reading.classes:
        raise ValueError("Name the response with --response or --class. gpuperm inspect lists the columns.")
    if preparation.derivative is None and (preparation.window, preparation.polyorder) != (None, None):
        raise ValueError("--window and --polyorder need --derivative; --derivative 0 only smooths.")
    if validation.cv not in (None, "loo") and not str(validation.cv).isdecimal():
        reading = replace(reading, ignore=[*(reading.ignore or []), str(validation.cv)])
    return _prepared(read(reading), preparation, model)


def simulate(model: options.Model, run: options.Run) -> tuple[Network, Study]:
    """The paper's three-layer network, as if it had been read from a table."""
    network = three_layer_network(random_state=run.seed)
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
    return network, _prepared(table, options.Preparation(), model)


def _prepared(table: Table, preparation: options.Preparation, model: options.Model) -> Study:
    prepared = prepare(table.X, missing=model.missing, **given(preparation))
    say(*table.describe(), *prepared.steps)
    return Study(table, prepared)
