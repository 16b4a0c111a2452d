"""What must hold of a table all the way through a command."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import gpuperm
from gpuperm.cli import main
from gpuperm.data.dataset import collect
from gpuperm.tables.variables import MAPPED_FROM


def test_numeric_alone_names_the_response(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(18, 6))).add_prefix("M")
    frame.assign(Class=np.resize([0, 1, 3], 18)).to_csv("table.csv", index=False)
    assert main(["model", "table.csv", "--numeric", "Class", "--n-permutations", "19", "--out", "run"]) == 0
    result = gpuperm.load("run", "model")
    assert (result.responses, result.classes) == (("Class",), ())


@pytest.mark.parametrize(("command", "test"), [("features", "feature_test"), ("model", "model_test")])
def test_a_large_npy_reaches_the_test_still_mapped(command, test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("X.npy", np.random.default_rng(0).random((1000, MAPPED_FROM // 4000 + 1), np.float32))
    pd.DataFrame({"id": np.arange(1, 1001), "y": np.arange(1000) % 2}).to_csv("sheet.csv", index=False)
    monkeypatch.setattr(gpuperm, test, stop := Mock(side_effect=ValueError("far enough")))
    main(f"{command} X.npy --samples sheet.csv --response y".split())
    values = collect(*stop.call_args.args[:2]).X
    while not isinstance(values, np.memmap | None):
        values = values.base
    assert values.filename == tmp_path / "X.npy"
