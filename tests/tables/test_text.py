"""Files as people save them."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gpuperm.tables.cells import Spelling, swap_marks

CLEAN = "sample,y,café µg,b\nS1,1.5,1234.5,-2\nS2,2.5,0.125,\nS3,3,4,5e-3\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *ROWS = CLEAN.splitlines()
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": SEMICOLONS,
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "quoted decimal commas": "\n".join(
        '"' + '","'.join(row.split(";")) + '"' for row in SEMICOLONS.splitlines()
    ),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": SEMICOLONS.replace("1234,5", "1.234,5"),
    "thousands spaces": SEMICOLONS.replace("1234,5", "1\xa0234,5"),
    "minus sign": CLEAN.replace("-2", "−2"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "title": "Urine, second batch\n\n" + CLEAN,
    "padded title": "Study 12,,,\nExported,2024-01-31,,\n,,,\n" + CLEAN,
    "comment": "# made by our script, version 2, today\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "group names": ",,metabolites,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": "".join(f",{row},,\n" for row in CLEAN.splitlines()),
    "trailing separators": HEADER + "\n" + ",\n".join(ROWS) + ",",
    "footer": CLEAN + "Total,7,1238.6,-2\nValues are peak areas\n",
    "r's short header": CLEAN.removeprefix("sample,"),
    "numpy's header": "# " + CLEAN,
    "numpy's header and spaces": "# "
    + CLEAN.replace("café µg", '"café µg"').replace(",\n", ",NA\n").replace(",", " "),
    "statistics": CLEAN + "\nStatistics\nMean,2,412,-1\nn,3,3,2\n",
    "no corner": CLEAN.removeprefix("sample"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": CLEAN.replace("café µg", ' "café µg" ').replace("S2", '"S2"'),
    "line break in a header": CLEAN.replace("café µg", '"café\nµg"'),
    **{
        f"missing as {word}": CLEAN.replace("0.125,", f"0.125,{word}")
        for word in ("NA", "NaN", "#N/A", "n.d.", "-", "null")
    },
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_same_as_the_clean_file(read, content):
    table = read(content, "y")
    assert_array_equal(table.X, [[1234.5, -2], [0.125, np.nan], [4, 0.005]])
    assert list(table.X.columns) == ["café µg", "b"]
    assert table.y.to_dict() == {"S1": 1.5, "S2": 2.5, "S3": 3}


def test_what_is_passed_over_is_said(read):
    described = repr(read("Study 12\n" + CLEAN + "Mean,1,1,1\n", "y"))
    assert "1 (Study 12)" in described
    assert "6 (Mean)" in described


def test_lists_of_numbers_do_not_hide_the_tabs(read):
    table = read("id\tpartners\tu\na\t1,2,3,4,5\t0.5\nb\t6,7,8,9\t0.7\n")
    assert list(table.X["u"]) == [0.5, 0.7]


def test_wavelengths_with_decimal_commas(read):
    assert list(read("id;y;900,5;901\na;1;0,5;0,6\nb;2;0,1;0,3\n", "y").X.columns) == ["900.5", "901"]


def test_stated_encoding_and_header_row(read):
    content = "a,b,c\nid,глюкоза,v\ns,1,2\nt,3,4\n".encode("cp1251")
    assert list(read(content, encoding="cp1251", header_row=2).X.columns) == ["глюкоза", "v"]


@pytest.mark.parametrize(
    "cell", ["<LOD", "#DIV/0!", "12 mg", "inf", "1e999", "1_000", "2024-01-31", "5%", "E5"]
)
def test_text_among_measurements_names_the_cell(read, cell):
    with pytest.raises(
        ValueError, match=rf"table.csv, row 4, column 3 \(café µg\): '{cell}' is not a finite"
    ):
        read("\n" + CLEAN.replace("0.125", cell), "y")


def test_the_cell_is_named_when_samples_are_in_columns(read):
    with pytest.raises(ValueError, match=r"row 4, column 3 \(g\): 'x'"):
        read("id,a,b,c\ny,A,B,A\nf,1,2,3\ng,4,x,6\n", "y")


@pytest.mark.parametrize("column", ["<5 <5 7", "<LOD <LOD <LOD", "5% 6% 7%", "low low 7"])
def test_a_column_of_spoilt_measurements_is_not_dropped(read, column):
    with pytest.raises(ValueError, match=r"column 3 \(v\)"):
        read("id,u,v\n" + "".join(f"s{i},{i},{cell}\n" for i, cell in enumerate(column.split())))


def test_further_spellings_of_missing(read):
    table = read("id,y,u,v\na,0,<LOD,1\nb,1,0.0,2\nc,-9,3,3\nd,2,-9,4\n", "y", missing_value=["<lod", 0, -9])
    assert table.y.to_dict() == {"a": 0, "b": 1, "d": 2}
    assert table.X["u"].isna().all()


@pytest.mark.parametrize(
    ("content", "decimal", "value"),
    [
        ("id;u\na;1.234\nb;567\n", ",", 1234),
        ("id;u\na;1.234\nb;567\n", ".", 1.234),
        ('id,u\na,"1,234"\nb,5.5\n', ".", 1234),
    ],
)
def test_an_ambiguous_mark_is_never_guessed(read, content, decimal, value):
    with pytest.raises(ValueError, match=r"row 2, column 2.*--decimal"):
        read(content)
    assert read(content, decimal=decimal).X.iloc[0, 0] == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (CLEAN.replace("S3,3,4,", "S3,3,"), "row 4 has 3 cells, but the header in row 1 has 4"),
        (CLEAN.replace("0.125", "0,125"), "row 3 has 5 cells"),
        (CLEAN.replace("S1", '"S1'), "row 2: a quotation mark is never closed"),
        (CLEAN.replace("café µg", ""), "values but no header"),
        ("0.5,0.1,0.7\n0.3,0.2,0.9\n0.1,0.1,0.2\n", "seems to have no header"),
        ("id,colour\na,red\nb,blue\n", "has no measurements"),
    ],
)
def test_broken_files_are_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_long_row_far_down_is_refused(read):
    with pytest.raises(ValueError, match="row 42 has 3 cells"):
        read("id,u\n" + "".join(f"s{i},{i}\n" for i in range(40)) + "last,1,5\n")


def test_many_blocks_read_back_exactly(read):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((300, 400)) * 10.0 ** rng.integers(-300, 300, (300, 400))
    rows = [
        ["id", *(f"f{j}" for j in range(400))],
        *([f"s{i}", *map(repr, row)] for i, row in enumerate(values.tolist())),
    ]
    content = "\n".join(map(",".join, rows))
    assert_array_equal(read(content).X, values)
    assert_array_equal(read(content.replace(",", ";").replace(".", ","), samples_in="columns").X, values.T)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.text("0123456789.,+-eE NAé", max_size=6), min_size=1), st.sampled_from(".,"))
def test_reading_in_bulk_equals_reading_each_cell(cells, decimal):
    spelling = Spelling(decimal)
    assert_array_equal(
        np.transpose(spelling.read_many(pa.array([swap_marks(cell, decimal) for cell in cells]))),
        [spelling.read(cell) for cell in cells],
    )


def long_file(change):
    """Long enough for Arrow, with numbers as names in a column of which it keeps no text."""
    rows = [[f"s{i}", *(f"{i}.{j}" for j in range(9)), f"{i:04}", *"1" * 9] for i in range(100)]
    header = ["id", *(f"a{j}" for j in range(9)), "tube", *(f"b{j}" for j in range(9))]
    change(header, rows)
    return "\n".join(map(",".join, [header, *rows]))


@pytest.mark.parametrize(
    "change",
    [
        lambda header, rows: None,
        lambda header, rows: header.__setitem__(0, '"sample\nname"'),
        lambda header, rows: rows.insert(70, []),
        lambda header, rows: rows.append(["Values are peak areas"]),
        lambda header, rows: rows[80].__setitem__(8, " 80.7 "),
    ],
    ids=["clean", "line break", "empty line", "footnote", "spaces"],
)
def test_a_long_file_reads_like_a_short_one(read, change):
    table = read(long_file(change), id="tube", data="a0..a8")
    assert list(table.X.index) == [f"{i:04}" for i in range(100)]
    assert_array_equal(table.X, [[float(f"{i}.{j}") for j in range(9)] for i in range(100)])


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [(8, "inf", "column 9"), (8, "low", "column 9"), (8, "1,5", "has 21 cells"), (19, '"1', "never closed")],
)
def test_a_fault_far_down_is_placed(read, column, cell, message):
    with pytest.raises(ValueError, match=f"row 82.*{message}"):
        read(long_file(lambda header, rows: rows[80].__setitem__(column, cell)), data="a0..")


def test_a_point_far_down_among_decimal_commas_is_not_guessed(read):
    content = long_file(lambda header, rows: None).replace(",", ";").replace(".", ",")
    with pytest.raises(ValueError, match=r"row 82, column 9 \(a7\): '80\.700'.*--decimal"):
        read(content.replace(";80,7;", ";80.700;"), data="a0..")
