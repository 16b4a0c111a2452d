"""The exports of particular programs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from gpuperm import read_table
from tests.tables import lab, vendors

X, SHEET = lab.study()
GROUPS = SHEET["group"]


@pytest.fixture
def export(tmp_path):
    """Write the study as a program does, and read it."""

    def export(writer, *arguments, part="", **options):
        return read_table(f"{tmp_path / writer(tmp_path, X, GROUPS)[0]}{part}", *arguments, **options)

    return export


@pytest.mark.parametrize("writer", vendors.WRITERS)
def test_an_export_needs_only_the_response_and_a_sheet(tmp_path, writer):
    name, own_classes = writer(tmp_path, X, GROUPS)
    SHEET[::-1].rename(columns={"group": "arm"}).to_csv(tmp_path / "samples.csv")
    table = read_table(tmp_path / name, "arm", samples=tmp_path / "samples.csv")
    pd.testing.assert_frame_equal(table.X, X, check_exact=True)
    assert table.y.to_dict() == GROUPS.to_dict()
    if own_classes:
        table = read_table(tmp_path / name, own_classes)
        assert_array_equal(table.X, X)
        assert list(table.y) == list(GROUPS)


@pytest.mark.parametrize(
    ("writer", "options"),
    [
        (vendors.compound_discoverer, {"data": "Area: *"}),
        (vendors.progenesis, {"data": "Raw abundance"}),
        (vendors.maxquant, {"data": "Intensity *"}),
        (vendors.metabolon_workbook, {"part": "::Peak Area Data"}),
    ],
)
def test_the_raw_values_can_be_chosen(export, writer, options):
    assert_array_equal(export(writer, **options).X, X * 2)


@pytest.mark.parametrize(
    ("writer", "include", "title", "name"),
    [
        (vendors.maxquant, "decoys", "Decoys", "REV__Q1"),
        (vendors.maxquant, "contaminants", "Contaminants", "CON__P2"),
        (vendors.maxquant, "site-only", "Proteins identified only by a modified site", "Q3"),
        (vendors.biocrates, "indicators", "Sums and ratios of other features", "Sum of all"),
        (vendors.eigenvector, "excluded-features", "Excluded features", "spike"),
        (vendors.eigenvector, "excluded-samples", "Excluded samples", "outlier"),
    ],
)
def test_what_an_export_marks_is_left_out_and_can_be_taken_back(export, writer, include, title, name):
    table = export(writer)
    assert table.left_out[f"{title} left out"] == [name]
    assert f"--include {include}" in repr(table)
    for wanted in (include, name):
        back = export(writer, include=wanted).X
        assert {*back.index, *back.columns} - {*table.X.index, *table.X.columns} == {name}


def test_maxquants_zeros_can_be_kept(export):
    assert_array_equal(export(vendors.maxquant, include="zeros").X, X.fillna(0))


def test_controls_that_share_a_name_are_left_out(export):
    assert export(vendors.olink).left_out["Quality controls left out"] == ["PC", "PC__2"]
    assert export(vendors.biocrates).left_out["Blanks left out"] == ["11000005", "11000005__2"]


def test_mwtab_gives_factors_and_annotations(export):
    table = export(vendors.mwtab)
    assert table.metadata.loc["S2"].to_dict() == {"Age": 41, "Diet": "treated", "Time": "10:30"}
    assert list(table.annotations["moverz_quant"]) == list(range(100, 130))
    assert export(vendors.mwtab, feature_names="moverz_quant").X.columns[0] == "100"


def test_mwtab_finds_its_results_file(read, tmp_path):
    heading = "#METABOLOMICS WORKBENCH\nMS:MS_RESULTS_FILE\tpeaks.txt\tUNITS:Area\n"
    heading += "".join(f"SUBJECT_SAMPLE_FACTORS\t-\t{name}\tDiet:{name.upper()}\n" for name in "ba")
    with pytest.raises(ValueError, match=r"measurements in peaks\.txt\. Download that to the same folder"):
        read(heading)
    (tmp_path / "peaks.txt").write_text("mz_rt\ta\tb\n100.1_2.5\t1\t2\n150.2_3.5\t3\t5\n")
    assert read(heading, "Diet").y.to_dict() == {"a": "A", "b": "B"}


@pytest.mark.parametrize(
    ("writer", "end", "message"),
    [(vendors.mwtab, "peak 9", "cut short"), (vendors.mztab, "peak 9", r"row 40 has 3 cells")],
)
def test_a_file_of_sections_that_was_cut_short_is_refused(tmp_path, writer, end, message):
    path = tmp_path / writer(tmp_path, X, GROUPS)[0]
    path.write_bytes(b"".join(path.read_bytes().partition(end.encode())[:2]))
    with pytest.raises(ValueError, match=message):
        read_table(path)


LONG = "Replicate,Molecule,Sex,Area,Height\na,ala,f,1,10\nb,ala,m,2,20\nb,gly,m,4,40\nc,gly,f,5,50\n"


def test_a_tidy_table_is_widened(read):
    table = read(LONG, "Sex")
    assert_array_equal(table.X, [[1, np.nan], [2, 4], [np.nan, 5]])
    assert table.y.to_dict() == {"a": "f", "b": "m", "c": "f"}
    assert read(LONG, data="Height").X.loc["b", "gly"] == 40
    assert read(LONG, samples_in="rows").X.shape == (4, 2)


def test_a_long_table_with_many_numeric_columns_is_ambiguous(read):
    header, rows = LONG.split("\n", 1)
    content = header + ",v,w,x,y,z\n" + rows.replace("\n", ",1,2,3,4,5\n")
    with pytest.raises(ValueError, match=r"--data 'Area'.*--samples-in rows"):
        read(content)
    assert read(content, data="Area").X.shape == (3, 2)
    assert read(content, samples_in="rows", include="Height").X.shape == (4, 7)


def test_peak_areas_by_compound_are_not_mzmines_runs(read):
    content = "id,subject_id,ala Peak area,gly Peak area\na,p,1,2\nb,q,3,5\n"
    assert list(read(content).X.index) == ["a", "b"]


def test_faults_in_a_long_table_are_placed_and_their_advice_works(read):
    with pytest.raises(ValueError, match=r"row 4, column 4 \(gly\): 'low'"):
        read(LONG.replace(",4,", ",low,"))
    with pytest.raises(ValueError, match=r"more than one value of a feature for a\..*--ignore 'a'"):
        read(LONG + "a,ala,f,7,70\n")
    assert list(read(LONG + "a,ala,f,7,70\n", ignore="a").X.index) == ["b", "c"]


def test_metabolights_is_joined_through_its_assay_file(read, tmp_path):
    (tmp_path / "a_assay.txt").write_text("Sample Name\tMS Assay Name\nb\tinj1\na\tinj2\na\tinj3\n")
    maf = "database_identifier\tmetabolite_identification\tinj1\tinj2\tinj3\n\tala\t1\t2\t3\n\tgly\t4\t5\t7\n"
    table = read(maf, "Factor Value[Diet]", sheet="Sample Name\tFactor Value[Diet]\na\tfed\nb\tfasted\n")
    assert table.y.to_dict() == {"inj1": "fasted", "inj2": "fed", "inj3": "fed"}
    assert list(table.groups) == ["b", "a", "a"]


def test_a_second_data_set_gives_responses_by_label(tmp_path):
    values, names = X.fillna(1).to_numpy()[:4], ["a", "b", "c", "d"]
    spectra = vendors.data_set(values, (names, []), ([], range(1100, 1160, 2)))
    properties = np.array([[4.5, 1], [3.5, 2], [2.5, 1], [1.5, 7]])
    properties = vendors.data_set(properties, (names[::-1], ["Moisture", "Oil"]), excluded=([0], []))
    savemat(tmp_path / "corn.mat", {"m5": spectra, "properties": properties})
    table = read_table(tmp_path / "corn.mat::m5", "Moisture")
    assert table.y.to_dict() == {"a": 1.5, "b": 2.5, "c": 3.5}
    assert list(table.X.columns[[0, -1]]) == ["1100", "1158"]
    assert_array_equal(read_table(tmp_path / "corn.mat::m5.data").X, values)


@pytest.mark.parametrize("suffix", [".jdx", ".csv"])
def test_a_folder_of_spectra(tmp_path, suffix):
    vendors.write_spectra(folder := tmp_path / "spectra", X.fillna(1), suffix)
    SHEET.rename(lambda name: name + suffix).to_csv(folder / "samples.csv")
    (folder / "notes.txt").write_text("Measured in May\n")
    table = read_table(folder, "group", samples=folder / "samples.csv")
    assert_array_equal(table.X, X.fillna(1))
    assert table.y.to_dict() == GROUPS.to_dict()
    assert list(table.X.columns[:2]) == ["900", "902"]
    assert table.left_out == {"Files passed over": ["notes.txt"]}


@pytest.mark.parametrize(
    "content",
    [
        "Sample b\nPoints\t4\n\nnm\tA\n1\t10\n2\t10\n3\t10\n4\t13\nOperator\tKim\n",
        "4;13,0\n3;10,0\n2;10,0\n1;10,0\n",
        "  1   10\n  2   10\n  3   10\n  4   13\n",
        "##TITLE=b\n##FIRSTX=1\n##LASTX=4\n##NPOINTS=4\n##YFACTOR=0.5\n##XYDATA=(X++(Y..Y))\n1B0%TO\n4B6\n##END=",
        "##TITLE=b\n##DATA TYPE=RAMAN\n##XYPOINTS=(XY..XY)\n1,10;2,10\n3,10;4,13\n##END=",
    ],
)
def test_the_forms_of_one_spectrum(tmp_path, content):
    (tmp_path / "a.txt").write_text("1,5\n2,6\n3,7\n4,9\n")
    (tmp_path / "b.txt").write_text(content)
    assert_array_equal(read_table(tmp_path).X, [[5, 6, 7, 9], [10, 10, 10, 13]])


def test_a_spectrum_keeps_a_first_point_that_has_no_value(tmp_path):
    (tmp_path / "a.csv").write_text("nm,A\n1,NaN\n2,6\n3,7\n")
    assert_array_equal(read_table(tmp_path).X, [[np.nan, 6, 7]])


def test_shifted_axes_are_interpolated_and_others_refused(tmp_path):
    x = np.arange(100.0)
    for name, axis in {"a": x, "b": x, "c": x + 0.5, "d": x[:50]}.items():
        (tmp_path / f"{name}.dx").write_text(vendors.jcamp(axis.tolist(), (3 * axis).tolist()))
    with pytest.raises(
        ValueError, match=r"d\.dx has 50 points from 0 to 49, but a\.dx has 100.*--ignore 'd'"
    ):
        read_table(tmp_path)
    table = read_table(tmp_path, ignore="d")
    assert_allclose(table.X, np.tile(3 * x[1:], (3, 1)), rtol=1e-14)
    assert "c.dx were interpolated" in repr(table)


def test_nmr_spectra_are_put_on_their_chemical_shifts(tmp_path):
    records = {"DATA TYPE": "NMR SPECTRUM", "XUNITS": "HZ", ".OBSERVE FREQUENCY": 500, "$OFFSET": 9}
    (tmp_path / "a.dx").write_text(vendors.jcamp([1500, 1000, 500, 0], [1, 2, 3, 5], **records))
    assert read_table(tmp_path).X.loc["a"].to_dict() == {"9": 1, "8": 2, "7": 3, "6": 5}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (
            vendors.jcamp([1, 2, 3, 4], [1, 2, 3, 5], YUNITS="TRANSMITTANCE"),
            "TRANSMITTANCE against 1/CM, but",
        ),
        (vendors.jcamp([1, 2, 3, 4], [1, 2, 3], YUNITS="ABSORBANCE"), "announces 4 points and holds 3"),
        ("##TITLE=b\n##XYDATA=(X++(Y..Y))\n1As999999999\n##END=", "past the limit"),
    ],
)
def test_a_spectrum_that_does_not_fit_is_refused(tmp_path, second, message):
    (tmp_path / "a.dx").write_text(vendors.jcamp([1, 2, 3, 4], [1, 2, 3, 5], YUNITS="ABSORBANCE"))
    (tmp_path / "b.dx").write_text(second)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("study.Rda", b"\x1f\x8b", r"an R workspace.*write\.csv"),
        ("study.rds", b"\x1f\x8b", "an R object.*readRDS"),
        ("wheat.0", b"\n\n\xfe\xfe\0\0", "a Bruker OPUS file.*JCAMP-DX"),
        ("wheat.spc", b"\0K", "a Galactic SPC file.*JCAMP-DX"),
        ("study.dat", b"\xd0\xcf\x11\xe0", r"Excel 97-2003.*\.xlsx"),
        ("one.jdx", b"##TITLE=one", "JCAMP-DX file, which holds one spectrum.*give the folder"),
        ("study.bin", bytes(range(256)), "not text, but a binary format"),
    ],
)
def test_other_formats_are_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / name)


def test_a_folder_of_opus_files_is_refused_by_name(tmp_path):
    (tmp_path / "wheat.0").write_bytes(b"\n\n\xfe\xfe\0\0")
    with pytest.raises(ValueError, match="Bruker OPUS"):
        read_table(tmp_path)
