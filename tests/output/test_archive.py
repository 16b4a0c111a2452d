import io
import json
import re
from dataclasses import fields, replace

import numpy as np
import pytest

import gpuperm
from gpuperm.output import archive, write_run
from tests.figures import examples
from tests.figures.examples import AWKWARD, KINDS_OF_DATA, VERSION_1, feature_result, model_result


def assert_same(loaded, original):
    assert type(loaded) is type(original)
    for field in fields(original):
        got, wanted = getattr(loaded, field.name), getattr(original, field.name)
        np.testing.assert_equal(got, wanted, err_msg=field.name)
        if isinstance(wanted, np.ndarray):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        elif isinstance(wanted, tuple):
            assert isinstance(got, tuple)


def store(folder, content):
    (folder / "result.npz").write_bytes(content)
    return folder


def edited(change):
    """The stored sample after `change(entries, header)`."""
    entries = dict(np.load(io.BytesIO((VERSION_1 / "result.npz").read_bytes())))
    header = json.loads(entries.pop("header").item())
    change(entries, header)
    buffer = io.BytesIO()
    np.savez(buffer, header=json.dumps(header).encode(), **entries)
    return buffer.getvalue()


@pytest.mark.parametrize("data", KINDS_OF_DATA)
def test_every_field_comes_back(data, tmp_path):
    store(tmp_path, archive.pack({"features": feature_result(data), "model": model_result(data)}))
    assert_same(gpuperm.load(tmp_path), feature_result(data))
    assert_same(gpuperm.load(tmp_path, "model"), model_result(data))


@pytest.mark.parametrize("dtype", [object, str])
def test_names_large_seeds_and_numpy_numbers_come_back_exactly(dtype, tmp_path):
    names = np.array([*AWKWARD, " padded ", "NA", "", "007"], dtype=dtype)
    result = replace(model_result(), features=names, seed=2**127 + 1, q2=np.nan, n_refits=np.int64(5))
    assert_same(gpuperm.load(store(tmp_path, archive.pack({"model": result}))), result)


@pytest.mark.parametrize("test", ["features", "model"])
def test_version_1_opens_whole(test, tmp_path):
    result = gpuperm.load(VERSION_1, test)
    with np.load(VERSION_1 / "result.npz") as stored:
        described = json.loads(stored["header"].item())["results"][test]
        arrays = {key.split("/")[1]: stored[key] for key in stored if key.startswith(test)}
    for name, value in {**arrays, **described["objects"], **described["values"]}.items():
        np.testing.assert_array_equal(getattr(result, name), value, err_msg=name)
    assert tuple(result.features[:7]) == AWKWARD
    assert "seed 1" in repr(result)
    result.save(tmp_path)  # draws and reports it too
    assert_same(gpuperm.load(tmp_path), result)


@pytest.mark.parametrize("data", ["three_classes", "spectrum"])
def test_version_1_has_the_new_columns_empty_and_is_reported(data, tmp_path):
    features, model = (gpuperm.load(VERSION_1 / data, test) for test in ("features", "model"))
    assert features.n_associated >= 3
    assert features.to_frame().loc[:, "p_marginal_adjusted":].isna().all(axis=None)
    write_run(tmp_path, features=features, model=model)
    assert "nan" not in re.sub(r"<img.*|(?s:<script.*)", "", (tmp_path / "report.html").read_text("utf-8"))
    assert_same(gpuperm.load(tmp_path), features)
    assert_same(gpuperm.load(tmp_path, "model"), model)


def test_a_comparison_comes_back(tmp_path):
    X, y = examples.data("spectrum")
    result = gpuperm.compare(X, y, ["fdr", "all_features"], n_splits=2, random_state=0, n_jobs=1)
    result.save(tmp_path)
    assert_same(gpuperm.load(tmp_path), result)
    (tmp_path / "result.npz").unlink()
    with pytest.raises(ValueError, match="saved a comparison as tables only"):
        gpuperm.load(tmp_path)


def test_a_newer_format_is_refused_by_name(tmp_path):
    store(tmp_path, edited(lambda _, header: header.update(format_version=99, gpuperm="9.0", results=None)))
    with pytest.raises(
        ValueError, match=r"result.npz has format version 99, written by gpuperm 9.0.*Upgrade"
    ):
        gpuperm.load(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"feature,coef\n",
        lambda content: content[:-200],
        lambda content: content[:300] + bytes(8) + content[308:],
        lambda _: edited(lambda entries, _: entries.pop("features/coef")),
        lambda _: edited(lambda _, header: header.update(results={})),
        lambda _: edited(lambda entries, _: entries.update({"features/coef": np.array([{}], dtype=object)})),
    ],
    ids=["empty", "text", "cut short", "overwritten bytes", "lost field", "no result", "pickle"],
)
def test_a_damaged_archive_is_refused_by_name(damage, tmp_path):
    store(tmp_path, damage((VERSION_1 / "result.npz").read_bytes()))
    with pytest.raises(ValueError, match=r"result\.npz is damaged"):
        gpuperm.load(tmp_path)


def test_what_is_not_there_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"no result\.npz in"):
        gpuperm.load(tmp_path)
    store(tmp_path, archive.pack({"features": feature_result()}))
    with pytest.raises(ValueError, match=r"no 'model' test\. Ask for 'features'"):
        gpuperm.load(tmp_path, "model")
