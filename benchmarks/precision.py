"""Do float32 with rechecks and plain float64 count alike? On awkward tables, and on the public ones.

python -m benchmarks.precision [--draws N] [--backend cuda]
"""

import argparse
import math
import os
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import gpuperm
from gpuperm.resampling import screening
from tests.public_data import load


def _study(rng, n=40, p=120):
    y = np.arange(n) % 2.0
    X = rng.standard_normal((n, 3)) @ rng.standard_normal((3, p)) + rng.standard_normal((n, p))
    X[:, :5] += y[:, None]
    return X, y


def _changed(change, n=40, p=120, **options):
    def make(rng):
        X, y = _study(rng, n, p)
        return change(X, rng), y, options

    return make


def _spectra(X, rng):
    peaks = np.exp(-(((np.linspace(0, 1, X.shape[1]) - rng.random((12, 1))) / 0.08) ** 2))
    return X[:, :12] @ peaks + 1e-4 * rng.standard_normal(X.shape)


def _confounded(rng):
    X, y = _study(rng, 30)
    return X, y + rng.standard_exponential(30) ** 2, {"covariates": rng.standard_normal((30, 5)) + y[:, None]}


PUBLIC = {
    "nir_temperature": "temperature",
    "gasoline": "octane",
    "corn_m5": "moisture",
    "sacurine": "gender",
    "selwood": "activity",
} | dict.fromkeys(["colon", "leukemia", "srbct", "mtbls79"], "class")
UNSCALED = gpuperm.OPLSR(scale="center")
AWKWARD = {
    "noise": _changed(lambda X, rng: rng.standard_normal(X.shape), 100, 400),
    "tall": _changed(lambda X, rng: X, 90, 30),
    "square, no ridge": _changed(lambda X, rng: X, 40, 39, ridge=0),
    "ill-conditioned": _changed(_spectra),
    "ill-conditioned, no ridge": _changed(_spectra, ridge=0),
    "tied": _changed(lambda X, rng: np.round(X / 2)),
    "sparse counts": _changed(lambda X, rng: rng.poisson(np.exp(X / 2 - 1)) * 1.0),
    "heavy tails": _changed(lambda X, rng: np.exp(2 * X)),
    "offset": _changed(lambda X, rng: X + 1e9),
    "badly scaled": _changed(lambda X, rng: X * 10 ** rng.uniform(-4, 4, X.shape[1]), model=UNSCALED),
    "huge units": _changed(lambda X, rng: X * 1e40, model=UNSCALED),
    "covariates": _confounded,
    "three classes": lambda rng: (_study(rng, 45)[0], np.array(list("abc") * 15), {}),
}


class Outcome(NamedTuple):
    """`closest` is the largest error of a draw that was not rechecked, as a share of its margin."""

    n_draws: int
    n_sketched: int
    n_different: int
    closest: float


def compare(X, y, n_permutations, **options):
    """Run a feature test that makes every batch both ways, and compare them draw by draw."""
    found, screened_draw = [], screening.Screen.draw

    def both(screen, device, features, start, stop):
        values = screened_draw(screen, device, features, start, stop)
        rough, exact = map(device.download, (values, screen.null.draw(device, features, start, stop)))
        thresholds, margins = screen.thresholds[features, :, None], screen.margins[features, :, None]
        different = (np.abs(rough) >= thresholds) != (np.abs(exact) >= thresholds)
        is_near = np.abs(exact) < 2 * thresholds
        closest = np.max(np.abs(rough - exact) / margins, where=is_near, initial=0)
        found.append((exact.size, np.isfinite(margins).sum() * (stop - start), different.sum(), closest))
        return values

    def always(screen, features, draws):
        return screen.null.can_sketch(features)

    with (
        patch.object(screening.Screen, "draw", both),
        patch.object(screening.Screen, "is_worthwhile", always),
    ):
        gpuperm.feature_test(X, y, n_permutations=n_permutations, filter_alpha=1, random_state=0, **options)
    *counts, closest = np.transpose(found)
    return Outcome(*(int(each.sum()) for each in counts), float(closest.max()))


def tables():
    yield from ((name, *make(np.random.default_rng(1))) for name, make in AWKWARD.items())
    if shared := os.environ.get("GPUPERM_SHARED"):
        for name, response in PUBLIC.items():
            X, others = load(Path(shared), name)
            yield name, X, others[response], {}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=float, default=5e6, help="per table and null, over all features")
    parser.add_argument("--backend", default="cpu")
    arguments = parser.parse_args()
    print(f"{'table':<28}{'null':<10}{'draws':>13}{'in float32':>12}{'different':>11}{'error / margin':>16}")
    total = np.zeros(3, int)
    for name, X, y, options in tables():
        for null in ("feature", "response"):
            count = max(199, math.ceil(arguments.draws / X.shape[1]))
            n_draws, n_sketched, n_different, closest = compare(
                X, y, count, null=null, backend=arguments.backend, **options
            )
            share, total = n_sketched / n_draws, total + np.array([n_draws, n_sketched, n_different])
            print(
                f"{name:<28}{null:<10}{n_draws:>13,}{share:>12.0%}{n_different:>11}{closest:>16.3f}",
                flush=True,
            )
    print("{:,} draws, of which {:,} in float32; {} counted differently".format(*total))
    raise SystemExit(int(total[2] > 0))


if __name__ == "__main__":
    main()
