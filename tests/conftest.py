import os
import signal
from pathlib import Path

import pytest

NO_GPU = pytest.StashKey[str]()


@pytest.fixture(autouse=True)
def ctrl_c_works():
    """A shell ignores SIGINT in what it starts in the background."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference values, which the repository does not hold."""
    folder = os.environ.get("GPUPERM_SHARED")
    if not folder or not all(Path(folder, part).is_dir() for part in ("data", "reference")):
        stop = pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip
        stop("set GPUPERM_SHARED to the folder that holds data/ and reference/")
    return Path(folder)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Without a GPU its tests are deselected, so that every skip that is left means something."""
    on_gpu = [item for item in items if item.get_closest_marker("gpu")]
    if not on_gpu:
        return
    from gpuperm.execution.backends import describe_backends

    if (state := describe_backends()["cuda"]).startswith("not usable"):
        config.stash[NO_GPU] = f"{len(on_gpu)} GPU tests are deselected: CUDA is {state}"
        config.hook.pytest_deselected(items=on_gpu)
        items[:] = [item for item in items if not item.get_closest_marker("gpu")]


def pytest_report_collectionfinish(config):
    return config.stash.get(NO_GPU, [])
