"""Random rearrangements that depend only on a key and a counter. `cuda/shuffle.cu` gives the same ones."""

import numpy as np

from gpuperm_kernels.cpu.jit import entry_point, step

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@step
def scramble(state: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@entry_point
def shuffle(
    rows: np.ndarray,
    which: np.ndarray,
    counters: np.ndarray,
    key: np.uint64,
    stratum_starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[k] = rows[which[k]], shuffled within strata (Fisher-Yates, inside out) by draw counters[k].

    Strata are contiguous, and stratum_starts[i] is where that of position i begins.
    """
    length = len(stratum_starts)
    half = (length + 1) // 2
    words, picks = np.empty(2 * half, np.uint32), np.empty(length, np.uint32)
    for k in range(len(out)):
        # Separate loops, so that all but the last are vectorised.
        state = scramble(key + np.uint64(counters[k]) * _GOLDEN)
        for i in range(half):
            word = scramble(state + np.uint64(i + 1) * _GOLDEN)
            words[i], words[np.uint64(half + i)] = word, word >> _HALF
        for i in range(length):
            picks[i] = stratum_starts[i] + np.uint32(
                (np.uint64(words[i]) * np.uint32(i + 1 - stratum_starts[i])) >> _HALF
            )
        source, target = rows[which[k]], out[k]
        for i in range(length):
            pick = picks[i]
            target[i] = target[pick]
            target[pick] = source[i]
