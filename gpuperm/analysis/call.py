"""What the two tests share: the seed, the checkpoint, the workers and the progress bar."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from gpuperm.execution.checkpoint import Checkpoint, digest
from gpuperm.execution.machine import thread_count
from gpuperm.execution.progress import Progress
from gpuperm.execution.run import Run
from gpuperm.execution.workers import check_backend, open_workers
from gpuperm.inference.design import Design
from gpuperm.inference.permutations import make_seed
from gpuperm.inputs.samples import Samples
from gpuperm_kernels.columns import BLOCK_VALUES

Options = TypeVar("Options")


class Call:
    def __init__(
        self, random_state: Any, backend: Any, n_jobs: int | None, checkpoint: Any, progress: Progress
    ) -> None:
        check_backend(backend)
        self.backend, self.n_threads, self.progress = backend, thread_count(n_jobs), progress
        self.checkpoint = Checkpoint(checkpoint)
        self.seed = make_seed(self.checkpoint.header.get("seed") if random_state is None else random_state)
        self.notes: tuple[str, ...] = ()

    def as_begun(self, options: Options, defaults: dict[str, Any]) -> Options:
        """Options left at these `defaults` go back to those that an older checkpoint began with."""
        earlier = self.checkpoint.header.get("earlier_defaults", {})
        kept = {
            name: earlier[name]
            for name in defaults.keys() & earlier
            if getattr(options, name) == defaults[name]
        }
        if any(defaults[name] != value for name, value in kept.items()):
            settings = ", ".join(f"{name}={value!r}" for name, value in earlier.items())
            self.notes = (
                "The defaults have changed since this checkpoint was begun. The run went on with the "
                f"settings it began with ({settings}); start without the checkpoint to get today's.",
            )
        return replace(options, **kept)  # type: ignore[type-var]

    def claim(
        self, settings: dict[str, Any], count: int | None, samples: Samples, design: Design, *more: np.ndarray
    ) -> None:
        """Tie the checkpoint to these settings and this data."""

        def data() -> str:
            parts = np.array_split(design.rows, 1 + samples.X.size // BLOCK_VALUES)
            # One spelling of NaN, whatever wrote it.
            values = (np.nan_to_num(samples.X[rows].astype(np.float64), nan=np.inf) for rows in parts)
            known = samples.response.values[design.rows], design.units, design.groups, design.firsts, *more
            weights = () if design.averaging is None else (design.averaging.data,)
            return digest(
                chain([np.array([*samples.X.shape, samples.response.unit])], known, weights, values)
            )

        self.checkpoint.claim(self.seed, json.loads(json.dumps(settings)), data, count)

    @contextmanager
    def run(self, flops: float, data: Any) -> Iterator[Run]:
        with (
            open_workers(self.backend, self.n_threads, flops, data) as workers,
            self.checkpoint.keeping_work(),
        ):
            yield Run(workers, self.checkpoint, self.progress)
