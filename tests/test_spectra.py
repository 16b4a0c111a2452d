import numpy as np
import pandas as pd
import pytest

from gpuperm.spectra import axis_label, axis_of, intervals

NMR_WITHOUT_WATER = np.round(np.r_[np.arange(9.5, 5, -0.04), np.arange(4.5, -0.2, -0.04)], 2)


@pytest.mark.parametrize(
    ("spelling", "axis"),
    [
        ("{:g}", np.arange(1100, 1200, 2)),
        ("{:g}", np.arange(580, 640)),
        ("{:g} nm", np.arange(900, 1000, 2)),
        ("X{:g}", np.arange(900, 1000, 2)),
        ("{:g}", np.round(np.arange(4000, 3000, -3.857))),
        ("{:.1f}cm-1", np.round(1e7 / np.arange(1100, 2500, 2), 1)),
        ("{:.2f}", NMR_WITHOUT_WATER),
    ],
)
def test_spectral_headers_give_their_axis(spelling, axis):
    np.testing.assert_array_equal(axis_of([spelling.format(position) for position in axis]), axis)


@pytest.mark.parametrize(
    "names",
    [
        [f"x{j}" for j in range(200, 300)],
        [f"X{j}" for j in range(1, 100)],
        [f"gene{j}" for j in range(200, 300)],
        list(range(100)),
        list(range(1, 100)),
        [1100, 1102, 1104],
        [*range(1100, 1200, 2), "protein"],
        [*range(1100, 1200, 2), 1198],
        np.sort(np.random.default_rng(0).uniform(70, 600, 300)).round(5),
        [],
    ],
)
def test_other_names_are_not_a_spectrum(names):
    assert axis_of(names) is None


@pytest.mark.parametrize(
    ("table", "first_feature", "is_spectrum"),
    [
        ("corn_m5.csv", 5, True),
        ("gasoline.csv", 2, True),
        ("nir_temperature.csv", 6, True),
        ("mtbls79.csv.gz", 4, False),
        ("srbct.csv.gz", 3, False),
    ],
)
def test_public_tables(shared, table, first_feature, is_spectrum):
    names = pd.read_csv(shared / "data" / table, nrows=0).columns[first_feature:]
    assert (axis_of(names) is not None) == is_spectrum


def test_unit_is_read_and_never_guessed():
    units = [
        axis_label(name).removeprefix("Spectral position")
        for name in ("1100 nm", "3.2ppm", "1100", "lactate")
    ]
    assert units == [" (nm)", " (ppm)", "", ""]


def test_intervals_are_the_runs_of_the_mask():
    axis = np.arange(100, 116, 2)
    assert intervals(axis, [1, 1, 0, 1, 0, 1, 1, 1]) == [(100, 102), (106, 106), (110, 114)]
    assert intervals(axis, np.zeros(8)) == []


def test_an_interval_never_spans_a_region_that_was_cut_out():
    assert intervals(NMR_WITHOUT_WATER, np.ones(len(NMR_WITHOUT_WATER))) == [(9.5, 5.02), (4.5, -0.18)]


def test_a_mask_of_another_length_is_refused():
    with pytest.raises(ValueError, match="one flag per point"):
        intervals([1, 2, 3], [True])
