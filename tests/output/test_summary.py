"""What a feature result says of itself."""

from dataclasses import replace

import numpy as np
import pandas as pd

import gpuperm
from tests.figures.examples import data, feature_result


def test_a_strong_feature_shows_its_own_small_p_value():
    result = feature_result()
    powers = {f"e{np.log10(p):.0f}" for p in result.p_marginal_adjusted[result.associated]}
    assert result.p_marginal_adjusted[result.associated].max() < 1e-4
    assert any(power in repr(result) for power in powers)


def test_an_empty_short_list_is_not_taken_for_no_finding():
    result = replace(feature_result(), selected=np.zeros(60, bool))
    assert f"{result.n_associated} of 60 features are associated" in repr(result)
    assert "does not mean that nothing was found" in repr(result)
    assert "does not mean" not in repr(feature_result())


def test_a_shift_of_whole_samples_is_named():
    X, y = data("spectrum")
    assert "whole samples" in repr(
        gpuperm.feature_test(X.add(y, axis=0), y, n_permutations=199, random_state=0)
    )
    assert "whole samples" not in repr(feature_result("spectrum"))


def test_an_interval_that_contradicts_its_p_value_is_explained():
    result = feature_result()
    assert "includes 0" not in repr(result)
    wide = replace(result, difference_low=np.full(60, -9.0), difference_high=np.full(60, 9.0))
    assert f"For {result.n_associated} associated features the interval includes 0" in repr(wide)


def test_effects_of_the_controls_come_with_the_way_to_reverse_them():
    assert "make case the positive class" in repr(replace(feature_result(), classes=("case", "control")))
    assert "reverse" not in repr(replace(feature_result(), classes=("control", "treated")))


def test_numbered_peaks_are_shown_by_mass_and_time():
    result = replace(feature_result(), features=np.array([*map(str, range(59)), "urea"]))
    annotations = pd.DataFrame({"row m/z": 181.07066, "row retention time": np.arange(60) / 7})
    labelled = result.labelled(annotations)
    assert list(labelled.shown_names[[1, -1]]) == ["m/z 181.0707, RT 0.14", "urea"]
    assert "m/z 181.0707, RT 0.14" in repr(labelled)
