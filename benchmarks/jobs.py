"""Each row as a whole job, in Python and as a command."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import gpuperm
from benchmarks import cases, inputs
from benchmarks.timing import QUICK

SMALL = "20x50" if QUICK else "183x109"
N_DRAWS = 99 if QUICK else 999


class Job(NamedTuple):
    """`call` takes the data and the folder of its table. `command` has TABLE and OUT in place of paths."""

    label: str
    data: str
    call: Callable[[inputs.Data, Path], Any]
    command: str | None


def write_table(data, folder):
    known = pd.DataFrame(data.three_responses, columns=cases.RESPONSE_COLUMNS["three_responses"])
    known = known.assign(y=data.y, label=data.three_classes, batches=data.batches, subjects=data.subjects)
    table = pd.concat([known, pd.DataFrame(data.X).add_prefix("x")], axis=1)
    table.to_csv(folder / f"{data.name}.csv", index_label="sample", float_format="%.6g")


def _command(name, case):
    responses = [f"--response {column}" for column in cases.RESPONSE_COLUMNS[case.response]]
    design = [f"--{case.design} {cases.DESIGN_COLUMNS[case.design]}"] if case.design else []
    return " ".join([name, "TABLE --data x0..", *responses, *design, case.flags])


def _test(function, case, data, folder, **options):
    return case.test(function, data, **options)


def _fit(case, data, folder):
    return case.fit(data)


def _compare(case, data, folder):
    return gpuperm.compare(data.X, data.y, [case.label], n_splits=2, random_state=0)


def _read(data, folder):
    return gpuperm.read_table(folder / f"{data.name}.csv", "y", data="x0..")


def _report(data, folder):
    gpuperm.feature_test(data.X, data.y, random_state=0).save(folder / "out", overwrite=True)


def _jobs():
    main, plain = inputs.MAIN, cases.Case("")
    for case in cases.FEATURE_TESTS:
        call = partial(_test, gpuperm.feature_test, case, n_permutations=N_DRAWS)
        command = _command("features", case) + f" --n-permutations {N_DRAWS} --no-model-test"
        yield Job(case.label, main, call, command)
    for case in cases.MODEL_TESTS:
        call = partial(_test, gpuperm.model_test, case)
        yield Job(f"model test, {case.label}", main, call, _command("model", case))
    for case in cases.ESTIMATORS:
        yield Job(f"fit, {case.label}", main, partial(_fit, case), None)
    for case in cases.SELECTORS:
        yield Job(f"compare, {case.label}", SMALL, partial(_compare, case), _command("compare", case))
    yield Job("reading", main, _read, _command("inspect", plain))
    command = _command("features", plain) + " --no-model-test --overwrite --out OUT"
    yield Job("default feature test and its report", main, _report, command)


JOBS = list(_jobs())
