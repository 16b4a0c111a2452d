"""The genetic algorithm of the Virtual Computational Chemistry Laboratory, on bit masks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

LEAST_GAIN = 1e-4


@dataclass
class Generation:
    masks: np.ndarray
    fitness: np.ndarray

    def __post_init__(self) -> None:
        self.sizes = self.masks.sum(axis=1)

    def best(self) -> int:
        """The fittest member; of equals, the smallest."""
        return int(np.lexsort((self.sizes, -self.fitness))[0])

    def parents(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Members drawn with a probability that grows linearly with their rank."""
        ranks = np.arange(1, len(self.masks) + 1)
        return self.masks[rng.choice(np.argsort(self.fitness, kind="stable"), count, p=ranks / ranks.sum())]

    def offer(self, child: np.ndarray, fitness: float) -> None:
        """The child replaces the worst member if it is fitter, and no member is both fitter and smaller."""
        worst, size = self.fitness.argmin(), np.count_nonzero(child)
        if fitness > self.fitness[worst] and not ((self.fitness > fitness) & (self.sizes < size)).any():
            self.masks[worst], self.fitness[worst], self.sizes[worst] = child, fitness, size


def breed(
    mothers: np.ndarray, fathers: np.ndarray, crossover_rate: float, rng: np.random.Generator
) -> np.ndarray:
    """Two children a pair: the parents with their tails swapped, or else each with one bit flipped."""
    n_pairs, length = mothers.shape
    crosses = rng.random((n_pairs, 1)) < crossover_rate
    swapped = crosses & (np.arange(length) >= rng.integers(1, max(length, 2), (n_pairs, 1)))
    flipped = ~crosses & (np.arange(length) == rng.integers(length, size=(2, n_pairs, 1)))
    return np.concatenate(np.where(swapped, [fathers, mothers], [mothers, fathers]) ^ flipped)


def evolve(
    score: Callable[[np.ndarray], np.ndarray],
    length: int,
    rng: np.random.Generator,
    *,
    size: int,
    crossover_rate: float,
    patience: int,
    max_generations: int,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The best mask, the best fitness at each generation, and whether that stopped rising.

    A generation is about `size` children, which one call of `score` rates.
    """
    # Each founder has its own density, so that the search starts from small sets as well as large.
    founders = rng.random((size, length)) < rng.random((size, 1))
    founders[np.arange(size), rng.integers(length, size=size)] = True
    population = Generation(founders, score(founders))
    history, converged = [population.fitness.max()], False
    # A mask that was refused once would be refused again, and a copy adds nothing.
    seen = {mask.tobytes() for mask in np.packbits([*founders, np.zeros(length, dtype=bool)], axis=1)}
    while len(history) <= max_generations and not converged:
        children = breed(
            population.parents(size // 2, rng), population.parents(size // 2, rng), crossover_rate, rng
        )
        keys = map(np.ndarray.tobytes, np.packbits(children, axis=1))
        new = {key: child for key, child in zip(keys, children, strict=True) if key not in seen}
        seen.update(new)
        if new:
            children = np.array(list(new.values()))
            for child, fitness in zip(children, score(children), strict=True):
                population.offer(child, fitness)
        history.append(population.fitness.max())
        converged = len(history) > patience and history[-1] - history[-1 - patience] < LEAST_GAIN
    return population.masks[population.best()], np.array(history), converged
