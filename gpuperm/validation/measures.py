"""How well held-out predictions classify. Arrays are classes x samples x draws; two classes are one row."""

from gpuperm_kernels.arrays import Array, namespace

GRID = 2.0**30
"""Predictions that differ only by rounding error should tie."""


def auroc(predictions: Array, is_member: Array) -> Array:
    """The area under the ROC curve, ties counting half; for several classes, each against the rest."""
    xp = namespace(predictions)
    n_samples = predictions.shape[1]
    # The class rides in the lowest bit, so one sort of plain numbers ranks the members last among their ties.
    keys = xp.ascontiguousarray(
        (xp.rint(predictions * GRID).astype(xp.int64) * 2 + is_member).transpose(0, 2, 1)
    )
    keys.sort(axis=-1)
    ranks = xp.arange(n_samples, dtype=xp.float64)
    rank_sums = (keys & 1) @ ranks
    if bool(xp.any((keys[..., 1:] ^ keys[..., :-1]) == 1)):
        rank_sums = (rank_sums + (~xp.sort(keys ^ 1, axis=-1) & 1) @ ranks) / 2
    n_members = xp.sum(is_member, axis=1)
    return xp.mean(
        (rank_sums - n_members * (n_members - 1) / 2) / (n_members * (n_samples - n_members)), axis=0
    )


def misclassified(predictions: Array, is_member: Array) -> Array:
    xp = namespace(predictions)
    rounded = xp.rint(predictions * GRID)
    if len(predictions) == 1:
        return xp.sum((rounded[0] > GRID / 2) != is_member[0], axis=0)
    return xp.sum(xp.argmax(rounded, axis=0) != xp.argmax(is_member, axis=0), axis=0)
