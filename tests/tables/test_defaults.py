"""What is not data must be left out unasked, and what is data must stay."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from gpuperm import read_table

N = 20
RNG = np.random.default_rng(0)
COUNTED = [f"M{j}" for j in range(1, 13)]
NAMED = ["ala", "gly", "ser", "pro", "val", "thr", "leu", "asn", "asp", "gln", "lys", "glu"]
VALUES = RNG.lognormal(5, 1, (N, 12)).round(2)
AMOUNT, CODE, WORD = RNG.normal(50, 9, N).round(1), np.resize([1, 2, 3], N), np.resize(["x", "y", "y"], N)


def study(features, before=None, after=None):
    ahead = {"name": [f"s{i}" for i in range(N)], "y": np.resize(["a", "b"], N), **(before or {})}
    return pd.DataFrame({**ahead, **dict(zip(features, VALUES.T, strict=True)), **(after or {})})


METADATA = {
    "ahead of a count": (COUNTED, {"Menopause": CODE, "PISA (mm2)": AMOUNT}, {}),
    "behind a count": (COUNTED, {}, {"Volume": AMOUNT}),
    "ahead of wavelengths": ([str(nm) for nm in range(900, 912)], {"Type": CODE, "Scale": AMOUNT}, {}),
    "ahead of masses and times": ([f"M{mz}T{mz % 7}" for mz in range(90, 102)], {"Osmolality": AMOUNT}, {}),
    "the usual names": (NAMED, {"Age (years)": AMOUNT}, {"injection_order": AMOUNT * 2}),
    "a counter": (NAMED, {"Lfd": RNG.permutation(N) + 101}, {}),
    "bar codes": (NAMED, {"Tube": 1030420000 + RNG.choice(9000, N, replace=False)}, {}),
    "codes": (NAMED, {"Menopause": CODE, "Her2": CODE[::-1] % 2}, {}),
}


@pytest.mark.parametrize("form", ["rows", "columns", "mat", "parquet"])
@pytest.mark.parametrize(("features", "before", "after"), METADATA.values(), ids=METADATA)
def test_metadata_is_left_out_in_every_format(tmp_path, form, features, before, after):
    frame = study(features, before, after).set_index("name")
    path = tmp_path / f"table.{form if form in ('mat', 'parquet') else 'csv'}"
    if form == "mat":
        numbers, y = frame.drop(columns="y"), frame["y"].to_numpy(dtype=str)
        savemat(
            path, {"Matrix": numbers.to_numpy(), "VarLabels": numbers.columns.to_numpy(dtype=str), "y": y}
        )
    else:
        {"rows": frame.to_csv, "columns": frame.T.to_csv, "parquet": frame.to_parquet}[form](path)
    table = read_table(path, "y")
    assert list(table.X.columns) == features
    assert_array_equal(table.X, VALUES)
    assert table.left_out["Numeric columns left out"] == [*before, *after]
    assert "--include metadata" in repr(table)
    assert list(read_table(path, "y", include="metadata").X.columns) == [*before, *features, *after]


def test_numbers_among_the_text_columns_are_metadata(read):
    content = study(NAMED, {"Osmolality": AMOUNT, "site": WORD}).to_csv(index=False)
    assert list(read(content, "y").X.columns) == NAMED
    assert list(read(content, "y", include="osmolality").X.columns) == ["Osmolality", *NAMED]


def test_a_row_counter_beside_the_names_is_no_feature(read):
    content = study(NAMED).rename_axis("Idx").to_csv()
    assert list(read(content, "y").X.columns) == NAMED
    assert read(content, "y", include="Idx").X.columns[0] == "Idx"


@pytest.mark.parametrize(
    ("features", "before", "after"),
    [
        ([f"Unknown {j}" for j in range(1, 13)], {"glucose": AMOUNT}, {}),
        (
            [f"PCB {j}" for j in (28, 52, 101, 105, 118, 138, 153, 156, 170, 180, 194, 209)],
            {"DDT": AMOUNT},
            {},
        ),
        ([f"ATCH{j}" for j in range(1, 13)], {}, {"LOGP": AMOUNT, "MOL_WT": AMOUNT**2}),
        ([f"sugar_{j}" for j in range(2, 14)], {"lipid_0": AMOUNT, "lipid_1": AMOUNT**2}, {}),
        (NAMED, {"nRings": CODE}, {}),
        (NAMED, {"rings": CODE}, {"donors": CODE[::-1]}),
        (NAMED, {"melting": AMOUNT.round()}, {"Iodine index": AMOUNT}),
    ],
)
def test_measurements_that_resemble_metadata_stay(read, features, before, after):
    table = read(study(features, before, after).to_csv(index=False), "y")
    assert list(table.X.columns) == [*before, *features, *after]


def test_selwoods_descriptors_all_stay(shared):
    assert read_table(shared / "data" / "selwood.csv", "activity").X.shape == (31, 53)


def test_many_columns_ahead_of_a_count_are_ambiguous(read):
    content = study(COUNTED, dict(zip(NAMED[:11], VALUES.T + 1, strict=False))).to_csv(index=False)
    with pytest.raises(ValueError, match=r"features or metadata.*--data 'M1\.\.M12'.*--include metadata"):
        read(content, "y")
    assert read(content, "y", data="M1..M12").X.shape == (N, 12)
    assert read(content, "y", include="metadata").X.shape == (N, 23)


def runs(*rows):
    return "id,type,y,u\n" + "".join(
        f"{row},{i * i}\n" for i, row in enumerate(["a,,A", "b,,B", "c,,A", *rows])
    )


@pytest.mark.parametrize(
    ("row", "word", "title"),
    [
        ("d,,Blank", "blanks", "Blanks"),
        ("d,Process blank,A", "blanks", "Blanks"),
        ("d,,pooled QC", "qcs", "Quality controls"),
        ("d,QC,B", "qcs", "Quality controls"),
        ("run_QC03,,mixture", "qcs", "Quality controls"),
    ],
)
def test_controls_are_not_study_samples(read, row, word, title):
    table = read(runs(row), "y")
    assert list(table.y.cat.categories) == ["A", "B"]
    assert table.left_out[f"{title} left out"] == [row.partition(",")[0]]
    assert len(read(runs(row), "y", include=word).X) == 4


@pytest.mark.parametrize("row", ["d,,pool", "d,,standard", "d,,Blanket bog", "QC_1,,A"])
def test_samples_that_resemble_controls_stay(read, row):
    assert len(read(runs(row), "y").X) == 4


def test_a_column_of_sample_types_marks_pools_and_standards(read):
    content = runs("d,pool,A", "e,Standard,B").replace("type", "sampleType")
    assert list(read(content, "y").X.index) == ["a", "b", "c"]


def test_controls_can_be_the_subject(read):
    assert list(read(runs("d,,QC"), "y", keep={"y": ["A", "QC"]}).y) == ["A", "A", "QC"]
    with pytest.raises(ValueError, match="add --include blanks"):
        read("id,y,u\na,Sample,1\nb,Sample,2\nc,Blank,4\n", "y")


@pytest.mark.parametrize(
    ("name", "values", "is_classes"),
    [
        ("Class", [0, 1, 3], True),
        ("group_code", [1, 2], True),
        ("Factor Value[Genotype]", [1, 2, 3], True),
        ("dose", [0, 1, 3], False),
        ("class", [0.5, 1, 3], False),
        ("label", range(N), False),
    ],
)
def test_codes_under_the_name_of_a_class_are_classes(read, name, values, is_classes):
    content = study(NAMED, {name: np.resize(values, N)}).to_csv(index=False)
    assert (read(content, name).y.dtype == "category") == is_classes
    assert_array_equal(read(content, numeric=name).y, np.resize(values, N).astype(float), strict=True)


def test_codes_among_several_responses_are_ambiguous(read):
    content = study(NAMED, {"group": CODE}).to_csv(index=False)
    with pytest.raises(ValueError, match=r"--class 'group'.*--numeric 'group'"):
        read(content, ["group", "ala"])
    assert list(read(content, "ala", numeric="group").y.columns) == ["ala", "group"]


@pytest.mark.parametrize(
    ("labels", "noted"),
    [
        (["wild type", "wild-type"], True),
        (["Ctl", "ctl."], True),
        (["ER+", "ER-"], False),
        (["x1.5", "x15"], False),
    ],
)
def test_labels_that_differ_by_punctuation_are_pointed_out(read, labels, noted):
    content = "id,y,u\n" + "".join(f"s{i},{label},{i}\n" for i, label in enumerate(labels))
    assert ("they differ only in punctuation" in repr(read(content, "y"))) == noted


def numbered(n_rows, n_columns, n_listed):
    values = pd.DataFrame(VALUES[:n_rows, :n_columns], range(1, n_rows + 1), range(1, n_columns + 1))
    sheet = "sample,y\n" + "".join(f"{i},{i % 3}\n" for i in range(1, n_listed + 1))
    return values.rename_axis("ID").to_csv(), sheet


@pytest.mark.parametrize(
    ("n_rows", "n_listed", "turned"), [(20, 8, True), (20, 20, False), (20, 7, True), (6, 6, False)]
)
def test_numbered_samples_lie_on_the_side_that_the_sheet_fits(read, n_rows, n_listed, turned):
    content, sheet = numbered(n_rows, 8, n_listed)
    values = VALUES[:n_rows, :8]
    assert_array_equal(read(content, "y", sheet=sheet).X, (values.T if turned else values)[:n_listed])


def test_numbered_samples_may_be_written_with_a_point(read):
    content, sheet = numbered(20, 8, 8)
    header, rows = content.split("\n", 1)
    pointed = re.sub(r"\d", r"\g<0>.0", header)
    assert_array_equal(read(f"{pointed}\n{rows}", "y", sheet=sheet).X, VALUES[:, :8].T)


def test_numbers_that_fit_both_sides_are_ambiguous(read):
    content, sheet = numbered(8, 8, 8)
    with pytest.raises(ValueError, match=r"--samples-in rows.*--samples-in columns"):
        read(content, "y", sheet=sheet)
    assert_array_equal(read(content, "y", sheet=sheet, samples_in="columns").X, VALUES[:8, :8].T)


def test_a_pattern_that_matches_the_sheet_turns_the_table(read):
    table = read(
        "id,Height a,Area a,Area b\nf,1,2,3\ng,4,5,7\n", "y", data="Area *", sheet="id,y\nb,1\na,2\n"
    )
    assert table.X.to_dict("index") == {"a": {"f": 2, "g": 5}, "b": {"f": 3, "g": 7}}


@pytest.mark.parametrize(
    ("name", "axis"),
    [
        ("Wavenumber", 1e7 / np.arange(900, 912)),
        ("", np.arange(12.0) ** 2),
        ("lambda", np.arange(900.0, 924, 2)),
        ("Units", np.resize(["mg/L", "mM"], 12)),
    ],
)
def test_a_second_row_of_headers_is_not_a_sample(read, name, axis):
    header, *rows = study(COUNTED).drop(columns="y").to_csv(index=False).splitlines()
    table = read("\n".join([header, ",".join([name, *map(str, axis)]), *rows]))
    assert_array_equal(table.X, VALUES)
    assert list(table.annotations.iloc[:, 0]) == list(axis)


def test_features_sorted_by_the_first_sample_do_not_make_it_an_axis(read):
    frame = pd.DataFrame(VALUES[:, np.argsort(VALUES[0])], [f"s{i}" for i in range(N)], NAMED)
    assert len(read(frame.to_csv()).X) == N


def test_an_id_column_names_the_features_before_a_count_does(read):
    table = read("peptides,Protein ID,a,b\n3,P1,1,2\n3,P2,4,7\n", "y", sheet="id,y\na,1\nb,2\n")
    assert list(table.X.columns) == ["P1", "P2"]
    assert list(table.annotations["peptides"]) == [3, 3]


def test_xcms_needs_no_sheet_to_be_turned(read):
    table = read("name,mz,rt,npeaks,KO,WT,a,b\nf,100.1,5,3,1,2,10.5,20\ng,150.2,7,2,2,0,30,40\n")
    assert table.X.to_dict("index") == {"a": {"f": 10.5, "g": 30}, "b": {"f": 20, "g": 40}}


@pytest.mark.parametrize("words", [["<0.5", "<0.7"], ["low", "it's high"], ["1,3-x"], ["inf", "-inf"]])
def test_each_remedy_for_text_among_measurements_works(read, words):
    frame = study(["1,3-a", *NAMED[1:]]).astype(object)
    for i, word in enumerate(words):
        frame.iloc[i + 1, i + 2] = word
    with pytest.raises(ValueError, match="is not a finite number") as refusal:
        read(frame.to_csv(index=False), "y")
    gaps, ignored = re.search(r"or use (.*) or --ignore (.*)\.$", str(refusal.value)).groups()
    assert read(frame.to_csv(index=False), "y", missing_value=shlex.split(gaps)[1::2]).X.shape == (N, 12)
    assert read(frame.to_csv(index=False), "y", ignore=shlex.split(ignored)).X.shape == (N, 12 - len(words))
