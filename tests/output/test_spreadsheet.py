import csv
import io

import numpy as np
import pandas as pd
import pytest

from gpuperm.analysis.results import FEATURE_COLUMNS
from gpuperm.output.spreadsheet import feature_table, to_csv
from tests.figures.examples import feature_result


def cells(text):
    """`text` as the file holds it: as a heading, as a name, and among numbers."""
    table = pd.DataFrame({text: pd.Categorical([text, text]), "mixed": pd.Series([text, -2], dtype=object)})
    header, first, second = csv.reader(io.StringIO(to_csv(table).decode("utf-8-sig"), newline=""))
    assert second[1] == "-2"
    return {header[0], *first}


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\t1", "\r1", "-1e", "-1\n+1"])
def test_formulas_become_text(text):
    assert cells(text) == {f"'{text}"}


@pytest.mark.parametrize(
    "text",
    ["-1.5", "+2", "-1e-3", "-0,5", "1100", "-", "(+)-catechin", "<script>", "$x_1^$", 'a,"b"\r=1', "β"],
)
def test_other_names_are_left_alone(text):
    assert cells(text) == {text}


def test_only_files_that_need_it_get_a_byte_order_mark():
    assert to_csv(pd.DataFrame({"feature": ["β"]})).startswith(b"\xef\xbb\xbffeature")
    assert to_csv(pd.DataFrame({"feature": ["b"]})).startswith(b"feature")


def test_numbers_are_written_in_full():
    result = feature_result()
    table = pd.read_csv(io.BytesIO(to_csv(feature_table(result))), dtype=str).fillna({"higher_in": ""})
    assert list(table) == [
        "feature",
        *FEATURE_COLUMNS,
        *(f"{x}_{name}" for x in ("mean", "detected") for name in result.classes),
        "mostly_imputed",
    ]
    for name in FEATURE_COLUMNS:
        expected = getattr(result, name)
        written = table[name] == "True" if expected.dtype == bool else table[name]
        np.testing.assert_array_equal(written.to_numpy(object).astype(expected.dtype), expected)


def test_annotations_follow_their_features_by_position_and_displace_nothing():
    result = feature_result("three_classes")
    annotations = pd.DataFrame(
        np.arange(180).reshape(60, 3), columns=["m/z", "z", "m/z"], index=range(60, 0, -1)
    )
    table = feature_table(result, annotations)
    assert list(table) == [
        "feature",
        "response",
        *FEATURE_COLUMNS,
        "mostly_imputed",
        "m/z",
        "z_annotation",
        "m/z_annotation",
    ]
    np.testing.assert_array_equal(table.loc[table["feature"] == "=1+1"].iloc[:, -3:], [[3, 4, 5]] * 3)
    np.testing.assert_array_equal(table["z"], result.z.ravel())


def test_annotations_of_another_length_are_refused():
    with pytest.raises(ValueError, match="1 rows for 60 features"):
        feature_result().labelled(pd.DataFrame({"m/z": [1.0]}))
