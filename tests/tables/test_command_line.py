"""What must hold of a table all the way through a command."""

import numpy as np
import pandas as pd

import gpuperm
from gpuperm.cli import main


def test_numeric_alone_names_the_response(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(18, 6))).add_prefix("M")
    frame.assign(Class=np.resize([0, 1, 3], 18)).to_csv("table.csv", index=False)
    assert main(["model", "table.csv", "--numeric", "Class", "--n-permutations", "19", "--out", "run"]) == 0
    result = gpuperm.load("run", "model")
    assert (result.responses, result.classes) == (("Class",), ())
