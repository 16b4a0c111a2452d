"""The check that a device must pass before it is used."""

import pytest

from gpuperm.execution.first_use import disagreement


def test_a_sound_device_passes(device):
    assert disagreement(device) is None


@pytest.mark.parametrize(
    ("kernel", "spoil", "named"),
    [
        ("shuffle", lambda orders: orders[:, ::-1].copy(), "permutations"),
        ("refit_columns", lambda values: values * (1 + 1e-6), "column refits"),
        ("refit_responses", lambda both: (both[0], both[1] * (1 + 1e-6)), "response refits"),
        ("count", lambda both: (both[0], both[1][:, 1:]), "counts"),
        ("doubtful", lambda places: places[1:], "counts"),
        ("studentize", lambda values: -values, "t statistics"),
        ("count_maxima", lambda counts: counts + 1, "counts"),
    ],
)
def test_a_wrong_kernel_is_named(device, monkeypatch, kernel, spoil, named):
    sound = getattr(device, kernel)
    monkeypatch.setattr(device, kernel, lambda *arguments: spoil(sound(*arguments)))
    assert named in disagreement(device)
