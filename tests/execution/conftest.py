import multiprocessing

import numpy as np
import pandas as pd
import pytest

from tests.execution.support import data


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.fixture
def fork():
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("this system cannot fork")
    return multiprocessing.get_context("fork")


@pytest.fixture
def table(tmp_path):
    """The arguments that read the usual data from a file."""
    X, y = data()
    frame = pd.DataFrame(X).add_prefix("peak").assign(group=np.where(y, "treated", "control"))
    frame.to_csv(tmp_path / "table.csv", index=False)
    return [str(tmp_path / "table.csv"), "--response", "group"]
