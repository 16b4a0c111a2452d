"""The examples in the docs, run as they are written, but with few permutations."""

import re
import shutil
from pathlib import Path

import pytest

DOCS = "".join(
    (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    for page in ("reading.md", "command-line.md")
)
RECIPES = re.findall(r"^gpuperm (\w+ \S+\.\w.*)$", DOCS, re.MULTILINE)
(PUBLIC,) = re.findall(r"### Public data sets.*?```sh(.*?)```", DOCS, re.DOTALL)
SHORTENED = {
    "inspect": "",
    "features": " --n-permutations 99 --model-permutations 99",
    "model": " --n-permutations 99",
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_recipe(run, request, recipe):
    command = recipe.split()[0]
    if recipe in PUBLIC:
        for file in (request.getfixturevalue("shared") / "data").iterdir():
            if file.name in recipe:
                shutil.copy(file, ".")
    printed = run(recipe + SHORTENED[command])
    if recipe not in PUBLIC:
        assert "Read 24 samples and 30 features" in printed
    assert ("are associated" in printed) == (command == "features")
    assert ("Model test:" in printed) == (command != "inspect")


def test_every_public_table_has_a_recipe(shared):
    assert [file.name for file in (shared / "data").glob("*.csv*") if file.name not in PUBLIC] == []


def test_python_example(run):
    (code,) = re.findall(r"```python(.*?)```", DOCS, re.DOTALL)
    names = {}
    exec(code, names)
    assert names["features"].associated[:3].all()
