"""Repeated random splits into training and test samples."""

from numbers import Integral

import numpy as np
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from gpuperm.options import check_count, check_share

FEWEST_IN_TRAINING = 4


def held_out_samples(
    units: np.ndarray, classes: np.ndarray | None, n_splits: int, test_size: float, seed: int
) -> np.ndarray:
    """Splits x samples. `units` numbers the samples that stay together; `test_size` counts or shares those.

    Classes keep their proportions, unless a unit holds several.
    """
    n_units = int(units.max()) + 1
    if not isinstance(test_size, Integral):
        check_share("test_size", test_size)
    n_held = test_size if isinstance(test_size, Integral) else max(1, round(test_size * n_units))
    check_count("test_size", n_held)
    if n_units - n_held < FEWEST_IN_TRAINING:
        raise ValueError(
            f"Holding out {n_held} of {n_units} {'samples' if n_units == len(units) else 'groups'} leaves "
            f"fewer than {FEWEST_IN_TRAINING} to train on; lower test_size, or give more."
        )
    strata = np.zeros(n_units, dtype=int)
    if classes is not None:
        strata[units] = classes
    sizes = np.bincount(strata)
    stratified = (
        classes is not None
        and np.array_equal(strata[units], classes)
        and sizes.min() > 1
        and len(sizes) <= min(n_held, n_units - n_held)
    )
    splitter = (StratifiedShuffleSplit if stratified else ShuffleSplit)(
        n_splits, test_size=int(n_held), random_state=np.random.RandomState(np.random.MT19937(seed))
    )
    return np.array([np.isin(units, held) for _, held in splitter.split(strata, strata)])
