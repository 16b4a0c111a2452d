"""The ways of giving sets."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuperm import PLS
from gpuperm.spectra import bands, read_limits
from gpuperm.tables.set_files import read_gmt, sets_of_annotation
from tests.sets.support import set_test, spectra


def defined(X, sets=None):
    y = np.random.default_rng(1).normal(size=len(X))
    return set_test(X, y, sets, PLS(1), cv=2, n_permutations=1, validate_search=False)


def members(result):
    return dict(zip(result.sets, map(list, result.members), strict=True))


def noise(names):
    names = list(names)
    return pd.DataFrame(np.random.default_rng(0).normal(size=(30, len(names))), columns=names)


CUT = noise(np.r_[100:110, 130:160][::-1])


@pytest.mark.parametrize("seed", range(20))
def test_bands_cover_the_axis_once_and_never_span_a_gap(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, 40, rng.integers(1, 5))
    regions = np.repeat(np.arange(len(sizes)), sizes)
    count = rng.integers(1, len(regions) + 1)
    found = bands(np.arange(len(regions)) + 50.0 * regions, count)
    assert_array_equal(np.concatenate(found), np.arange(len(regions)))
    assert len(found) == max(count, len(sizes))
    assert all(np.ptp(regions[band]) == 0 for band in found)


def test_a_number_of_bands():
    assert defined(CUT, 4).sets.tolist() == ["159–150", "149–140", "139–130", "109–100"]
    assert len(defined(spectra()[0]).sets) == 20
    assert "2 separate regions" in defined(CUT, 1).notes[0]


def test_limits_go_either_way_and_are_split_at_a_gap():
    result = defined(CUT, [(150, 140.5), (105, 132)])
    assert result.sets.tolist() == ["150–141", "132–130", "109–105"]
    assert result.to_frame()[["low", "high"]].to_numpy().tolist() == [[141, 150], [130, 132], [105, 109]]
    assert "105–132 spans a cut-out region" in result.notes[0]
    assert read_limits("930..1000, 1100-1200,-0.5..2") == [(930, 1000), (1100, 1200), (-0.5, 2)]
    assert read_limits("pathway") is None


def test_numbered_columns_are_bands_if_their_name_or_their_curve_says_so():
    curves = spectra()[0].to_numpy(copy=True)
    curves[2, 3] = np.nan
    assert defined(noise(f"wl{i}" for i in range(1, 61)), 3).sets.tolist() == ["1–20", "21–40", "41–60"]
    assert defined(curves, 3).sets.tolist() == ["0–19", "20–39", "40–59"]
    assert defined(noise(f"gene{i}" for i in range(1, 61)), 3).noun == "cluster"


def test_clusters_are_the_correlated_features():
    rng, truth = np.random.default_rng(0), np.array([0, 1, 2, 0, 1, 0, 2, 0, 1])
    X = (rng.normal(size=(30, 3))[:, truth] + 0.2 * rng.normal(size=(30, 9))) * rng.uniform(1, 1000, 9)
    assert list(members(defined(X, 3)).values()) == [[0, 3, 5, 7], [1, 4, 8], [2, 6]]


def test_names_that_match_nothing_are_reported():
    result = defined(noise(["a", "B", "c", "a"]), {"one": ["a", "b", "z"], "two": {"c"}, "none": ["q", "z"]})
    assert members(result) == {"one": [0, 1, 3], "two": [2]}
    assert result.unmatched.tolist() == ["z", "q"]
    assert "2 names in the sets matched no feature: 'z', 'q'." in result.notes
    assert "1 set held no feature, and could not be tested: 'none'." in result.notes


def test_labels_go_by_position_or_by_index():
    X, wanted = noise("abcd"), {"1": [0, 3], "2": [2]}
    assert members(defined(X, [1, np.nan, 2, 1])) == wanted
    assert members(defined(X, pd.Series({"d": "1", "c": "2", "a": "1"}))) == wanted


def test_constant_features_and_sets_change_nothing_else():
    X, sets = noise("abcd").assign(k=3.0), {"one": "ab", "two": "cd"}
    plain = defined(X, {name: list(letters) for name, letters in sets.items()})
    result = defined(X, {"one": list("abk"), "flat": ["k"], "two": list("cd")})
    assert_allclose(result.q2, [plain.q2[0], np.nan, plain.q2[1]])
    assert "Not tested, since no feature in them varies: 'flat'." in result.notes


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        (0, "at least 1"),
        (2.5, "whole number"),
        (41, "only 40 usable features"),
        ([], "sets must be a number"),
        ([(1, 2, 3)], "sets must be a number"),
        ([(110.5, 120)], "holds no point of the spectrum"),
        (["a", "b"], "2 labels, but X has 40"),
        ({"set": ["TP53"]}, "The sets list 'TP53', and the features are '159'"),
        ("sets.gmt", "read_gmt"),
    ],
)
def test_refusals(sets, message):
    with pytest.raises(ValueError, match=message):
        defined(CUT, sets)


GMT = "Glycolysis\tna\tHK1\tPFKM\nβ-oxidation, long\t\tCPT1A\n"


@pytest.mark.parametrize(
    "content",
    [
        GMT.encode(),
        GMT.replace("\n", "\t\t\r\n\r\n").encode("utf-8-sig"),
        GMT.replace("β-oxidation, long", '"β-oxidation, long"').replace("\n", "\r").encode("utf-16"),
    ],
)
def test_gmt_files_as_people_save_them(content, tmp_path):
    (tmp_path / "sets.gmt.gz").write_bytes(gzip.compress(content))
    assert read_gmt(tmp_path / "sets.gmt.gz") == {
        "Glycolysis": ["HK1", "PFKM"],
        "β-oxidation, long": ["CPT1A"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,na,b\n", "Line 1 .* tabs"), ("a\t\tb\na\t\tc\n", "second set 'a'"), ("#\n", "no set")],
)
def test_bad_gmt_files(text, message, tmp_path):
    (tmp_path / "sets.gmt").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_gmt(tmp_path / "sets.gmt")


def test_an_annotation_may_list_several_sets():
    column = pd.Series(["lipid; polar", None, "polar|sugar, simple"])
    assert sets_of_annotation(column, pd.Index(list("abc"))) == {
        "lipid": ["a"],
        "polar": ["a", "c"],
        "sugar, simple": ["c"],
    }
