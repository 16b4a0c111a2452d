import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference values, which the repository does not hold."""
    folder = os.environ.get("GPUPERM_SHARED")
    if not folder or not Path(folder, "data").is_dir():
        pytest.skip("set GPUPERM_SHARED to the folder that holds data/ and reference/")
    return Path(folder)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from gpuperm.execution.backends import describe_backends

        if (state := describe_backends()["cuda"]).startswith("not usable"):
            pytest.skip(f"CUDA is {state}")
