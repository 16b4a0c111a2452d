"""What every loop over permutations needs."""

from typing import NamedTuple

from gpuperm.execution.checkpoint import Checkpoint
from gpuperm.execution.progress import Progress
from gpuperm.execution.workers import Workers


class Run(NamedTuple):
    workers: Workers
    checkpoint: Checkpoint
    progress: Progress
