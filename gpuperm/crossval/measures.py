"""Q² and the other measures of held-out predictions. Arrays are responses x samples x draws."""

from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.draws import sums_of_squares

GRID = 2.0**30
"""Predictions that differ only by rounding error should tie."""

LARGEST_KEY = 2.0**61


def total_squares(responses: Array) -> Array:
    """About each response's mean, which is 0 unless groups differ in size."""
    sums = namespace(responses).sum(responses, axis=1)
    return sums_of_squares(responses) - sums_of_squares(sums) / responses.shape[1]


def regression(squares: Array, residuals: Array, n_responses: int) -> dict[str, Array]:
    """Q² = 1 - PRESS / `squares`, and the RMSECV over the user's `n_responses`."""
    press = sums_of_squares(residuals)
    return {
        "q2": 1 - press / squares,
        "rmsecv": namespace(press).sqrt(press / (residuals.shape[1] * n_responses)),
    }


def classification(predictions: Array, is_member: Array, boundary: str) -> dict[str, Array]:
    """The AUROC and the errors; ``class_errors`` is classes x draws. It overwrites `predictions`.

    Two classes are one response.
    """
    xp = namespace(predictions)
    is_wrong = _is_wrong(_margins(predictions, is_member, boundary), is_member)
    classes = xp.concatenate([~is_member, is_member]) if len(is_member) == 1 else is_member
    errors, sizes = (xp.sum(flags, axis=1, dtype=xp.int32) for flags in (classes & is_wrong, classes))
    # The class rides in the lowest bit, so one sort of plain numbers ranks the members last among their ties.
    keys = xp.clip(_on_grid(predictions), -LARGEST_KEY, LARGEST_KEY, out=predictions).astype(xp.int64)
    keys *= 2
    keys += is_member
    return {
        "auroc": _auroc(xp.ascontiguousarray(keys.transpose(0, 2, 1))),
        "misclassified": xp.sum(errors, axis=0).astype(float),
        "balanced_error": xp.mean(errors / sizes, axis=0),
        "class_errors": errors.astype(float),
    }


def assigned_classes(predictions: Array, is_member: Array, boundary: str) -> Array:
    """Samples x draws: the number of the class that each sample is taken for."""
    margins = _margins(predictions, is_member, boundary)
    return (margins[0] > 0).astype(int) if len(margins) == 1 else margins.argmax(axis=0)


def _margins(predictions: Array, is_member: Array, boundary: str) -> Array:
    return _on_grid(predictions - 0.5 if boundary == "half" else _balanced_margins(predictions, is_member))


def _on_grid(values: Array) -> Array:
    values *= GRID
    return namespace(values).rint(values, out=values)


def _balanced_margins(predictions: Array, is_member: Array) -> Array:
    """How far each prediction is above the midpoint of the members' mean prediction and the others'.

    A weak model predicts near each class's share, so a boundary at 0.5 would give all to the largest class.
    A sample is left out of its own class's mean, so that it cannot move the boundary in its favour.
    """
    xp, members = namespace(predictions), is_member.astype(float)
    n_members = xp.sum(members, axis=1, keepdims=True)
    n_others = predictions.shape[1] - n_members
    member_sums = xp.einsum("cnd,cnd->cd", predictions, members)[:, None]
    other_sums = xp.sum(predictions, axis=1, keepdims=True) - member_sums

    def line(own_sums: Array, n_own: Array, opposite_means: Array) -> tuple[Array, Array]:
        weight = 0.5 / (n_own - 1)
        return 1 + weight, weight * own_sums + opposite_means / 2

    slope, offset = line(other_sums, n_others, member_sums / n_members)
    member_slope, member_offset = line(member_sums, n_members, other_sums / n_others)
    members *= predictions * (member_slope - slope) - (member_offset - offset)
    members += predictions * slope - offset
    return members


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


def _is_wrong(margins: Array, is_member: Array) -> Array:
    """Samples x draws. The class with the highest margin wins, and the first of any that tie."""
    xp = namespace(margins)
    if len(margins) == 1:
        return (margins[0] > 0) != is_member[0]
    # Class by class: an argmax over the first axis takes several times as long.
    highest, is_right = margins[0], is_member[0]
    for values, members in zip(margins[1:], is_member[1:], strict=True):
        is_higher = values > highest
        highest, is_right = xp.maximum(highest, values), (is_higher & members) | (~is_higher & is_right)
    return ~is_right
