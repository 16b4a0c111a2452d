"""One run of a test: its seed, its checkpoint, its progress bar, and the one loop over batches."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gpuperm.data.permutations import make_seed
from gpuperm.execution.batches import Budget
from gpuperm.execution.checkpoint import Checkpoint, digest
from gpuperm.execution.machine import blas_threads, thread_count
from gpuperm.execution.progress import Progress, show_progress
from gpuperm.execution.workers import Task, check_backend, open_workers
from gpuperm.options import Options, RunOptions

PARALLEL_BLAS_FLOPS = 2e9

Batch = tuple[Any, ...]
SomeOptions = TypeVar("SomeOptions", bound=Options)


class Run:
    def __init__(self, options: RunOptions, progress: Progress) -> None:
        check_backend(options.backend)
        self.backend, self.n_threads, self.progress = options.backend, thread_count(options.n_jobs), progress
        self.checkpoint = Checkpoint(options.checkpoint)
        begun_with = self.checkpoint.header.get("seed")
        self.seed = make_seed(begun_with if options.random_state is None else options.random_state)
        self.notes: tuple[str, ...] = ()

    def as_begun(self, options: SomeOptions) -> SomeOptions:
        """Options left at their defaults go back to those with which an older checkpoint began."""
        earlier = self.checkpoint.header.get("earlier_defaults", {})
        changed = (
            {
                option.name: earlier[option.name]
                for option in fields(options)
                if getattr(options, option.name) == option.default != earlier.get(option.name, option.default)
            }
            if earlier
            else {}
        )
        if changed:
            settings = ", ".join(f"{name}={value!r}" for name, value in earlier.items())
            self.notes = (
                "The defaults have changed since this checkpoint was begun. The run went on with the "
                f"settings it began with ({settings}); start without the checkpoint to get today's.",
            )
        return replace(options, **changed)

    def claim(
        self,
        settings: dict[str, Any],
        count: int | None,
        data: Iterable[np.ndarray],
        earlier: Iterable[np.ndarray] | None,
    ) -> None:
        """Tie the checkpoint, if there is one, to these settings and this data.

        `earlier` is the data as format 1 digested it, for a design that it tested by another rule.
        """
        earlier_data = None if earlier is None else partial(digest, earlier)
        self.checkpoint.claim(
            self.seed, json.loads(json.dumps(settings)), partial(digest, data), count, earlier_data
        )
        if self.checkpoint.header.get("recounted"):
            self.notes += (
                "This design is now tested by a better rule than when the checkpoint was begun. The seed was "
                "kept, but none of the earlier counts still applied, so all were made again.",
            )

    def factoring(self, shape: tuple[int, ...]) -> AbstractContextManager[None]:
        """Set the BLAS threads for factoring a matrix: more than one only slows a small one down."""
        return blas_threads(self.n_threads if max(shape) * min(shape) ** 2 > PARALLEL_BLAS_FLOPS else 1)

    @contextmanager
    def computing(self, flops: float, data: Any) -> Iterator[None]:
        """Open workers for about that many flops. `data` is the large object that their jobs share."""
        with (
            open_workers(self.backend, self.n_threads, flops, data) as self.workers,
            self.checkpoint.keeping_work(),
        ):
            yield

    def compute(
        self, task: Task, job: Any, remaining: Callable[[Budget], Iterable[Batch]], record: Callable[..., int]
    ) -> None:
        """Run ``task(device, job, *batch)`` for the `remaining` batches, and record the results in order.

        ``record(result, *batch)`` changes the checkpoint's sections, and returns the progress made. When
        memory runs out, what remains is cut anew into smaller batches.
        """
        while True:
            try:
                for batch, result in self._in_order(task, job, remaining(self.workers.budget)):
                    with self.checkpoint.changing():
                        done = record(result, *batch)
                    self.progress.advance(done)
                return
            except MemoryError as error:
                if not self.workers.shrink():
                    raise ValueError(f"Even the smallest batch does not fit in memory ({error}).") from None

    def _in_order(self, task: Task, job: Any, batches: Iterable[Batch]) -> Iterator[tuple[Batch, Any]]:
        """Only a few batches are in flight, so memory does not grow with their number."""
        pending: deque[tuple[Batch, Callable[[], Any]]] = deque()
        for batch in batches:
            pending.append((batch, self.workers.submit(task, job, batch)))
            if len(pending) > 2 * self.workers.budget.n_workers:
                yield pending[0][0], pending.popleft()[1]()
        while pending:
            yield pending[0][0], pending.popleft()[1]()


@contextmanager
def open_run(options: RunOptions) -> Iterator[Run]:
    with show_progress(options.progress) as progress:
        yield Run(options, progress)
