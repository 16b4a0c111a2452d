"""Check a GPU against the CPU and the textbook, then time it, on simulated data.

PYTHONPATH=.:kernels python -m benchmarks.gpu [--no-check] [--sanitize] [--larger]

--rehearse puts the CPU in the GPU's place, at small sizes, to show that the timing runs.
"""

import argparse
import subprocess
import sys
import time
from functools import partial

import gpuperm
from benchmarks.simulated import table
from benchmarks.timing import best_time, seconds
from gpuperm.execution.backends import describe_backends

PYTEST = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/kernels", "tests/test_cuda.py"]
SANITIZED = {
    "memcheck": "test_single or team or shuffle or enumeration or opls or float32",
    "racecheck": "block_for_each",
}
MAIN, LARGE, LARGER = (127, 7068), (1000, 20000), (2000, 100_000)

features, model = gpuperm.feature_test, gpuperm.model_test
DEFAULT_CALLS = {"features": features, "model": model, "sets": gpuperm.set_test}
OTHER_CALLS = [
    ("features, 250,000 draws", features, MAIN, {"n_permutations": 250_000}),
    ("features, 10,000 draws", features, LARGE, {"n_permutations": 10_000}),
    ("features, published", features, MAIN, gpuperm.PUBLISHED),
    ("features, max-T", features, MAIN, {"null": "response", "correction": "max_t"}),
    ("model, OPLS(1), 200,000 draws", model, MAIN, {"model": gpuperm.OPLS(1), "n_permutations": 200_000}),
]


class Timer:
    def __init__(self, rehearse):
        self.gpu, self.rehearse = "cpu" if rehearse else "cuda", rehearse

    def call(self, test, shape, **options):
        if self.rehearse:
            shape, options = (30, 60), options | {"n_permutations": 99}
        return partial(test, *table(*shape), random_state=0, **options)

    def rate(self, shape, count, target=""):
        """The difference of two whole calls, so it includes the shuffles, marginal test and counting."""
        run = self.call(features, shape, backend=self.gpu, filter_alpha=1)
        counts = (99, 999) if self.rehearse else (count // 10, count)
        run(n_permutations=counts[0])
        few, many = (seconds(partial(run, n_permutations=each)) for each in counts)
        n_refits = (60 if self.rehearse else shape[1]) * (counts[1] - counts[0])
        print(f"n = {shape[0]}: {n_refits / (many - few):,.0f} refits a second {target}", flush=True)

    def whole_call(self, label, test, shape, options):
        run = self.call(test, shape, **options)
        n_refits = run(backend=self.gpu).n_refits
        cpu, gpu = (self.time(partial(run, backend=name)) for name in ("cpu", self.gpu))
        label += ", {} x {}".format(*shape)
        print(f"{label:<46}{n_refits:>13,}{cpu:>8.2f}{gpu:>8.2f}{cpu / gpu:>7.1f}", flush=True)

    def time(self, run):
        """A long call is made only once; a short one may have had to compile."""
        return (
            first
            if (first := seconds(run)) > 20
            else min(first, best_time(run, 0) if first < 1 else seconds(run))
        )


def check(sanitize):
    subprocess.run([*PYTEST, "tests/selection", "tests/sets", "-n", "auto"], check=True)
    subprocess.run([sys.executable, "-m", "benchmarks.precision", "--backend", "cuda"], check=True)
    for tool, tests in SANITIZED.items() if sanitize else ():
        sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
        subprocess.run([*sanitizer, *PYTEST, "-k", tests], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-check", action="store_true", help="only time")
    parser.add_argument("--sanitize", action="store_true", help="also run tests under compute-sanitizer")
    parser.add_argument("--larger", action="store_true", help="also time 2000 x 100,000")
    parser.add_argument("--rehearse", action="store_true", help="without a GPU")
    arguments = parser.parse_args()
    started = time.perf_counter()
    backends = describe_backends()
    start_seconds = time.perf_counter() - started
    print(*(f"{name}: {state}" for name, state in backends.items()), sep="\n")
    if not arguments.rehearse:
        if backends["cuda"].startswith("not usable"):
            sys.exit(1)
        print(f"Starting CUDA took {start_seconds:.1f} s; more the first time, which compiles", flush=True)
        if not arguments.no_check:
            check(arguments.sanitize)
    else:
        print("A rehearsal on the CPU with one small table: the figures below mean nothing.")
    timer = Timer(arguments.rehearse)
    timer.rate(MAIN, 50_000, "(target on an H100: 200 million)")
    timer.rate(LARGE, 1500)
    print(
        f"{'whole call (target from 1000 x 20000: 10)':<46}{'refits':>13}{'CPU s':>8}{'GPU s':>8}{'ratio':>7}"
    )
    for shape in (MAIN, LARGE, LARGER) if arguments.larger else (MAIN, LARGE):
        for name, test in DEFAULT_CALLS.items():
            timer.whole_call(f"{name}, defaults", test, shape, {})
    for call in OTHER_CALLS:
        timer.whole_call(*call)


if __name__ == "__main__":
    main()
