"""Read a table of new samples as the training table was read, and predict them."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.cli.options import Given, given
from gpuperm.cli.reading import Reading, read
from gpuperm.data.peaks import MASS, peak_column
from gpuperm.prediction.matching import check_masses, places_of
from gpuperm.prediction.predictor import Predictor
from gpuperm.quality.cleaning import corrected
from gpuperm.tables import Table
from gpuperm.wording import some

FEWEST_TO_MATCH = 20
"""Among fewer features, two samples can have the same values by chance."""

_MEANING = ("missing_value", "feature_names")
_LAYOUT = ("data", "samples_in", "id", "header_row", "decimal", "encoding")
_DRIFT = ("qc", "order", "batch")


def remembered(reading: Reading, table: Table) -> dict[str, Any]:
    """The fields of a predictor that say how its training table was read."""
    typed = given(reading)
    options = {name: typed[name] for name in (*_MEANING, *_LAYOUT, *_DRIFT) if name in typed}
    return {"reading": options, "masses": _masses(table)}


def read_new(reading: Reading, predictor: Predictor) -> Table:
    return _read(reading, predictor.reading, predictor.features, predictor.preparation.needed_)


def read_test_set(reading: Reading, training: Table, needed: np.ndarray) -> Table:
    """`reading` is the training table's, with the test set's files. Samples in both sets are refused."""
    typed = given(reading)
    optional = {name: typed[name] for name in (*_MEANING, *_LAYOUT, *_DRIFT) if name in typed}
    # A prediction needs no design, and what was ignored or included may not be in this table.
    dropped: Given = dict.fromkeys(
        [*optional, "blocks", "groups", "covariates", "ignore", "include", "blank"]
    )
    features = training.X.columns.to_numpy(str)
    test = _read(replace(reading, **dropped), optional, features, needed, reading.ignore)
    places = places_of(features, needed, test.X.columns)[needed]
    seen, new = (
        pd.util.hash_pandas_object(part.astype(float).iloc[:, :: 1 + part.shape[1] // 200], index=False)
        for part in (training.X.loc[:, needed], test.X.iloc[:, places])
    )
    if len(twins := test.X.index[new.isin(seen)]) and (
        needed.sum() >= FEWEST_TO_MATCH or len(twins) == len(new)
    ):
        raise ValueError(
            f"The test samples {some(twins)} have the values of training samples, so they would test "
            "nothing. To split one table, use --keep set=training --test-keep set=test."
        )
    return test


def shared_groups_note(test: Table, training: Table) -> list[str]:
    if training.groups is None or test.metadata is None or training.groups.name not in test.metadata:
        return []
    shared = sorted(set(test.metadata[training.groups.name].map(str)) & set(training.groups))
    return [
        f"The {training.groups.name} {some(shared)} has samples in both sets, so the test flatters the model."
    ] * bool(shared)


def _read(
    reading: Reading,
    earlier: Given,
    features: np.ndarray,
    needed: np.ndarray,
    ignore: list[str] | None = None,
) -> Table:
    """With the typed options, and as many of the `earlier` table's as it takes to find the features."""
    typed = given(reading)

    def inherited(names: tuple[str, ...]) -> Given:
        return {name: earlier[name] for name in names if name in earlier and name not in typed}

    # A few samples give the reader too little to tell measurements from metadata. The model knows them.
    everything = {"include": [*(reading.include or []), "metadata"]}
    layouts = [inherited(_LAYOUT), {}, {"samples_in": reading.samples_in or "columns"}]
    extras = [*[{"ignore": ignore}] * bool(ignore), {}, everything]
    drift, meaning, tried, errors = inherited(_DRIFT), inherited(_MEANING), [], []
    for of_drift, layout, extra in product([drift, {}], layouts, extras):
        if (attempt := meaning | of_drift | layout | extra) not in tried:
            tried.append(attempt)
            try:
                table = read(replace(reading, **attempt))
                places_of(features, needed, table.X.columns)
            except ValueError as error:
                errors.append((not (of_drift or layout or extra), error))
            else:
                return table
    # What went wrong with the typed options alone says most.
    raise max(errors, key=lambda failure: failure[0])[-1]


def predict_table(predictor: Predictor, table: Table) -> tuple[pd.DataFrame, list[str]]:
    """The predictions, and notes on them."""
    X, notes, usable = predictor.matched(table.X), [], predictor.preparation.status_ == "usable"
    if predictor.masses is not None and (masses := _masses(table)) is not None:
        masses = masses[places_of(predictor.features, predictor.preparation.needed_, table.X.columns)]
        check_masses(predictor.features[usable], predictor.masses[usable], masses[usable])
    if len(X) > 1 and len(empty := predictor.features[usable & X.isna().all().to_numpy()]):
        notes.append(f"Features without a value in any of them ({len(empty):,}) were imputed: {some(empty)}.")
    if predictor.qc_levels is not None:
        runs = table.injections
        if runs is not None and runs.declared and len(runs.qcs):
            X = corrected(X, replace(runs, qcs=predictor.matched(runs.qcs)), predictor.qc_levels)[0]
            notes.append(f"They were corrected by their own {len(runs.qcs)} QCs, to the training QCs' level.")
        else:
            notes.append(
                "The training samples were corrected by their QCs, but these were not, so their predictions "
                "are less certain than the intervals say. Give their QCs too, with --samples and --order."
            )
    return replace(predictor, qc_levels=None).to_frame(X), notes


def _masses(table: Table) -> np.ndarray | None:
    masses = np.array([np.nan]) if table.annotations is None else peak_column(table.annotations, MASS)
    return None if np.isnan(masses).all() else masses
