"""One seed gives one result: in any batches, on any back end, and after an interruption."""

from functools import cache

import numpy as np
import pytest

from gpuperm import OPLSDA
from gpuperm_kernels.refits import training_set
from tests.execution.support import assert_same, batches_of, ctrl_c_at, loopback_cluster, work_done
from tests.sets.support import set_test, spectra
from tests.test_cuda import BATCH, SUBJECT, data, gpu  # noqa: F401


def run(**options):
    return set_test(*spectra(), **{"sets": 4, "cv": 3, "max_components": 4} | options)


plain = cache(run)


def test_batches_and_threads():
    with batches_of(1 << 13):
        assert_same(run(n_jobs=2), plain())


def test_the_order_of_the_rows():
    X, y = spectra()
    assert_same(set_test(X[::-1], y[::-1], 4, cv=3, max_components=4), plain())


@pytest.mark.parametrize("batch", [2, 7, 30])
def test_resuming(batch, tmp_path):
    with ctrl_c_at(batch), pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path / "run")
    resumed, n_batches = work_done(lambda: run(checkpoint=tmp_path / "run", random_state=None))
    assert_same(resumed, plain())
    assert 0 < n_batches < work_done(run)[1]
    assert work_done(lambda: run(checkpoint=tmp_path / "run"))[1] == 0


def test_a_checkpoint_takes_more_permutations_but_no_other_sets(tmp_path):
    run(checkpoint=tmp_path / "run", n_permutations=49)
    assert_same(run(checkpoint=tmp_path / "run"), plain())
    with pytest.raises(ValueError, match="from another run"):
        run(checkpoint=tmp_path / "run", sets=np.arange(60) % 4)


def test_dask():
    pytest.importorskip("distributed")
    with loopback_cluster(1) as client:
        assert_same(run(backend=client, validate_search=False), run(validate_search=False))


@pytest.mark.parametrize(
    ("kind", "model", "options"),
    [
        ("numbers", None, {"blocks": BATCH}),
        ("two", None, {"groups": SUBJECT}),
        ("three", OPLSDA(1), {}),
        ("several", None, {}),
    ],
    ids=str,
)
@pytest.mark.usefixtures("gpu")
def test_gpu(kind, model, options):
    sets = {"narrow": range(3), "middling": range(3, 20), "wide": range(10, 120)}
    cpu, cuda = (
        set_test(*data(kind), sets, model, cv=3, validate_search=False, backend=name, **options)
        for name in ("cpu", "cuda")
    )
    assert cuda.settings["backend"] == "cuda"
    assert_same(cuda, cpu)


@pytest.mark.usefixtures("gpu")
def test_large_sets_are_factored_and_searched_on_the_gpu(monkeypatch):
    (X, y), sets, factored_on = data(), {"markers": range(50), "rest": range(50, 120)}, set()
    cpu = set_test(X, y + X[:, 60], sets, cv=3, max_components=3)
    eigenpairs = training_set.leading_eigenpairs

    def watched(gram, rank, device):
        factored_on.add(device.name)
        return eigenpairs(gram, rank, device)

    monkeypatch.setattr(training_set, "leading_eigenpairs", watched)
    monkeypatch.setattr("gpuperm.crossval.set_fits.LARGE_FACTORING", 0)
    assert_same(set_test(X, y + X[:, 60], sets, cv=3, max_components=3, backend="cuda"), cpu)
    assert cpu.n_selected
    assert "cuda" in factored_on
