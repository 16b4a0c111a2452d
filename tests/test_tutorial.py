"""The tutorial's commands print what it quotes, and find what its study holds."""

import re
import shlex

import pandas as pd

from gpuperm.cli import main
from tests.manual import ROOT, blocks

TUTORIAL = ROOT / "docs" / "tutorial.md"


def wording(text):
    return " ".join(re.sub(r"-?\d[\d.e-]*", "0", text).split())


def counts(folder, column):
    flags = pd.read_csv(f"{folder}/features.csv", index_col=0)[column]
    return flags.groupby(flags.index.str.partition("_").get_level_values(0)).sum()


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    exec(blocks(TUTORIAL, "python")[0], {})
    for command in blocks(TUTORIAL, "console"):
        assert main(shlex.split(command.replace("\\\n", ""))[1:]) == 0
    printed = capsys.readouterr().out
    quoted = "".join(blocks(TUTORIAL, "text")).splitlines()
    assert [line for line in quoted if wording(line) not in wording(printed)] == []
    assert "--ignore 'run41'" in printed

    assert counts("first-look", "associated")["ageing"] >= 15
    associated, selected = counts("results", "associated"), counts("results", "selected")
    assert associated["pathway"] >= 24
    assert associated[["ageing", "other", "solvent"]].sum() <= 3
    assert selected["marker"] == 5 > selected["pathway"]

    predicted = pd.read_csv("predicted.csv", index_col=0)["prediction"]
    assert (predicted == pd.read_csv("runs.csv", index_col=0)["group"][predicted.index]).mean() > 0.9
