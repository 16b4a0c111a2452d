"""Forward selection of sets, which stops by a permutation test."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from gpuperm.crossval.set_fits import Chosen, NullResponses, SetFits
from gpuperm.crossval.set_scores import SetScores, score
from gpuperm.data.permutations import Stream
from gpuperm.execution.run import Run

TIE = 1e-7
TAIL_SHARE, LEAST_TAIL = 0.1, 10

DOUBT = 0.01
"""A step is decided once its count would be this unlikely if its true p-value were alpha."""

GROWTH, MOST_ROUNDS = 4, 3


def on_one_scale(gains: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """Sets x draws. A large set's Q² scatters more than a small one's, and would win every maximum.

    Maxima come from the upper tail of each null, so that begins at 0 and has a mean of 1. The real y is
    treated as one of the draws, which keeps the test exact. The scale is taken from `like`, if given.
    """
    start = max(0, min(int((1 - TAIL_SHARE) * gains.shape[1]), gains.shape[1] - LEAST_TAIL))
    tail = np.partition(gains if like is None else like, start, axis=1)[:, start:]
    return (gains - tail[:, :1]) / np.maximum(np.mean(tail - tail[:, :1], axis=1, keepdims=True), 1e-4)


def n_reaching(statistics: np.ndarray) -> np.ndarray:
    """For each row's real value, in the first column, the draws in which the best row does as well."""
    maxima = np.sort(statistics[:, 1:].max(axis=0))
    return len(maxima) - np.searchsorted(maxima, statistics[:, 0] - TIE)


@dataclass
class Selection:
    """The `chosen` sets in their order, and the `counts` of components and the `q2` of their model.

    `p_step` is each set's p-value when it was added, or else at the step that ended the search.
    """

    chosen: Chosen
    counts: tuple[int, int]
    q2: float
    p_step: np.ndarray
    dropped: Chosen = ()


class Search:
    """One search among the sets of `fits`. Each step draws in `rounds`, until it is decided."""

    def __init__(self, run: Run, name: str, fits: SetFits, alpha: float, rounds: list[int]) -> None:
        self.run, self.name, self.fits, self.alpha, self.rounds = run, name, fits, alpha, rounds
        self.sets = [number for number, places in enumerate(fits.places[: fits.n_sets]) if len(places)]
        self.shuffles = fits.folds.design.strata.shuffles(run.seed, Stream.RESPONSE)

    def alone(self, null: NullResponses, n_draws: int, is_main: bool = False) -> SetScores:
        """Of each of the `sets`."""
        name = f"{self.name}: each set {null.permutations.count}"
        return score(self.run, name, self.fits, [(number,) for number in self.sets], null, n_draws, is_main)

    def select(self, alone: SetScores, p_values: np.ndarray) -> Selection:
        """`p_values` are those of the first step, corrected over all sets."""
        found = Selection((), (0, 0), 0.0, np.full(self.fits.n_sets, np.nan))
        candidates, scores = self.sets, alone
        while len(candidates):
            found.p_step[candidates] = p_values
            if not (p_values <= self.alpha).any():
                break
            best = int(np.where(p_values <= self.alpha, scores.unexplained[:, 0], np.inf).argmin())
            self._adopt(found, (*found.chosen, candidates[best]), scores, best)
            size = self.fits.size(found.chosen)
            candidates = [number for number in self.sets if self.fits.size((*found.chosen, number)) > size]
            if candidates:
                scores, p_values = self._test_additions(found.chosen, found.counts, candidates)
        self._prune(found)
        return found

    def _adopt(self, found: Selection, chosen: Chosen, scores: SetScores, row: int) -> None:
        found.chosen, found.q2 = chosen, 1 - float(scores.unexplained[row, 0])
        found.counts = scores.counts_of(row)

    def _prune(self, found: Selection) -> None:
        """Drop, weakest first, each set that would not be added to the others even as the only candidate."""
        while len(found.chosen) > 1:
            # The last one added has just passed a harder test against these same others.
            tested = found.chosen if found.dropped else found.chosen[:-1]
            rests = [tuple(other for other in found.chosen if other != number) for number in tested]
            name = f"{self.name}: {found.chosen} less one"
            without = score(self.run, name, self.fits, rests, self.null_of_nothing(), 0)
            for row in np.argsort(without.unexplained[:, 0], kind="stable"):
                if self._test_additions(rests[row], without.counts_of(row), [tested[row]])[1][0] > self.alpha:
                    found.dropped += (tested[row],)
                    self._adopt(found, rests[row], without, row)
                    break
            else:
                return

    def null_of_nothing(self) -> NullResponses:
        """No feature is related to y."""
        responses = self.fits.data.responses
        return NullResponses(0 * responses, responses, self.shuffles)

    def _null_of(self, chosen: Chosen, counts: tuple[int, int]) -> NullResponses:
        """The chosen sets are all that matters: y is their held-out predictions plus permuted errors."""
        design, responses = self.fits.folds.design, self.fits.data.responses
        errors = self.fits.residuals(self.run, chosen, counts)
        errors = design.residualize(errors if design.averaging is None else design.averaging @ errors)
        return NullResponses(responses - errors, errors, self.shuffles, sum(counts))

    def _test_additions(
        self, chosen: Chosen, counts: tuple[int, int], candidates: list[int]
    ) -> tuple[SetScores, np.ndarray]:
        """The scores of the chosen sets with each candidate, and how often the best null gain is as large."""
        null = self._null_of(chosen, counts)
        models = [chosen, self.fits.every_set, *((*chosen, new) for new in candidates)]
        name = f"{self.name}: {chosen} and {candidates[0] if len(candidates) == 1 else 'any'}"
        for n_draws in self.rounds:
            unexplained, all_counts = score(self.run, name, self.fits, models, null, n_draws)
            reached = _reaching_gains(np.log(unexplained[0] / unexplained[1:]))
            count = binom(n_draws, self.alpha)
            if min(count.cdf(reached.min()), count.sf(reached.min() - 1)) < DOUBT:
                break
        return SetScores(unexplained[2:], all_counts[2:]), (1 + reached) / (1 + n_draws)


def _reaching_gains(gains: np.ndarray) -> np.ndarray:
    """For each candidate, the draws that speak as strongly against the chosen sets being enough.

    The first row is the gain of all sets together. Where the missing signal is spread over many, it is
    clear although no single gain is, and it then counts for the best candidate.
    """
    together, each = gains[:1], gains[1:]
    scaled = np.vstack([on_one_scale(together), on_one_scale(each, each.max(axis=0, keepdims=True))])
    reached, best = n_reaching(scaled), 1 + each[:, 0].argmax()
    reached[best] = min(reached[best], reached[0])
    return np.where(each[:, 0] > TIE, reached[1:], gains.shape[1] - 1)


def rounds_of_draws(alpha: float, most: int) -> list[int]:
    """99, 399 and 1,599 at the 5% level. The first is enough to pass a step that no draw reaches."""
    first = math.ceil(5 / alpha)
    return sorted({min(first * GROWTH**turn - 1, most) for turn in range(MOST_ROUNDS)})
