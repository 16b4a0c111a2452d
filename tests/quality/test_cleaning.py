import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuperm import clean, feature_test, prepare, read_table
from tests.simulated_studies import N_BACKGROUND, Lcms, lcms


@pytest.fixture
def read(tmp_path):
    def read(study, response="group", **options):
        study.write(tmp_path / "peaks.csv", tmp_path / "sheet.csv")
        return read_table(
            tmp_path / "peaks.csv", response, samples=tmp_path / "sheet.csv", missing_value=0, **options
        )

    return read


def median_rsd(values):
    return (values.std() / values.mean()).median()


def test_drift_correction_halves_the_rsd_of_pools_that_pass_for_samples(read):
    study = lcms(n_subjects=72)
    hidden = study.sheet.index[study.sheet["type"] == "QC"][1::3]
    study.sheet.loc[hidden, ["type", "group"]] = "Sample", "case"
    table = read(study, order="order")
    cleaned = clean(table)
    rsd = median_rsd(cleaned.X.loc[hidden])
    assert rsd < median_rsd(table.X.loc[hidden]) / 2
    assert cleaned.features["qc_rsd"].median() > 100 * rsd * 0.9  # what it reports does not flatter


def test_nothing_depends_on_y(read):
    study = lcms()
    first = clean(read(study, order="order"), max_rsd=10, min_blank_ratio=3)
    second = clean(read(study, None, order="order"), max_rsd=0.1, min_blank_ratio=3)
    pd.testing.assert_frame_equal(first.X, second.X)
    assert set(first.features["status"]) == {"usable", "in_blanks", "unstable_in_qcs"}


def test_nothing_changes_unasked_and_the_notes_give_the_options(read):
    table = read(lcms())
    cleaned = clean(table)
    assert cleaned.X is table.X
    for advice in ("--order order", f"{N_BACKGROUND} features had", "--min-blank-ratio 3", "--max-rsd 30"):
        assert advice in repr(cleaned)


def test_a_batch_alone_is_levelled_by_the_geometric_mean_of_its_qcs(read):
    study = lcms()
    table = read(study, batch="batch")
    qcs, batches = table.injections.qcs.iloc[:, -1], study.sheet["batch"]
    means = np.exp(np.log(qcs).groupby(batches).mean())
    expected = table.X.iloc[:, -1] / batches[table.X.index].map(means) * qcs.median()
    assert_allclose(clean(table).X.iloc[:, -1], expected, rtol=1e-6)


@pytest.mark.parametrize("steps", [{}, {"normalize": "sum", "log": True}], ids=str)
def test_a_filtered_feature_keeps_its_row_and_touches_no_other(read, steps):
    table = read(lcms())
    prepared = prepare(clean(table, min_blank_ratio=3).X, **steps)
    without = prepare(table.X.iloc[:, :-N_BACKGROUND], **steps)
    assert_allclose(prepared.X.iloc[:, :-N_BACKGROUND], without.X, rtol=1e-12)
    result = feature_test(prepared.X, table.y, n_permutations=19, random_state=0)
    assert_array_equal(result.status[-N_BACKGROUND:], "in_blanks")
    assert not result.n_missing[-N_BACKGROUND:].any()


def test_controls_can_be_named_and_those_of_other_batches_are_not_used(read):
    study = lcms()
    study.sheet["type"] = study.sheet["type"].map({"Sample": "s", "QC": "m", "Blank": "w"})
    table = read(study, None, qc={"type": "m"}, blank={"type": "w"}, keep={"batch": [1, 2]})
    assert (len(table.X), len(table.injections.qcs), len(table.injections.blanks)) == (48, 14, 2)


def test_times_of_day_serve_as_the_order(read):
    study = lcms()
    by_number = clean(read(study, order="order")).X
    study.sheet["when"] = pd.Timestamp("2026-03-14 08:00") + pd.to_timedelta(20 * study.sheet["order"], "min")
    assert_allclose(clean(read(study, order="when")).X, by_number, rtol=1e-6)


def test_a_failed_qc_is_named(read):
    study = lcms()
    study.areas.loc["P_mix2_8.mzML"] /= 10
    assert "The QCs 'P_mix2_8.mzML' are more than" in repr(clean(read(study, order="order")))


def without(study, unwanted):
    return Lcms(study.areas[~unwanted], study.sheet[~unwanted])


def test_too_few_controls_name_the_cause(read):
    study = lcms()
    names, kinds = study.sheet.index, study.sheet["type"].to_numpy()
    with pytest.raises(ValueError, match=r"too few QCs.*needs 4, but batch 2 has 3"):
        clean(read(without(study, names.str.contains(r"mix2_(?:0|4|8|12)\.")), order="order"))
    bare = read(without(study, kinds != "Sample"), order="order")
    assert "No pooled QCs were found, so drift was not corrected" in repr(clean(bare))
    for limits, message in (
        ({"max_rsd": 30}, "needs at least 3 pooled QCs, and the table has 0"),
        ({"min_blank_ratio": 3}, "needs blanks"),
        ({"max_rsd": -1}, "above 0"),
    ):
        with pytest.raises(ValueError, match=message):
            clean(bare, **limits)
    study.sheet.loc["P_mix1_0.mzML", "order"] = np.nan
    with pytest.raises(ValueError, match="'order' is missing for P_mix1_0"):
        read(study, order="order")
