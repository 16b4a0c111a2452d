"""Work that costs more than the fit, and that most callers never ask for."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Deferred(Generic[T]):
    """A value computed on first use. Then, and in a pickle, only the value is kept and not its inputs."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute: Callable[[], T] | None = compute

    def get(self) -> T:
        if (compute := self._compute) is not None:
            self._value = compute()
            self._compute = None
        return self._value

    def __getstate__(self) -> dict[str, Any]:
        return {"_value": self.get(), "_compute": None}
