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
