import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gpuperm import read_table
from tests.tables import lab

MZMINE = (
    "row ID,row m/z,a.mzML Peak area,qc.mzML Peak area,b.mzML Peak area,c.mzML Peak area\n"
    "7,150.1,1,2,3,4\n"
    "9,160.2,5,0,7,8\n"
)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    return {name: read_table(folder / name, **options) for name, options in lab.write_layouts(folder).items()}


def test_every_layout_and_format_gives_the_same_numbers(tables):
    X, sheet = lab.study()
    for name, table in tables.items():
        assert_array_equal(table.X, X, err_msg=name)
        assert list(table.y) == list(sheet["group"]), name


def test_names_are_kept(tables):
    for name in ("table.csv", "table.parquet", "metaboanalyst.csv", "study.xlsx", "data.npz", "xcms.csv"):
        pd.testing.assert_frame_equal(tables[name].X, lab.study()[0], obj=name)
    assert list(tables["m_study_maf.tsv"].X.columns) == list(tables["data.mat::X"].X.columns) == lab.FEATURES
    assert list(tables["X.npy"].X.columns[:2]) == ["x0", "x1"]


@pytest.mark.parametrize(
    ("name", "column", "others"),
    [
        ("mzmine.csv", "row m/z", ["row retention time"]),
        ("mzmine3.csv", "mz", ["rt"]),
        ("xcms.csv", "mz", ["rt", "npeaks", "control", "treated", "adduct", "pcgroup"]),
        ("msdial.txt", "Average Mz", ["Average Rt(min)", "Metabolite name", "S/N average", "MS/MS spectrum"]),
        ("dataMatrix.tsv", "mz", ["rt"]),
        ("m_study_maf.tsv", "mass_to_charge", ["taxid"]),
    ],
)
def test_annotations_pass_through(tables, name, column, others):
    annotations = tables[name].annotations
    assert_array_equal(annotations[column], lab.peaks()["mz"])
    assert list(annotations.columns.drop(column)) == others
    assert annotations.index.equals(tables[name].X.columns)


def test_msdial_label_rows_are_metadata_and_its_class_means_are_not_samples(tables):
    table = tables["msdial.txt"]
    assert list(table.metadata.columns) == ["Class", "File type", "Injection order", "Batch ID"]
    assert table.left_out["Summary columns left out"] == ["control", "treated"] * 2


def test_features_run_from_the_first_wavelength_to_the_last(read):
    table = read("sample,y,oil,X1100,X1102,X1104,ash\n1,1,2,3,4,5,6\n2,2,3,1,1,1,7\n", "y")
    assert list(table.X.columns) == ["X1100", "X1102", "X1104"]
    assert table.left_out == {"Numeric columns left out": ["oil", "ash"]}


def test_counted_headers_are_not_wavelengths(read):
    assert list(read("y,X1,X2,X3,logP\n1,2,3,4,5\n3,2,1,5,4\n", "y").X.columns) == ["X1", "X2", "X3", "logP"]


@pytest.mark.parametrize(
    ("header", "first", "samples", "features"),
    [
        ("who", "a b c", "a b c", "u"),
        ("who", "3 1 2", "3 1 2", "u"),
        ("Sample ID", "007 101 250", "007 101 250", "u"),
        ("", "4 9 11", "4 9 11", "u"),
        ("weight", "4 9 11", "1 2 3", "weight u"),
        ("x", "1.5 2.5 3.5", "1 2 3", "x u"),
        ("NO", "4 9 11", "1 2 3", "NO u"),
        ("sample", "5 5 6", "1 2 3", "u"),
        ("colour", "red red blue", "1 2 3", "u"),
    ],
)
def test_first_column(read, header, first, samples, features):
    table = read(f"{header},u\n" + "".join(f"{cell},0.5\n" for cell in first.split()))
    assert list(table.X.index) == samples.split()
    assert list(table.X.columns) == features.split()


def test_a_row_without_a_name_is_not_a_sample(read):
    table = read("animal,y,u\n1,1,2\n2,2,3\n3,4,1\n,7,6\n", "y")
    assert table.left_out == {"Samples left out because they have no name": ["row 5"]}


def test_a_first_feature_that_is_mostly_text_is_not_a_label_row(read):
    with pytest.raises(ValueError, match=r"row 3, column 2 \(u\): 'low'"):
        read("Sample,a,b,c\nLabel,x,y,x\nu,low,low,4.5\nv,1,2,3\n")


def test_row_numbers_give_way_to_names(read):
    table = read('"","sample","u"\n"1","b",0.5\n"2","a",0.7\n')
    assert table.X.to_dict() == {"u": {"b": 0.5, "a": 0.7}}


@pytest.mark.parametrize(
    ("data", "features"),
    [("a..1..c", "a..1 b c"), ("b..", "b c d"), (["d", "b"], "b d"), ("a*", "a..1"), ("d..c", "c d")],
)
def test_data_chooses_columns(read, data, features):
    assert list(read("id,a..1,b,c,d\ns,1,2,3,4\nt,5,6,7,8\n", data=data).X.columns) == features.split()


def test_star_captures_the_sample_name(read):
    table = read("id,Area: a,Height: a,Area: b\nf,1,2,3\ng,4,5,6\n", data="Area: *", samples_in="columns")
    assert table.X.to_dict("index") == {"a": {"f": 1, "g": 4}, "b": {"f": 3, "g": 6}}


