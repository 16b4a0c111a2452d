"""Running the same code with release 0.2.0 and with this tree, each in a process of its own."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

COMMIT = "5c4fb41"
ROOT = Path(__file__).parents[1]


@cache
def release_folder() -> tempfile.TemporaryDirectory:
    """Skips the benchmark in a checkout without that commit."""
    archive = subprocess.run(["git", "archive", COMMIT, "gpuperm", "kernels"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs release 0.2.0 in the git history")
    folder = tempfile.TemporaryDirectory()
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder.name, filter="data")
    return folder


def call_with(function, *arguments, release: bool):
    """What `function`, of a module in `benchmarks`, returns on one thread. Both ways it goes as JSON."""
    source = Path(release_folder().name) if release else ROOT
    paths = os.pathsep.join(map(str, (source, source / "kernels", ROOT)))
    code = (
        f"import json, sys; from {function.__module__} import {function.__name__} as function;"
        "print(json.dumps(function(*json.loads(sys.argv[1]))))"
    )
    environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", code, json.dumps(arguments)]
    return json.loads(subprocess.check_output(command, cwd=source, env=environment).splitlines()[-1])
