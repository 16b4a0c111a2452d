"""Checkpoints with designs: counts of two rules are never mixed."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpuperm import OPLSR
from gpuperm.execution.checkpoint import CheckpointError
from tests.execution.designs import DESIGNS
from tests.execution.support import assert_same, batches_of, ctrl_c_at, data, run, work_done

SAME_RULE = ("features-blocks", "features-pairs", "model-whole-groups")
AS_BEGUN = {
    "fixed": {"model": OPLSR(ridge=0), "statistic": "studentized", "equal_variance": True},
    "model": {"max_components": 10, "boundary": "half"},
}
COMPARED = {"fixed": ("p_marginal", "p_permutation", "z"), "model": ("q2", "null_q2", "null_r2y", "p_q2")}


@pytest.mark.parametrize("name", DESIGNS)
def test_format_1_keeps_its_seed_and_the_counts_that_still_apply(name, path):
    shutil.copy(Path(__file__).parent / "format_1" / f"{name}.npz", path)
    case, design = DESIGNS[name]
    design = design | {"n_permutations": 99}
    expected = run(case, random_state=7, **design, **AS_BEGUN[case])
    for is_first in (True, False):
        result, n_batches = work_done(lambda: run(case, checkpoint=path, random_state=None, **design))
        assert result.seed == 7
        for field in COMPARED[case]:
            assert_allclose(getattr(result, field), getattr(expected, field), rtol=1e-9, err_msg=field)
        assert any("all were made again" in note for note in result.notes) == (name not in SAME_RULE)
        assert (n_batches > 0) == (is_first and name not in SAME_RULE)


@pytest.mark.parametrize("name", DESIGNS)
def test_format_1_of_other_data_is_still_refused(name, path):
    shutil.copy(Path(__file__).parent / "format_1" / f"{name}.npz", path)
    (case, design), before = DESIGNS[name], path.read_bytes()
    for change in ({"X": data()[0] + np.eye(24, 60)}, {"covariates": np.sin(np.arange(24))}):
        with pytest.raises(CheckpointError, match="another run"):
            run(case, checkpoint=path, random_state=None, n_permutations=99, **design | change)
    assert path.read_bytes() == before


@pytest.mark.parametrize("case", ["sequential", "subset", "max_t", "model"])
def test_a_run_with_covariates_resumes_and_refuses_others(case, path):
    covariates = np.random.default_rng(0).normal(size=(24, 2))
    with batches_of(1000), ctrl_c_at(3), pytest.raises(KeyboardInterrupt):
        run(case, checkpoint=path, covariates=covariates)
    for other in (None, covariates[:, :1], covariates[::-1]):
        with pytest.raises(CheckpointError, match="another run"):
            run(case, checkpoint=path, covariates=other)
    assert_same(run(case, checkpoint=path, covariates=covariates), run(case, covariates=covariates))
