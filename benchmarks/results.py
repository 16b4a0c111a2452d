"""A run's records, and the targets that they are held against."""

import json
from typing import NamedTuple

import pandas as pd

MAIN, LARGE = "127x7068", "1000x20000"
FIRST_ROW = "feature null, studentized"
THOUSANDS = 2000


class Results(NamedTuple):
    machine: dict
    rows: pd.DataFrame
    jobs: list[dict]
    figures: list[dict]


def read_results(paths):
    """A benchmark in a later run replaces the same one in an earlier run."""
    runs = [json.loads(path.read_text()) for path in paths]
    records = {entry["fullname"]: entry["extra_info"] for run in runs for entry in run["benchmarks"]}.values()
    columns = "section label data shape time peer gain over_floor flops dgemm_rate setup second_gain permutes"
    rows = pd.DataFrame([record["row"] for record in records if "row" in record], columns=columns.split())
    rows["target"] = [least_gain(row) for row in rows.itertuples()]
    return Results(
        runs[-1]["machine_info"],
        rows,
        [record["job"] for record in records if "job" in record],
        [*figures_of(rows), *(figure for record in records for figure in record.get("figures", []))],
    )


def least_gain(row):
    n_samples, n_features = row.shape
    return 1 if row.permutes is not True else 100 if n_features >= max(THOUSANDS, n_samples) else 2


def figures_of(rows):
    """The figures that are one row's value, or a ratio of two."""
    known = {(row.label, row.data): row for row in rows.itertuples()}

    def figure(label, keys, value, at_least=None, at_most=None):
        if all(key in known for key in keys):
            yield {
                "label": label,
                "value": value(*map(known.get, keys)),
                "at_least": at_least,
                "at_most": at_most,
            }

    def cost(row, other):
        return row.time / other.time

    main = FIRST_ROW, MAIN
    for data, most in ((MAIN, 3), (LARGE, 1.3)):
        label = f"Feature null at {spell(data)}: time over its floor"
        yield from figure(label, [(FIRST_ROW, data)], lambda row: row.over_floor, at_most=most)
    label = "Feature null at rank 109: time for tall X (183 x 109) over that for wide X (110 x 512)"
    yield from figure(label, [(FIRST_ROW, "183x109"), (FIRST_ROW, "110x512")], cost, at_most=3)
    label = "Feature null: time for two orthogonal components over that for one"
    yield from figure(label, [("feature null, 2 orthogonal", MAIN), main], cost, at_most=3)
    label = "Feature null with `tol` on the NIR spectra: times the textbook"
    yield from figure(label, [("feature null, tol", "nir_temperature")], lambda row: row.gain, at_least=10)


def spell(data):
    """A shape as the manual writes it; the name of a public table as it is."""
    return " x ".join(f"{int(side):,}" for side in data.split("x")) if data[0].isdigit() else data
