"""Run the benchmarks, and write their page and plots. Other arguments go to pytest."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.page import write_page

ROOT = Path(__file__).parents[1]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--quick", action="store_true", help="only show that they run")
parser.add_argument("--out", type=Path, default=ROOT / ".benchmarks", help="the folder for the page")
parser.add_argument(
    "--saved", type=Path, nargs="+", help="write the page of these runs' JSON, and run nothing"
)
arguments, others = parser.parse_known_args()
runs = arguments.saved or [ROOT / ".benchmarks" / ("quick.json" if arguments.quick else "run.json")]
if not arguments.saved:
    runs[0].parent.mkdir(exist_ok=True)
    options = [
        "-q",
        "-o",
        "testpaths=benchmarks",
        "--benchmark-quiet",
        f"--benchmark-json={runs[0]}",
        *others,
    ]
    size = {"GPUPERM_BENCH": "quick" if arguments.quick else "full"}
    if status := subprocess.call([sys.executable, "-m", "pytest", *options], cwd=ROOT, env=os.environ | size):
        sys.exit(status)
print(f"The results are in {write_page(runs, arguments.out)}")
