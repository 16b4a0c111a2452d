"""The progress bar, and a word before a long run or while kernels compile. All go to standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core import event

DELAY = 1.0
"""Seconds before the bar appears, so that quick runs show none."""


class Progress:
    def __init__(self, stack: ExitStack | None = None, delay: float = DELAY) -> None:
        self._stack, self._show_at = stack, time.monotonic() + delay
        self._bar: Any = None
        self._description, self._total, self._done = "", 0.0, 0.0

    def begin(self, description: str, total: float) -> None:
        self._description, self._total, self._done = description, total, 0.0
        if self._bar is not None:
            self._bar.reset(self._bar.task_ids[0], total=total, description=description)

    def advance(self, amount: float) -> None:
        self._done += amount
        if self._bar is None and self._stack is not None and time.monotonic() >= self._show_at:
            from rich import console, progress

            terminal = console.Console(stderr=True)
            bar = progress.Progress(console=terminal, transient=terminal.is_terminal, redirect_stdout=False)
            self._bar = self._stack.enter_context(bar)
            self._bar.add_task(self._description, total=self._total)
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._done)


def say_if_long(seconds: float) -> None:
    """Unlike the bar, this also goes into a log."""
    for name, unit in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * unit:
            advice = "With a checkpoint it can be stopped and resumed."
            print(f"This test will take roughly {seconds / unit:.0f} {name}. {advice}", file=sys.stderr)
            return


class _CompilingNotice(event.Listener):
    said = False

    def on_start(self, event: Any) -> None:
        if not _CompilingNotice.said:
            _CompilingNotice.said = True
            print("Compiling gpuperm's kernels for this machine; later runs reuse them.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


@contextmanager
def show_progress(wanted: bool | None) -> Iterator[Progress]:
    """None shows progress on a terminal or in a notebook, and not in a log."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with ExitStack() as stack:
        if wanted or (wanted is None and is_watched):
            stack.enter_context(event.install_listener("numba:compile", _CompilingNotice()))
            yield Progress(stack, 0 if wanted else DELAY)
        else:
            yield Progress()
