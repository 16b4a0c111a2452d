"""The distinct arrangements of tied values, by number."""

import numpy as np

from gpuperm_kernels.cpu.jit import entry_point


@entry_point
def arrangements(codes: np.ndarray, stratum_starts: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Row k: the permutation that gives arrangement ranks[k] of `codes` within the strata."""
    length = len(codes)
    out = np.empty((len(ranks), length), np.int32)
    rest = ranks.copy()
    stop = length
    while stop > 0:
        start = int(np.int64(stratum_starts[stop - 1]))
        # The stratum's positions in runs of equal codes, and the number of ways to order them.
        members, sizes = np.empty(stop - start, np.int32), np.zeros(stop - start, np.int64)
        n_runs, n_placed, total = 0, 0, 1
        is_placed = np.zeros(length, np.bool_)
        for leader in range(start, stop):
            if not is_placed[leader]:
                for i in range(leader, stop):
                    if codes[i] == codes[leader]:
                        is_placed[i], members[n_placed] = True, i
                        n_placed += 1
                        sizes[n_runs] += 1
                        total = total * n_placed // sizes[n_runs]
                n_runs += 1
        left = np.empty(n_runs, np.int64)
        for k in range(len(ranks)):
            rank = rest[k] % total
            rest[k] //= total
            ways = total
            for run in range(n_runs):
                left[run] = sizes[run]
            for position in range(start, stop):
                run = first_member = 0
                while rank >= ways * left[run] // (stop - position):
                    rank -= ways * left[run] // (stop - position)
                    first_member += sizes[run]
                    run += 1
                ways = ways * left[run] // (stop - position)
                left[run] -= 1
                out[k, position] = members[first_member + left[run]]
        stop = start
    return out