def test_ignore_takes_lists_names_with_commas_and_samples(read):
    table = read('id,age,bmi,"1,3-x",u\na,1,2,3,4\nb,5,6,7,8\nc,1,1,1,1\n', ignore=["age,bmi", "1,3-x", "b"])
    assert table.X.to_dict() == {"u": {"a": 4, "c": 1}}
    assert table.left_out["Samples left out on request"] == ["b"]


def test_repeated_feature_names_are_numbered(read):
    table = read("id,u,u,u__2,u\na,1,2,3,4\nb,5,6,7,8\n")
    assert table.X.loc["a"].to_dict() == {"u": 1, "u__3": 2, "u__2": 3, "u__4": 4}


def test_sodium_is_not_missing(read):
    table = read("id,a,b,c\nsalt,Na,K,NA\nNa,1,2,3\nK,4,5,7\n", "salt")
    assert list(table.X.columns) == ["Na", "K"]
    assert table.y.to_dict() == {"a": "Na", "b": "K"}


def test_numeric_label_rows_and_feature_names(read):
    content = "id,name,a,b,c\ndose,,1,2,\nsex,,m,f,m\n7,ala,1,5,3\n9,,4,2,6\n"
    table = read(content, "dose", feature_names="name")
    assert table.X.to_dict("index") == {"a": {"ala": 1, "row 5": 4}, "b": {"ala": 5, "row 5": 2}}
    assert table.left_out["Samples left out because they have no dose"] == ["c"]


def test_unmatched_samples_are_named_on_both_sides(read):
    table = read(MZMINE, "y", sheet="file,y\nc,3\nd,4\nb,\na,1\n")
    assert table.y.to_dict() == {"a.mzML": 1, "c.mzML": 3}
    assert table.left_out == {
        "Samples of sheet.csv that are not in the table": ["d"],
        "Samples left out because sheet.csv does not list them": ["qc.mzML"],
        "Samples left out because they have no y": ["b.mzML"],
    }


def test_names_that_r_has_changed_still_match_and_that_is_said(read):
    table = read("name,X1.a,X2.a\nf,1,2\ng,3,4\n", "y", sheet="id,y\n2-a,20\n1-a,10\n")
    assert table.y.to_dict() == {"X1.a": 10, "X2.a": 20}
    assert "X1.a as 1-a" in repr(table)


def test_a_feature_named_almost_like_the_response_stays(read):
    table = read("id,CRP\na,1\nb,2\n", "crp", sheet="id,crp\na,5\nb,7\n")
    assert (list(table.X["CRP"]), list(table.y)) == ([1, 2], [5, 7])


def test_a_row_of_units_is_not_a_feature(read):
    assert list(read(MZMINE.replace("\n7,", "\n-,Da,-,-,-,-\n7,")).X.columns) == ["7", "9"]


def test_the_injection_order_is_not_taken_for_the_names(read):
    table = read("sample,u\n1,5\n2,6\n3,9\n", "y", sheet="sample,order,y\n2,1,20\n1,2,10\n4,3,40\n")
    assert table.y.to_dict() == {"1": 10, "2": 20}


def test_id_chooses_between_columns_that_both_fit(read):
    table, sheet = "sample,u\n1,5\n2,6\n", ",sample,y\n1,2,20\n2,1,10\n"
    with pytest.raises(ValueError, match="Choose with --id"):
        read(table, "y", sheet=sheet)
    assert read(table, "y", sheet=sheet, id="sample").y.to_dict() == {"1": 10, "2": 20}


@pytest.mark.parametrize(
    ("table", "sheet", "message"),
    [
        ("id,u\na,1\nb,2\n", "id,y\nc,1\nd,2\n", r"No sample of the table \(a, b\) is named in sheet.csv"),
        ("id,u\na,1\nb,2\n", "id,y\na,1\nb,2\na,3\n", "lists a more than once"),
        ("u,v\n.1,.2\n.5,.3\n", "id,y\n0,1\n1,2\n", "no column of distinct sample names"),
        ("u,v\n.1,.2\n.5,.3\n", "y\n5\n7\n", "no column of distinct sample names"),
        ("id,y,u\na,1,1\nb,2,2\n", "id,y\na,1\nb,3\n", "disagree on 'y'"),
        ("name,a,b,a\nf,1,2,3\ng,4,5,6\n", "id,y\na,1\nb,3\n", "more than one sample named a"),
    ],
)
def test_a_join_that_could_mislead_is_refused(read, table, sheet, message):
    with pytest.raises(ValueError, match=message):
        read(table, "y", sheet=sheet)


@pytest.mark.parametrize(
    ("name", "first"),
    [("corn_m5.csv", 5), ("nir_temperature.csv", 6), ("srbct.csv.gz", 3), ("mtbls79.csv.gz", 4)],
)
def test_public_tables_read_exactly(shared, name, first):
    cells = pd.read_csv(shared / "data" / name, dtype=object).iloc[:, first:]
    X = read_table(shared / "data" / name, include="qcs").X
    assert list(X.columns) == list(cells.columns)
    assert np.array_equal(X, np.vectorize(float)(cells.to_numpy()), equal_nan=True)
