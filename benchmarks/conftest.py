import pytest
from threadpoolctl import threadpool_limits

from tests.conftest import shared  # noqa: F401

_ROWS = []


@pytest.fixture(autouse=True)
def one_blas_thread():
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be limited)

    with threadpool_limits(1):
        yield


@pytest.fixture
def report():
    """Add a measured figure, and the target it is held against, to the closing table."""

    def add(label, ratio, target=None):
        assert ratio > 0
        _ROWS.append(
            f"{label:<92}{ratio:>12,.{0 if ratio >= 100 else 2}f}  {'' if target is None else target}"
        )

    return add


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("measured, and target")
    for row in _ROWS:
        terminalreporter.line(row)
