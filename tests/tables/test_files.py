"""Workbooks, Parquet and array files."""

import gzip
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from gpuperm import read_table
from tests.tables.lab import write_workbook

X = np.random.default_rng(0).random((5, 9))


def test_worksheet_with_a_title_and_numbers_stored_as_text(tmp_path):
    rows = [["Study"], [], [None, "id", 900, 902.5], [None, "a", "1,5", 0.25], [None, "b", "2,5"]]
    write_workbook(tmp_path / "a.xlsx", {"Other": [["x"]], "Data": rows})
    table = read_table(tmp_path / "a.xlsx::data")
    assert list(table.X.columns) == ["900", "902.5"]
    assert_array_equal(table.X, [[1.5, 0.25], [2.5, np.nan]])


@pytest.mark.parametrize("cell", ["=1+1", datetime(2024, 3, 1), True])
def test_dates_and_uncalculated_formulas_are_not_measurements(tmp_path, cell):
    write_workbook(tmp_path / "a.xlsx", {"Data": [["id", "u"], ["a", 1], ["b", cell]]})
    with pytest.raises(ValueError, match=r"a\.xlsx::Data, row 3, column 2"):
        read_table(tmp_path / "a.xlsx")


def test_parquet_types(tmp_path):
    columns = {
        "id": ["a", "b"],
        "y": [True, False],
        "u": pd.array([1, None], "Int64"),
        "v": np.float32([0.1, 2]),
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet", "y")
    assert_array_equal(table.X, [[1, np.float32(0.1)], [np.nan, 2]])
    assert table.y.to_dict() == {"a": "True", "b": "False"}


def test_variables_beside_a_matrix_are_its_axis_and_responses(tmp_path):
    savemat(
        tmp_path / "a.mat", {"spectra": X, "nm": np.arange(900.0, 918, 2), "Y": X[:, :2] ** 2, "note": "NIR"}
    )
    table = read_table(tmp_path / "a.mat", "Y2")
    assert list(table.X.columns[:2]) == ["900", "902"]
    assert_array_equal(table.X, X)
    assert_array_equal(table.y, X[:, 1] ** 2)
    assert table.left_out == {"Numeric columns left out": ["Y1"]}


def test_an_array_joins_a_sheet_that_numbers_its_rows(tmp_path):
    np.save(tmp_path / "X.npy", X)
    (tmp_path / "y.csv").write_text("sample,y\n5,50\n4,40\n3,30\n2,20\n1,10\n")
    assert list(read_table(tmp_path / "X.npy", "y", samples=tmp_path / "y.csv").y) == [10, 20, 30, 40, 50]


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.csv", lambda path: None, "There is no file"),
        ("a.xls", lambda path: path.touch(), r"Save the table as \.xlsx"),
        ("a.xlsx", lambda path: path.write_text("id,u\n"), "cannot be read"),
        ("a.parquet", lambda path: path.write_text("id,u\n"), "cannot be read"),
        ("a.csv.gz", lambda path: path.write_bytes(gzip.compress(b"id,u\na,1\n")[:-9]), "cannot be read"),
        ("a.mat", lambda path: path.write_text("id,u\n" * 40), "is damaged"),
        ("a.mat", lambda path: path.write_bytes(b"MATLAB 7.3".ljust(124) + b"\0\2IM" * 9), "-v7"),
        ("a.npy", lambda path: np.save(path, X.astype(object)), "cannot be loaded safely"),
        ("a.npy", lambda path: np.save(path, np.ones((2, 3, 4))), "Unfold it"),
        ("a.npz", lambda path: np.savez(path, m5=X, mp5=X), "Name one, as in 'a.npz::m5'"),
    ],
)
def test_unreadable_files_get_a_remedy(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / name)


def test_a_mat_file_that_crashes_scipy_is_refused(tmp_path):
    savemat(tmp_path / "a.mat", {"X": X})
    content = (tmp_path / "a.mat").read_bytes()
    tag = np.array([9, X.nbytes], dtype="<u4").tobytes()  # the type and the size of the numbers
    (tmp_path / "b.mat").write_bytes(content.replace(tag, b"\x0e" + tag[1:]))
    with pytest.raises(ValueError, match=r"b\.mat is damaged"):
        read_table(tmp_path / "b.mat")
    assert_array_equal(read_table(tmp_path / "a.mat").X, X)
