"""How close the estimates of small p-values come to brute force: `python -m benchmarks.small_p_values`."""

import argparse

import numpy as np

from tests.analysis import tails


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10_000_000)
    parser.add_argument("--beyond", type=int, default=50, help="draws beyond the threshold")
    parser.add_argument("--seeds", type=int, default=100)
    arguments = parser.parse_args()
    print("| Table | Test | Brute force | Within 2x | Mean ratio | SD of log10 | Stated | Readings |")
    print("| --- " * 8 + "|")
    for name, case in tails.cases().items():
        for kind, null in tails.nulls_of(*case).items():
            threshold, p_value = tails.brute_force(null, arguments.draws, arguments.beyond)
            values, errors, readings = tails.estimates(null, threshold, arguments.seeds)
            logs = np.log10(values / p_value)
            print(
                f"| {name} | {kind} | {p_value:.1e} | {np.mean(np.abs(logs) <= np.log10(2)):.0%} "
                f"| {values.mean() / p_value:.2f} | {logs.std():.2f} "
                f"| {errors.mean():.2f} | {readings.mean():,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
