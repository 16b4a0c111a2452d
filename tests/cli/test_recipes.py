"""The manual's commands, run as they are written, but with few permutations."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.manual import ROOT, blocks, commands
from tests.tables import lab, vendors

READING = ROOT / "docs" / "reading.md"
PUBLIC, EXPORTS = (
    re.findall(rf"### {title}.*?```sh(.*?)```", READING.read_text("utf-8"), re.DOTALL)[0]
    for title in ("Public data sets", "Vendors' exports")
)
SHORTENED = {
    "features": " --n-permutations 99 --model-permutations 99",
    "model": " --n-permutations 99",
    "sets": " --n-permutations 99",
    "compare": " --n-splits 2",
}
PRINTED = {
    "demo": [" associated with ", "Model test:", "Hits in each layer"],
    "features": [" associated with ", "Model test:"],
    "model": ["Model test:"],
    "sets": ["better than chance"],
    "compare": ["Comparison on"],
    "inspect": ["The first measurements"],
    "info": ["cpu: ready"],
}


@pytest.mark.parametrize("recipe", [recipe for recipe in commands("gpuperm") if "--scheduler" not in recipe])
def test_recipe(run, request, recipe):
    command = recipe.split()[0]
    has_table = recipe != command
    if is_public := has_table and (recipe in PUBLIC or "gasoline" in recipe):
        for file in (request.getfixturevalue("shared") / "data").iterdir():
            if file.name in recipe:
                shutil.copy(file, ".")
    if recipe in EXPORTS:
        X, sheet = lab.study()
        for write in vendors.WRITERS:
            write(Path(), X, sheet["group"])
        vendors.write_spectra(Path("spectra"), X.fillna(X.median()))
    printed = run(recipe + SHORTENED.get(command, ""))
    if has_table and not is_public:
        assert "Read 24 samples and 30 features" in printed
    assert [text for text in PRINTED[command] if text not in printed] == []
    assert (" associated with " in printed) == (command in ("features", "demo"))


def test_cluster_recipe(run):
    distributed = pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    (recipe,) = [recipe.replace("8786", port) for recipe in commands("gpuperm") if "--scheduler" in recipe]
    with ExitStack() as stack:
        for line in commands("dask"):
            arguments = shlex.split(line.replace("8786", port).replace("8787", "0"))
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", "dask", *arguments]))
            stack.callback(process.terminate)
        with distributed.Client(f"tcp://127.0.0.1:{port}", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        assert " associated with " in run(recipe + SHORTENED["features"])


def test_every_public_table_has_a_recipe(shared):
    assert [file.name for file in (shared / "data").glob("*.csv*") if file.name not in PUBLIC] == []


def test_python_example(run):
    (code,) = blocks(READING, "python")
    exec(code, names := {})
    assert names["features"].associated[:3].all()
