import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpuperm.resampling.corrections import adjust, fewest_together

R_NAMES = {"fdr_bh": "BH", "fdr_by": "BY", "holm": "holm", "bonferroni": "bonferroni"}


@pytest.mark.parametrize("correction", R_NAMES)
@pytest.mark.parametrize("shape", [(20, 1), (5, 4)])
def test_matches_r(shared, correction, shape):
    reference = json.loads((shared / "reference/p_adjust.json").read_text())
    adjusted = adjust(np.reshape(reference["p"], shape), correction)
    assert_allclose(adjusted, np.reshape(reference[R_NAMES[correction]], shape), rtol=1e-13)


@pytest.mark.parametrize("correction", [*R_NAMES, "none"])
@pytest.mark.parametrize("smallest", [1e-4, 0.002, 0.011, 0.03, 0.2])
def test_fewest_together_is_the_first_count_that_passes(correction, smallest):
    passing = (
        count
        for count in range(1, 41)
        if adjust(np.where(np.arange(40) < count, smallest, 1), correction).min() <= 0.05
    )
    assert fewest_together(smallest, correction, 40, 0.05) == next(passing, None)
