"""Responses, designs and the choice of samples."""

import pytest

TABLE = """id,kind,dose,code,batch,u,v
a,None,0,10,1,1.5,7
b,drug,5,2,1,2.5,3
c,QC,blank,1,2,bad,4
d,None,15,10,2,0.5,9
e,drug,45,2,2,3.5,1
"""
KEEP = {"kind": ["None", "drug"]}


def test_keep_comes_before_any_cell_is_judged(read):
    table = read(TABLE, "dose", keep=KEEP, blocks="batch", ignore="code")
    assert table.y.to_dict() == {"a": 0, "b": 5, "d": 15, "e": 45}
    assert list(table.X.columns) == ["u", "v"]
    assert list(table.blocks["batch"]) == ["1", "1", "2", "2"]
    assert "left out QC (1)" in repr(table)


def test_text_is_classes_even_if_it_spells_none(read):
    assert list(read(TABLE, "kind", keep=KEEP, data="u..v").y) == ["None", "drug", "None", "drug"]


def test_class_codes_sort_as_numbers(read):
    assert list(read(TABLE, classes="code", keep=KEEP).y.cat.categories) == [2, 10]


def test_plus_and_minus_are_classes(read):
    assert list(read("id,y,u\na,+,1\nb,-,2\nc,NA,3\n", "y").y) == ["+", "-"]


def test_several_responses(read):
    assert list(read(TABLE, ["dose", "v"], keep=KEEP).y.columns) == ["dose", "v"]


def test_classes_that_differ_in_case_are_pointed_out(read):
    assert "Ctl, ctl: they differ only in letter case" in repr(read("id,y,u\na,Ctl,1\nb,ctl,2\nc,x,3\n", "y"))


def test_a_sample_without_measurements_is_named(read):
    table = read("id,y,u,v\na,A,1,2\nb,C,0,0\nc,B,2,1\n", "y", missing_value=0)
    assert table.left_out == {"Samples left out because they have no measurement": ["b"]}
    assert list(table.y.cat.categories) == ["A", "B"]


def test_a_linear_copy_of_y_is_refused(read):
    rows = "".join(f"s{i},{y},{y * 1.8 + 32},{y**2}\n" for i, y in enumerate([3, 1, 4, 9, 5]))
    with pytest.raises(ValueError, match="The feature fahrenheit reproduces celsius"):
        read("id,celsius,fahrenheit,square\n" + rows, "celsius")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"response": "kind", "keep": KEEP, "include": "code"},
            "The feature code reproduces kind exactly.*--ignore 'code'",
        ),
        ({"response": "dose", "include": "blanks,qcs"}, r"row 4, column 3 \(dose\): 'blank' is not a number"),
        ({"response": "dosis"}, "no column 'dosis' in table.csv. Did you mean dose?"),
        ({"response": ["kind", "v"]}, "Classes cannot be one of several"),
        ({"keep": {"kind": "placebo"}}, "no value 'placebo' in 'kind'. There are: None, QC, drug"),
        ({"keep": {"kind": "drug"}, "ignore": "b,e"}, "no value 'drug'"),
        ({"ignore": "a,b,c,d,e"}, "No sample is left"),
        ({"ignore": "weight"}, "no column 'weight'"),
        ({"include": "blank"}, "no name 'blank'.*Did you mean blanks"),
        ({"data": "w*"}, "No column of table.csv matches"),
        ({"groups": "dose", "include": "qcs", "missing_value": ["blank", "bad"]}, "'dose' is missing for c"),
        ({"id": "kind"}, "more than one sample named"),
        ({"samples_in": "sideways"}, "'rows' or 'columns'"),
        ({"encoding": "klingon"}, "encoding 'klingon' is unknown"),
    ],
)
def test_bad_options_name_the_cause(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(TABLE, **options)
