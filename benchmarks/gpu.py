"""Check a GPU against the CPU and the textbook, then time it, on simulated data.

PYTHONPATH=.:kernels python -m benchmarks.gpu [--no-check] [--sanitize]

--rehearse puts the CPU in the GPU's place, at small sizes, to show that the timing runs.
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from unittest.mock import patch

import numpy as np

import gpuperm
from benchmarks.rates import per_unit
from benchmarks.simulated import table
from benchmarks.timing import best_time
from gpuperm.execution import workers
from gpuperm.execution.backends import choose_backend, describe_backends
from gpuperm.execution.machine import thread_count

PYTEST = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/kernels", "tests/test_cuda.py"]
SANITIZED = "tall or team or shuffle or enumeration or opls"
MAIN, LARGE = (127, 7068), (1000, 20000)

features, model = gpuperm.feature_test, gpuperm.model_test
WHOLE_CALLS = [
    ("features, defaults", features, MAIN, {}),
    ("features, 250,000 draws", features, MAIN, {"n_permutations": 250_000}),
    ("features, 2,000,000 draws", features, (183, 109), {"n_permutations": 2_000_000}),
    ("features, 10,000 draws", features, LARGE, {"n_permutations": 10_000}),
    ("features, published", features, MAIN, gpuperm.PUBLISHED),
    ("features, max-T", features, MAIN, {"null": "response", "correction": "max_t"}),
    ("model, defaults", model, MAIN, {}),
    ("model, OPLS(1), 200,000 draws", model, MAIN, {"model": gpuperm.OPLS(1), "n_permutations": 200_000}),
    ("model, defaults", model, (5000, 200), {}),
]


class Timer:
    def __init__(self, rehearse):
        self.gpu, self.rehearse = "cpu" if rehearse else "cuda", rehearse

    def call(self, test, shape, **options):
        if self.rehearse:
            shape, options = (30, 60), options | {"n_permutations": 99}
        return partial(test, *table(*shape), random_state=0, **options)

    def rates(self):
        device, size = choose_backend(self.gpu, 0), 256 if self.rehearse else 8192
        square = device.upload(np.random.default_rng(0).random((size, size)))
        gemm = 2 * size**3 / best_time(lambda: device.download((square @ square)[:1]))
        print(f"float64 GEMM: {gemm / 1e12:.2f} TFLOP/s")
        for shape, target in ((MAIN, "100 million a second on an H100"), (LARGE, "50% of the GEMM rate")):
            run = self.call(features, shape, backend=self.gpu)
            run(n_permutations=99)
            rate = 1 / per_unit(lambda count, run=run: run(n_permutations=count)).time
            share = rate * 2 * shape[0] * (shape[0] - 1) / gemm
            print(f"n = {shape[0]}: {rate:,.0f} refits a second, {share:.0%} of that (target: {target})")

    def whole_calls(self):
        print(f"{'whole call (target ratio: 10)':<46}{'refits':>13}{'CPU s':>8}{'GPU s':>8}{'ratio':>7}")
        for label, test, shape, options in WHOLE_CALLS:
            run = self.call(test, shape, **options)
            n_refits, (cpu, gpu) = run(backend=self.gpu).n_refits, self.both(run)
            label += ", {} x {}".format(*shape)
            print(f"{label:<46}{n_refits:>13,}{cpu:>8.2f}{gpu:>8.2f}{cpu / gpu:>7.1f}", flush=True)

    def both(self, run):
        return [best_time(partial(run, backend=name), 0) for name in ("cpu", self.gpu)]

    def thresholds(self, start_seconds):
        """The work per CPU thread, as "auto" estimates it, from which the GPU is the quicker."""
        found = {}
        for count in (99 * 4**step for step in range(2 if self.rehearse else 7)):
            run = partial(self.call(features, MAIN), n_permutations=count)
            with patch.object(workers, "choose_backend", wraps=choose_backend) as choose:
                cpu, gpu = self.both(run)
            flops = choose.call_args.args[1] / thread_count(None)
            print(f"{flops:.1e} flops a thread: CPU {cpu:.3f} s, GPU {gpu:.3f} s", flush=True)
            for name, delay in (("WARM_GPU_FLOPS", 0), ("COLD_GPU_FLOPS", start_seconds)):
                if gpu + delay < cpu:
                    found.setdefault(name, f"{flops:.0e}")
        print(f"For gpuperm/execution/backends.py: {found}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-check", action="store_true", help="only time")
    parser.add_argument("--sanitize", action="store_true", help="also run tests under compute-sanitizer")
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
            subprocess.run([*PYTEST, "tests/selection"], check=True)
        if arguments.sanitize:
            subprocess.run(["compute-sanitizer", "--error-exitcode=1", *PYTEST, "-k", SANITIZED], check=True)
    else:
        print("A rehearsal on the CPU with one small table: the figures below mean nothing.")
    timer = Timer(arguments.rehearse)
    timer.rates()
    timer.whole_calls()
    timer.thresholds(start_seconds)


if __name__ == "__main__":
    main()
