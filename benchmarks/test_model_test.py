"""A permutation of the model test, with one repeat of seven folds, on one core."""

import pytest

from benchmarks import peers
from benchmarks.cases import MODEL_TESTS
from benchmarks.rates import per_unit
from gpuperm import OPLSDA, OPLSR, model_test


def peer(case, data):
    if isinstance(case.model, OPLSR):
        return "textbook", 7 * peers.textbook_refit(data, round(len(data.X) * 6 / 7))
    if isinstance(case.model, OPLSDA):
        return "textbook", 7 * peers.textbook_opls_fold(data, case.response)
    if case.model is None:  # like gpuperm, it lets each of 21 inner training sets serve two outer folds
        return "ikpls, JAX", 7 * peers.jax_fit(data, "y", 10, 1 / 7) + 21 * peers.jax_fit(
            data, "y", 10, 2 / 7
        )
    return "ikpls, JAX", 7 * peers.jax_fit(data, case.response, 2, 1 / 7)


def flops(case, data):
    """Into each training set's eigenbasis, and from there to the held-out samples."""
    (n, p), q = data.X.shape, {"y": 1, "three_classes": 2, "three_responses": 3}[case.response]
    sets, n_components = ({1 / 7: 7, 2 / 7: 21}, 10) if case.model is None else ({1 / 7: 7}, q)

    def on_rows(n_rows):
        return sum(
            count * 2 * min(p, n * (1 - held)) * n_rows * (q * (1 - held) + n_components * held)
            for held, count in sets.items()
        )

    # Tall X: each seventh of the rows can first be rotated into p of them.
    return min(on_rows(n), on_rows(7 * p) + 4 * n * p * q)


@pytest.mark.parametrize("case", MODEL_TESTS, ids=lambda case: case.label)
def test_permutation(record, one_core, tiny, data, case):
    def run(count, data=data):
        return case.test(model_test, data, n_permutations=count, n_repeats=1, n_jobs=1, backend="cpu")

    run(99, tiny)
    setup, time, _ = per_unit(run, "n_permutations", record.once)
    record.row(
        "model", case.label, data, time, peer(case, data), flops(case, data), setup=setup, permutes=True
    )
