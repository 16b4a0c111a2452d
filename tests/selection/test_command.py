import numpy as np
import pandas as pd
import pytest

import gpuperm
from gpuperm.cli import main
from gpuperm.selection import METHODS


@pytest.fixture
def table(tmp_path, monkeypatch):
    """A spectrum whose points from 1104 to 1108 carry y."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 12)), columns=[str(nm) for nm in range(1100, 1124, 2)])
    y = rng.normal(size=40)
    frame.iloc[:, 2:5] += 3 * y[:, None]
    frame = frame.assign(y=y).rename(index="s{}".format).rename_axis("sample")
    monkeypatch.chdir(tmp_path)
    frame.to_csv("table.csv")
    return frame


def test_prints_and_writes_what_the_function_gives(table, capsys):
    command = (
        "compare table.csv --response y --methods fdr,vip --methods all_features --test-size 8 --out out"
    )
    assert main(command.split()) == 0
    printed = capsys.readouterr().out
    assert "vip: 1104–1108\nall_features: every feature" in printed
    result = gpuperm.compare(
        table.iloc[:, :-1], table["y"], ["fdr", "vip", "all_features"], test_size=8, random_state=0
    )
    pd.testing.assert_frame_equal(pd.read_csv("out/comparison.csv", index_col=0), result.to_frame())
    assert main(command.split()) == 2
    assert main([*command.split(), "--overwrite"]) == 0


def test_an_unknown_method_exits_with_the_known_ones(table, capsys):
    assert main(["compare", "table.csv", "--response", "y", "--methods", "ridge"]) == 2
    assert "'sparse_pls'" in capsys.readouterr().err


def test_help_names_every_method(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    assert main(["compare", "--help"]) == 0
    assert set(METHODS) <= set(capsys.readouterr().out.replace(",", " ").replace(".", " ").split())
