"""The default feature test from start to end, against release 0.2.0 and as the classes grow."""

from functools import partial

import pytest

from benchmarks.release import call_with
from benchmarks.timing import QUICK
from benchmarks.whole_calls import feature_test, marked, one_earlier_refit, one_refit, warm_up, whole_call

CALLS = {
    "main": ("127 x 7,068", (127, 7068), 2),
    "large": ("1,000 x 20,000", (1000, 20_000), 5),
    "third": ("127 x 7,068 with a third of the features associated", (127, 7068, 2350), 1 / 1.5),
    "lone": ("100 x 200,000 with one hit", (100, 200_000, 1, 2, 3), None),
}


def both(benchmark, function, arguments):
    """The release's seconds, and this tree's."""
    call = partial(call_with, function, *((30, 60) if QUICK else arguments))
    return call(release=True), benchmark.pedantic(partial(call, release=False))


def names(*all_names):
    return all_names[:1] if QUICK else all_names


@pytest.mark.parametrize("name", names(*CALLS))
def test_whole_call(record, benchmark, one_core, name):
    label, arguments, target = CALLS[name]
    before, now = both(benchmark, whole_call, arguments)
    record.figure(f"Default `feature_test` at {label}: seconds on one core", now)
    record.figure(f"Default `feature_test` at {label}: times as fast as 0.2.0", before / now, at_least=target)


@pytest.mark.parametrize("name", names("main", "large"))
def test_refit_rate(record, benchmark, one_core, name):
    label, arguments, _ = CALLS[name]
    before, now = both(benchmark, one_refit, arguments)
    record.figure(f"Refits a second at {label}: times those of 0.2.0", before / now, at_least=1.6)


@pytest.mark.parametrize("name", names("main", "large"))
def test_rate_of_the_same_refits(record, benchmark, one_core, name):
    label, arguments, _ = CALLS[name]
    before, now = both(benchmark, one_earlier_refit, arguments)
    title = f"Refits a second at {label}, with the model and marginal test of 0.2.0: times those of 0.2.0"
    record.figure(title, before / now, at_least=1.6)


@pytest.mark.parametrize("n_classes", names(10, 50))
def test_classes(record, one_core, n_classes):
    X, y = marked(*((40, 30) if QUICK else (250, 1000)), n_classes, n_classes, 3)
    warm_up()
    label = f"Default `feature_test` of {n_classes} classes at 250 x 1,000: seconds a class"
    record.figure(label, record.time(lambda: feature_test(X, y)) / n_classes)
