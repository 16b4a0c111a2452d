"""A table reads back exactly from each layout, and a damaged copy is read or refused, in little memory."""

import csv
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gpuperm import read_table
from gpuperm.tables import rectangle
from tests.tables import lab, vendors
from tests.tables.test_limits import within

SEEDS = st.integers(0, 2**32 - 1)
GAPS = ["", "NA", "n.d.", "NaN", "-"]


def seeded(n):
    return settings(derandomize=True, deadline=None, database=None, max_examples=n)


def random_study(seed, most_samples=9, most_features=9):
    """Doubles of every size and sign, with gaps, under names that need quoting."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(4, most_samples), rng.integers(3, most_features)
    values = rng.standard_normal(shape) * 10.0 ** rng.integers(-30, 30, shape)
    values[:, 1:][rng.random(shape)[:, 1:] < 0.1] = np.nan
    words = rng.choice(["ala", "1,3-diol", 'the "x" form', "β-lactam", "PC 34:1", "5'-AMP"], shape[1])
    features = pd.Index([f"{word} ({j})" for j, word in enumerate(words)], name="feature")
    X = pd.DataFrame(values, pd.Index([f"S{i}" for i in range(shape[0])], name="sample"), features)
    return X, pd.Series(np.resize(["fed", "fasted"], shape[0]), X.index, name="arm")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@seeded(40)
@given(
    SEEDS,
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", "."), (",", ",")]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.lists(st.sampled_from(GAPS), min_size=1, max_size=2),
    st.booleans(),
)
def test_delimited_text_reads_back_exactly(folder, seed, marks, quoting, line_end, gaps, turned):
    X, y = random_study(seed, 150, 150)
    texts = np.char.replace(X.to_numpy().astype(str), ".", marks[1])
    texts = np.where(X.isna(), np.resize(gaps, X.shape), texts)
    frame = pd.DataFrame(texts, X.index, X.columns)
    frame.insert(0, "arm", y)
    (frame.T if turned else frame).to_csv(
        folder / "a.txt", sep=marks[0], quoting=quoting, lineterminator=line_end
    )
    with pytest.MonkeyPatch.context() as patch:  # several slabs, as in a large file
        patch.setattr(rectangle, "_SLAB_BYTES", 50_000)
        patch.setattr(rectangle, "_SLAB_BYTES_PER_COLUMN", 1)
        table = read_table(folder / "a.txt", "arm")
    pd.testing.assert_frame_equal(table.X, X, check_exact=True)
    assert list(table.y) == list(y)


@pytest.mark.parametrize("writer", vendors.WRITERS)
@seeded(5)
@given(seed=SEEDS)
def test_an_export_reads_back_exactly(folder, writer, seed):
    X, y = random_study(seed)
    y.to_csv(folder / "samples.csv")
    table = read_table(folder / writer(folder, X, y)[0], "arm", samples=folder / "samples.csv")
    pd.testing.assert_frame_equal(table.X, X, check_exact=True)


@pytest.mark.parametrize("suffix", [".jdx", ".csv"])
@seeded(5)
@given(seed=SEEDS)
def test_a_folder_reads_back_exactly(tmp_path_factory, suffix, seed):
    X = random_study(seed)[0].fillna(0)
    vendors.write_spectra(folder := tmp_path_factory.mktemp("study") / "spectra", X, suffix)
    assert_array_equal(read_table(folder).X, X)


def damaged(content, rng):
    """Cut short, or with a few bytes replaced, removed or repeated."""
    changed = bytearray(content)
    if rng.random() < 0.3:
        return changed[: rng.integers(len(content))]
    for _ in range(rng.integers(1, 4)):
        at = int(len(changed) * rng.random() ** 2)  # more often in the headers
        span, mark = changed[at : at + rng.integers(1, 200)], rng.choice(list(b'\t\n\r,;" 9e-\0'))
        changed[at : at + 1] = [bytes([mark]), rng.bytes(1), b"", span * 2][rng.integers(4)]
    return changed


def originals(folder):
    """Each file to damage, with the source and the options that read it."""
    X, sheet = lab.study()
    found = {name.partition("::")[0]: (name, options) for name, options in lab.write_layouts(folder).items()}
    for writer in vendors.WRITERS:
        name, classes = writer(folder, X.iloc[:6, :8], sheet["group"][:6])
        found[name] = (name, {"response": classes})
    random_study(3, 200, 30)[0].to_csv(folder / "tall.csv")
    found["tall.csv"] = ("tall.csv", {})
    for suffix in (".jdx", ".csv"):
        vendors.write_spectra(folder / suffix[1:], X.fillna(1)[:2], suffix)
        found[f"{suffix[1:]}/S1{suffix}"] = (suffix[1:], {})
    return found


def test_a_damaged_copy_is_read_or_refused(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for name, (source, options) in originals(tmp_path).items():
        content = (tmp_path / name).read_bytes()
        read_table(tmp_path / source, **options)
        for _ in range(8):
            (tmp_path / name).write_bytes(damaged(content, rng))
            refused += 1
            with within(20), suppress(ValueError):
                assert not np.isinf(read_table(tmp_path / source, **options).X.to_numpy()).any()
                refused -= 1
        (tmp_path / name).write_bytes(content)
    assert refused > 50
