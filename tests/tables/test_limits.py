"""Memory follows the data, and what lies past a limit is refused."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from openpyxl import Workbook
from openpyxl.styles import Font
from scipy import sparse
from scipy.io import savemat

from gpuperm import read_table


@contextmanager
def within(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def test_a_formatted_cell_in_the_last_corner_costs_nothing(tmp_path):
    book = Workbook()
    for row in [["id", "u"], ["a", 1], ["b", 2]]:
        book.active.append(row)
    book.active["XFD1048576"].font = Font(bold=True)
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").X.to_dict() == {"u": {"a": 1, "b": 2}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"id,{'n' * 1001}\na,1\n", "the feature 'n+...' has 1,001 characters"),
        (f"id,u\n{'n' * 1001},1\n", "the sample 'n+...' has 1,001 characters"),
        (f"id,u\na,1\nb,{'1' * 1_000_001}\n", "row 3: a cell is longer than the limit"),
        ("id,u\n" + "a,1\n" * 99 + f"b,{'1' * 1_000_001}\n", "row 101: a cell is longer than the limit"),
        ("id,u\n" + "a,1\n" * 5000 + "," * 50_000 + "x\n", "stray cells at the end of row 5002"),
    ],
    ids=["feature", "sample", "cell", "cell far down", "stray cell"],
)
def test_past_a_limit_is_refused(read, content, message):
    read("id,u\na,1\n")  # imports
    with within(30), pytest.raises(ValueError, match=message):
        read(content)


def test_a_long_annotation_is_no_fault(read):
    spectrum = "50.1:12 " * 100_000
    table = read(f"name\tmz\trt\tspectrum\ta\tb\nf\t100.1\t5\t{spectrum}\t1\t2\ng\t150.2\t7\t\t3\t5\n")
    assert table.annotations.loc["f", "spectrum"] == spectrum.strip()


def test_a_vast_sparse_matrix_is_refused(tmp_path):
    savemat(tmp_path / "a.mat", {"X": sparse.csc_matrix(([1.0], ([0], [0])), (10**8, 1000))})
    with pytest.raises(ValueError, match="spreads 1 cells"):
        read_table(tmp_path / "a.mat")


@pytest.mark.parametrize("samples_in", ["rows", "columns"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_large_npy_stays_mapped(tmp_path, dtype, samples_in):
    values = np.random.default_rng(0).random((4000, 4000)).astype(dtype)
    values[5, 7] = np.nan
    np.save(tmp_path / "X.npy", values)
    np.save(tmp_path / "y.npy", np.arange(4000.0) % 7)
    read_table(tmp_path / "y.npy")  # imports
    with within(8):
        table = read_table(tmp_path / "X.npy", "y", samples=tmp_path / "y.npy", samples_in=samples_in)
        assert "Missing values: 1 (0.0%)." in table.describe()
    assert_array_equal(table.X.to_numpy(), values if samples_in == "rows" else values.T, strict=True)


def test_an_infinity_in_an_array_is_placed(tmp_path):
    np.save(tmp_path / "X.npy", [[1, 2], [3, -np.inf]])
    with pytest.raises(ValueError, match=r"row 2, column 2 \(x1\): '-inf'.*--missing-value=-inf"):
        read_table(tmp_path / "X.npy")
    assert_array_equal(read_table(tmp_path / "X.npy", missing_value="-inf").X, [[1, 2], [3, np.nan]])
