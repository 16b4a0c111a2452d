"""Multilevel splitting: a population of arrangements climbs into the tail of a statistic.

At each level the lower half is replaced by copies of the upper half, which then wander by random swaps
without falling below the level. The product of the shares kept is the probability of getting so high.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuperm_kernels.cpu.jit import entry_point, step
from gpuperm_kernels.cpu.shuffle import scramble

JITTER = 5e-8
"""Heights are raised by a random share up to this, so that tied arrangements can be halved too."""

LOWEST = 1e-12
"""Added to every height, so that ties at 0 are broken as well."""

MOST_TIED_LEVELS = 12
"""After so many levels within one tie, it is taken for the summit."""

CORRELATION, ACCEPTED = 0.2, 6.0
"""Copies wander until they resemble their parents no more than this, and for at least so many swaps."""

MOST_MOVES = 1500.0

REPEATS = math.pi
"""A value is picked once more for each 1 / π of its square: irrational, so that rounding tips no count."""

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_BITS, _MASK = np.uint64(21), np.uint64((1 << 21) - 1)


class Guide(NamedTuple):
    """A statistic that a swap updates at once. With the `values` (n, 3) in some order as v, g and h,

        height = b² / max(constant + g'a² - b h'a + v' form v, least),   b = v'a,   a = `weights`.

    `form` is n x n, or empty.
    """

    weights: np.ndarray
    values: np.ndarray
    form: np.ndarray
    constant: float
    least: float


class Population(NamedTuple):
    """`places[k, s]` is where arrangement k puts value s. `sums` are b, the sum with g and the form, and h'a.

    `images` is form @ v, where there is a form. `samples` keeps some of those replaced at each recent level,
    in a ring, and `masses` the probability that they stand for.
    """

    places: np.ndarray
    sums: np.ndarray
    images: np.ndarray
    heights: np.ndarray
    parents: np.ndarray
    samples: np.ndarray
    masses: np.ndarray
    state: np.ndarray


SHARE, VARIANCE, LEVEL, N_LEVELS, N_TIED, MOVES, N_MIXING = range(7)
"""The entries of a population's `state`. The variance is that of the logarithm of the share."""


@entry_point
def list_swaps(
    values: np.ndarray, by_value: np.ndarray, stratum_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The samples by stratum with equal values side by side; the swaps; and how many of them mix all.

    Each row of the swaps has a place in that order, its stratum's start, its number of partners, and the
    start and length of its tie. Ties are ordered as they first appear, so signs and units do not matter.
    Far values matter most to the statistic, so their rows are repeated.
    """
    size, typical = len(values), 0.0
    books = np.zeros((5, size), np.int64)
    firsts, lengths, stratum_sizes, latest, tie_starts = books[0], books[1], books[2], books[3], books[4]
    for sample in by_value:
        start = stratum_starts[sample]
        is_tied = stratum_sizes[start] > 0 and values[latest[start]] == values[sample]
        firsts[sample] = firsts[latest[start]] if is_tied else sample
        latest[start] = sample
        lengths[firsts[sample]] += 1
        stratum_sizes[start] += 1
        typical += values[sample] ** 2 / size
    for sample in range(1, size):
        tie_starts[sample] = tie_starts[sample - 1] + lengths[sample - 1]
    ranked, n_placed = np.zeros(size, np.int64), np.zeros(size, np.int64)
    swaps, n_rows, steps = np.empty((5 * size, 5), np.uint32), 0, 0.0
    for sample in range(size):
        first, start, square = firsts[sample], stratum_starts[sample], values[sample] ** 2 / typical
        place, partners = tie_starts[first] + n_placed[first], stratum_sizes[start] - lengths[first]
        ranked[place] = sample
        n_placed[first] += 1
        for _ in range((1 + int(min(REPEATS * square, size / 4))) * (partners > 0)):
            row = swaps[n_rows]
            row[0], row[1], row[2], row[3], row[4] = place, start, partners, tie_starts[first], lengths[first]
            steps += (1 + square) * stratum_sizes[start] / partners
            n_rows += 1
    return ranked, swaps[:n_rows], 2 * size * n_rows / max(steps, 1.0)


@step
def _height(slope: float, variance: float, word: np.uint64) -> float:
    return (slope * slope / variance + LOWEST) * (1 + JITTER / (1 << 22) * np.int64(word >> (_BITS + _BITS)))


@entry_point
def settle(guide: Guide, population: Population, key: np.uint64) -> None:
    """Work out the sums and heights of a new population."""
    weights, values = guide.weights, guide.values
    for k in range(len(population.places)):
        slope = squares = cross = 0.0
        for value in range(len(weights)):
            place = population.places[k, value]
            slope += weights[place] * values[value, 0]
            squares += weights[place] ** 2 * values[value, 1]
            cross += weights[place] * values[value, 2]
            if len(guide.form):
                squares += population.images[k, place] * values[value, 0]
        population.sums[k, 0], population.sums[k, 1], population.sums[k, 2] = slope, squares, cross
        variance = max(guide.constant + squares - slope * cross, guide.least)
        population.heights[k] = _height(slope, variance, scramble(key - np.uint64(k + 1) * _STRIDE))


@step
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    for place in range(len(target)):  # Numba's own assignment of slices is several times slower
        target[place] = source[place]


@entry_point
def climb(
    guide: Guide,
    swaps: np.ndarray,
    population: Population,
    key: np.uint64,
    goal: float,
    least_share: float,
) -> bool:
    """Climb a level, and on until half reach `goal` or the share is that low. False at the summit."""
    weights, values, form = guide.weights, guide.values, guide.form
    places, sums, images, heights, parents, samples, masses, state = population
    size = len(places)
    kept, replaced = np.empty(size, np.int64), np.empty(size, np.int64)
    first_level = state[N_LEVELS]
    while True:
        level = np.partition(heights, size // 2 - 1)[size // 2 - 1]
        if state[N_LEVELS] > first_level and (level >= goal or state[SHARE] < least_share):
            return True
        n_kept = n_replaced = n_copies = n_alike = 0
        for one in range(size):
            is_kept = heights[one] > level
            kept[n_kept], replaced[n_replaced] = one, one
            n_kept, n_replaced = n_kept + is_kept, n_replaced + 1 - is_kept
            n_copies += parents[one] > 0
            n_alike += (parents[one] > 0) & ((parents[one] > level) == is_kept)
            parents[one] = 0
        is_tied = level < state[LEVEL] * (1 + 2 * JITTER)
        if not n_kept or state[N_TIED] >= MOST_TIED_LEVELS:
            return False
        correlation = 2 * n_alike / n_copies - 1 if n_copies else CORRELATION
        ring = int(state[N_LEVELS]) % len(masses)
        masses[ring] = state[SHARE] * n_replaced / size
        for one in range(samples.shape[1]):
            _copy(samples[ring, one], places[replaced[one]])
        state[SHARE] *= n_kept / size
        state[VARIANCE] += n_replaced / n_kept / size * (1 + correlation) / (1.1 - correlation)
        state[LEVEL], state[N_TIED] = level, (state[N_TIED] + 1) * is_tied
        state[N_LEVELS] += 1

        counter = scramble(key + np.uint64(state[N_LEVELS]) * _STRIDE)
        # The first levels are wide, and with many samples it takes many swaps to cross them.
        n_moves = int(max(state[MOVES], 1.5 * state[N_MIXING] / (2 + state[N_LEVELS])))
        n_accepted, turn = 0, np.int64(counter & _MASK)
        for copy in range(n_replaced):
            k, parent = np.uint64(replaced[copy]), np.uint64(kept[(turn + copy) % n_kept])
            _copy(places[k], places[parent])
            if len(form):
                _copy(images[k], images[parent])
            slope, squares, cross = sums[parent, 0], sums[parent, 1], sums[parent, 2]
            parents[k] = height = heights[parent]
            for _ in range(n_moves):
                counter += _STRIDE
                word = scramble(counter)
                row = (word & _MASK) * np.uint64(len(swaps)) >> _BITS
                first = swaps[row, 0]
                second = np.uint32(swaps[row, 1] + (((word >> _BITS) & _MASK) * swaps[row, 2] >> _BITS))
                second = np.uint32(second + swaps[row, 4] * np.uint32(second >= swaps[row, 3]))
                here, there = places[k, first], places[k, second]
                shift, change = weights[here] - weights[there], values[second, 0] - values[first, 0]
                new_slope = slope + shift * change
                new_squares = squares + shift * (weights[here] + weights[there]) * (
                    values[second, 1] - values[first, 1]
                )
                new_cross = cross + shift * (values[second, 2] - values[first, 2])
                if len(form):
                    curvature = form[here, here] + form[there, there] - 2 * form[here, there]
                    new_squares += change * (2 * (images[k, here] - images[k, there]) + change * curvature)
                variance = max(guide.constant + new_squares - new_slope * new_cross, guide.least)
                new_height = _height(new_slope, variance, word)
                if new_height > level:
                    slope, squares, cross, height = new_slope, new_squares, new_cross, new_height
                    places[k, first], places[k, second] = there, here
                    for place in range(images.shape[1]):
                        images[k, place] += change * (form[here, place] - form[there, place])
                    n_accepted += 1
            sums[k, 0], sums[k, 1], sums[k, 2], heights[k] = slope, squares, cross, height
        to_forget = state[MOVES] * math.exp(correlation - CORRELATION)
        to_accept = n_moves * min(ACCEPTED * n_replaced / (n_accepted + 1), 2.0)
        state[MOVES] = min(max(to_forget, to_accept), MOST_MOVES)


@entry_point
def as_orders(places: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    """For each arrangement, the sample whose value each place holds."""
    orders = np.empty(places.shape, np.int32)
    for k in range(len(places)):
        for value in range(len(ranked)):
            orders[k, places[k, value]] = ranked[value]
    return orders


class Ascent:
    """A population that begins as the random permutations `start`, and keeps `depth` levels of samples."""

    def __init__(
        self,
        guide: Guide,
        stratum_starts: np.ndarray,
        start: np.ndarray,
        key: int,
        n_sampled: int,
        depth: int,
    ) -> None:
        values = guide.values[:, 0].copy()
        self.ranked, self.swaps, n_mixing = list_swaps(values, values.argsort(kind="stable"), stratum_starts)
        self.guide, self.key = guide._replace(values=guide.values[self.ranked]), np.uint64(key)
        (size, n_samples), places = start.shape, start.astype(np.uint32)
        images = np.empty((size, 0))
        if len(guide.form):
            images = values.take(as_orders(places, self.ranked)) @ guide.form
        self.population = Population(
            places=places,
            sums=np.empty((size, 3)),
            images=images,
            heights=np.empty(size),
            parents=np.zeros(size),
            samples=np.empty((depth, n_sampled, n_samples), np.uint32),
            masses=np.empty(depth),
            state=np.array([1.0, 0, 0, 0, 0, 2 * ACCEPTED, n_mixing]),
        )
        settle(self.guide, self.population, self.key)

    def climb(self, goal: float, least_share: float) -> bool:
        return climb(self.guide, self.swaps, self.population, self.key, goal, least_share)

    @property
    def share(self) -> float:
        """The probability that the present population stands for."""
        return float(self.population.state[SHARE])

    @property
    def untied_share(self) -> float:
        """The share before the halvings within the present tie."""
        return min(self.share * 2 ** float(self.population.state[N_TIED] + 1), 1)

    @property
    def heights(self) -> np.ndarray:
        return self.population.heights

    @property
    def variance(self) -> float:
        return float(self.population.state[VARIANCE])

    @property
    def n_levels(self) -> int:
        return int(self.population.state[N_LEVELS])

    def top(self, count: int) -> np.ndarray:
        """Some of the present population, as orders of the samples."""
        return as_orders(self.population.places[:count], self.ranked)

    def left_at(self, level: int) -> tuple[np.ndarray, float]:
        """The sample of those replaced at a recent level, and the probability that they stand for."""
        ring = level % len(self.population.masses)
        return as_orders(self.population.samples[ring], self.ranked), float(self.population.masses[ring])
