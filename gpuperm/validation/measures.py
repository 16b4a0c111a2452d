"""How well held-out predictions classify. Arrays are classes x samples x draws; two classes are one row."""

from gpuperm_kernels.arrays import Array, namespace

GRID = 2.0**30
"""Predictions that differ only by rounding error should tie."""

LARGEST_KEY = 2.0**61


def classification(predictions: Array, is_member: Array) -> list[Array]:
    """The AUROC and the number misclassified. It overwrites `predictions`."""
    xp = namespace(predictions)
    predictions *= GRID
    rounded = xp.rint(predictions, out=predictions)
    n_wrong = _misclassified(rounded, is_member)
    # The class rides in the lowest bit, so one sort of plain numbers ranks the members last among their ties.
    keys = xp.clip(rounded, -LARGEST_KEY, LARGEST_KEY, out=rounded).astype(xp.int64)
    keys *= 2
    keys += is_member
    return [_auroc(xp.ascontiguousarray(keys.transpose(0, 2, 1))), n_wrong.astype(float)]


def _auroc(keys: Array) -> Array:
    """Ties count half; of several classes, each is set against the rest. `keys` has the samples last."""
    xp, n_samples = namespace(keys), keys.shape[-1]
    keys.sort(axis=-1)
    ranks = xp.arange(n_samples, dtype=xp.float64)
    is_member = (keys & 1).astype(float)
    rank_sums, n_members = is_member @ ranks, is_member @ xp.ones(n_samples)
    if bool(xp.any(has_ties := xp.any((keys[..., 1:] ^ keys[..., :-1]) == 1, axis=-1))):
        members_first = ~xp.sort(keys[has_ties] ^ 1, axis=-1) & 1
        rank_sums[has_ties] = (rank_sums[has_ties] + members_first @ ranks) / 2
    return xp.mean(
        (rank_sums - n_members * (n_members - 1) / 2) / (n_members * (n_samples - n_members)), axis=0
    )


def _misclassified(rounded: Array, is_member: Array) -> Array:
    xp = namespace(rounded)
    if len(rounded) == 1:
        return xp.sum((rounded[0] > GRID / 2) != is_member[0], axis=0, dtype=xp.int32)
    # Class by class: an argmax over the first axis takes several times as long.
    highest, is_right = rounded[0], is_member[0]
    for values, members in zip(rounded[1:], is_member[1:], strict=True):
        is_higher = values > highest
        highest, is_right = xp.maximum(highest, values), (is_higher & members) | (~is_higher & is_right)
    return xp.sum(~is_right, axis=0, dtype=xp.int32)
