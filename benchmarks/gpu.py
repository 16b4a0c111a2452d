"""Check a GPU against the CPU and the textbook, then time it, on simulated data.

PYTHONPATH=.:kernels python -m benchmarks.gpu [--no-check] [--sanitize]
"""

import argparse
import subprocess
import sys
import time

import gpuperm
from benchmarks.simulated import table
from benchmarks.timing import best_time
from gpuperm.execution.backends import describe_backends

PYTEST = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/kernels", "tests/test_cuda.py"]
SANITIZED = "tall or team or shuffle or enumeration or opls"


def cases():
    """Label, and a function of the back end that returns a result."""

    def features(shape, *model, **options):
        X, y = table(*shape)
        return lambda backend: gpuperm.feature_test(X, y, *model, **options, random_state=0, backend=backend)

    def model(shape, *model, **options):
        X, y = table(*shape)
        return lambda backend: gpuperm.model_test(X, y, *model, **options, random_state=0, backend=backend)

    yield "features, 127 x 7068, defaults", features((127, 7068))
    yield "features, 127 x 7068, 250,000 draws", features((127, 7068), n_permutations=250_000)
    yield "features, 183 x 109, 2,000,000 draws", features((183, 109), n_permutations=2_000_000)
    yield "features, 1000 x 20000, 10,000 draws", features((1000, 20000), n_permutations=10_000)
    yield "features, 127 x 7068, published", features((127, 7068), **gpuperm.PUBLISHED)
    yield "features, 127 x 7068, max-T", features((127, 7068), null="response", correction="max_t")
    yield "model, 127 x 7068, defaults", model((127, 7068))
    yield (
        "model, 127 x 7068, OPLS(1), 200,000 draws",
        model((127, 7068), gpuperm.OPLS(1), n_permutations=200_000),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-check", action="store_true", help="only time")
    parser.add_argument("--sanitize", action="store_true", help="also run tests under compute-sanitizer")
    arguments = parser.parse_args()
    started = time.perf_counter()
    backends = describe_backends()
    print(*(f"{name}: {state}" for name, state in backends.items()), sep="\n")
    if backends["cuda"].startswith("not usable"):
        sys.exit(1)
    print(f"Starting CUDA took {time.perf_counter() - started:.1f} s", flush=True)
    if not arguments.no_check:
        subprocess.run([*PYTEST, "tests/selection"], check=True)
    if arguments.sanitize:
        subprocess.run(["compute-sanitizer", "--error-exitcode=1", *PYTEST, "-k", SANITIZED], check=True)
    print(f"{'whole call':<46}{'refits':>13}{'CPU s':>8}{'GPU s':>8}{'ratio':>7}{'GPU refits/s':>15}")
    for label, run in cases():
        n_refits = run("cuda").n_refits
        cpu, gpu = (best_time(lambda run=run, name=name: run(name), 0) for name in ("cpu", "cuda"))
        print(
            f"{label:<46}{n_refits:>13,}{cpu:>8.2f}{gpu:>8.2f}{cpu / gpu:>7.1f}{n_refits / gpu:>15,.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
