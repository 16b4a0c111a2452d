"""Descriptor selection by a genetic algorithm that is guided by cross-validated Q²."""

import warnings
from typing import Any

import numpy as np
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, gen_batches

from gpuperm.crossval.candidates import fewest_best
from gpuperm.data.missing import fill_values
from gpuperm.estimators.preprocessing import Scaled
from gpuperm.execution.backends import choose_backend
from gpuperm.options import ModelOptions, check_count
from gpuperm.selection.base import Selector, check_number
from gpuperm.selection.evolution import evolve
from gpuperm.selection.training import TuningData, stack
from gpuperm_kernels.arrays import namespace
from gpuperm_kernels.stacked.masked import masked_press

HOST_VALUES, DEVICE_VALUES = 1 << 17, 1 << 25
"""The size of a batch's largest array: one that stays in the cache, or one that fills a GPU."""

USUAL_GENERATIONS = 100
_LEAST_COUNTS = {
    "max_components": 1,
    "population_size": 2,
    "patience": 1,
    "max_generations": 1,
    "near_constant": 0,
}


class Fitness:
    """The cross-validated Q² of PLS on subsets of the features, at each one's best number of components."""

    def __init__(
        self, samples: TuningData, cv: Any, seed: Any, max_components: int, backend: Any, n_masks: int
    ) -> None:
        """`n_masks` is about how many will be rated, which decides whether a GPU repays its start."""
        splits = samples.splits(cv, seed)
        folds = stack(samples.fold(*split).compact() for split in splits)
        self.n_components = samples.most_components(max_components)
        self.total = samples.held_squares(splits)
        self.backend = choose_backend(backend, 4.0 * n_masks * self.n_components * folds.X.size)
        self.folds = [self.backend.upload(array) for array in folds]
        per_fit = max(
            samples.X.shape[1] * samples.Y.shape[1],
            (folds.X.shape[1] + folds.X_held.shape[1]) * self.n_components,
        )
        budget = HOST_VALUES if isinstance(self.folds[0], np.ndarray) else DEVICE_VALUES
        self.fits_at_once = max(1, budget // per_fit)

    def press(self, masks: np.ndarray) -> np.ndarray:
        """Masks x numbers of components."""
        batches = np.array_split(masks, -(-len(masks) // self.fits_at_once))
        return np.concatenate([self._batch_press(batch) for batch in batches])

    def _batch_press(self, masks: np.ndarray) -> np.ndarray:
        X, Y, X_held, Y_held = self.folds
        used = np.flatnonzero(masks.any(axis=0))
        if 2 * len(used) < masks.shape[1]:  # as the population converges
            masks, columns = masks[:, used], self.backend.upload(used)
            X, X_held = (namespace(X).take(part, columns, axis=2) for part in (X, X_held))
        weights, step = self.backend.upload(masks.astype(np.float64)), self.fits_at_once // len(masks)
        # Many masks on a few folds, and not the reverse: that gives the largest GEMMs.
        press = sum(
            masked_press(X[part], Y[part], X_held[part], Y_held[part], weights, self.n_components)
            for part in gen_batches(len(X), step)
        )
        return self.backend.download(press)

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        # Rounded, so that equal models tie on every back end.
        return np.round(1 - self.press(masks).min(axis=1) / self.total, 9)


class GeneticSelector(Selector):
    """Searches for the subset of features whose PLS model has the highest cross-validated Q².

    Parameters
    ----------
    population_size
        How many subsets live at once, and how many children are rated together in a generation.
    crossover_rate
        The probability that two parents are crossed at one point; otherwise each has one bit flipped.
    patience, max_generations
        The search ends when the best Q² has gained less than 1e-4 in `patience` generations.
    near_constant
        A feature that differs from its commonest value in no more than this many samples is dropped first.
    cv, outer_cv
        Numbers of random folds, or scikit-learn splitters: for the fitness, and for `q2_`, which repeats
        the whole search in each of its folds. ``outer_cv=None`` saves that time and leaves `q2_` NaN.
    backend
        ``"auto"``, ``"cpu"`` or ``"cuda"``.

    Attributes
    ----------
    support_, n_components_
        The best subset, and its best number of components.
    q2_
        The predictivity of the whole procedure, on samples that the search never saw.
    fitness_, history_
        The subset's own Q², and the best after each generation. The search maximised it, so it is far too
        high: it is positive even for pure noise.
    """

    def __init__(
        self,
        max_components: int = 10,
        *,
        population_size: int = 100,
        crossover_rate: float = 0.5,
        patience: int = 30,
        max_generations: int = 2000,
        near_constant: int = 3,
        cv: Any = 7,
        outer_cv: Any = 5,
        scale: str = ModelOptions.scale,
        scale_y: bool = True,
        missing: str = ModelOptions.missing,
        backend: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.max_components, self.population_size = max_components, population_size
        self.crossover_rate, self.patience, self.max_generations = crossover_rate, patience, max_generations
        self.near_constant, self.cv, self.outer_cv = near_constant, cv, outer_cv
        self.scale, self.scale_y, self.missing = scale, scale_y, missing
        self.backend, self.random_state = backend, random_state

    def _select(self, X: Scaled, samples: TuningData) -> np.ndarray:
        for name, least in _LEAST_COUNTS.items():
            check_count(name, getattr(self, name), least)
        check_number("crossover_rate", self.crossover_rate, up_to=1)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        support, self.n_components_, self.history_ = self._search(samples, seed)
        self.fitness_ = float(self.history_[-1])
        self.q2_ = float("nan") if self.outer_cv is None else self._outer_q2(samples, seed)
        return support[None]

    def _search(self, samples: TuningData, seed: int) -> tuple[np.ndarray, int, np.ndarray]:
        filled = np.where(np.isnan(samples.X), fill_values(samples.X, samples.missing), samples.X)
        support = len(filled) - stats.mode(filled, axis=0).count > self.near_constant
        if not support.any():
            raise ValueError(
                f"No feature differs from a constant in more than {self.near_constant} of {len(filled)} "
                "samples; give more samples, or lower near_constant."
            )
        n_masks = self.population_size * min(self.max_generations, USUAL_GENERATIONS)
        fitness = Fitness(
            samples.features(support), self.cv, seed, self.max_components, self.backend, n_masks
        )
        best, history, converged = evolve(
            fitness,
            int(support.sum()),
            np.random.default_rng(seed),
            size=self.population_size,
            crossover_rate=self.crossover_rate,
            patience=self.patience,
            max_generations=self.max_generations,
        )
        if not converged:
            message = f"Q² was still rising after {self.max_generations} generations; raise max_generations."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        support[np.flatnonzero(support)] = best
        return support, int(fewest_best(fitness.press(best[None])[0])) + 1, history

    def _outer_q2(self, samples: TuningData, seed: int) -> float:
        press, splits = 0.0, samples.splits(self.outer_cv, seed)
        for train, held in splits:
            support, count, _ = self._search(samples.rows(train), seed)
            X, Y, X_held, Y_held = stack([samples.features(support).fold(train, held)])
            press += masked_press(X, Y, X_held, Y_held, np.ones((1, X.shape[-1])), count)[0, -1]
        return float(1 - press / samples.held_squares(splits))
