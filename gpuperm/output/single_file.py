"""Write one file outside a run's folder. As there, only what gpuperm wrote is ever replaced."""

from collections.abc import Callable
from pathlib import Path

from gpuperm.output.staging import NEW, staging_in


def check_file(path: Path, overwrite: bool, content: str, is_ours: Callable[[Path], bool]) -> None:
    """`content` says in words what is to be written, and `is_ours` whether a file holds such."""
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}. Name a file in a folder that exists.")
    if path.exists() and not (path.is_file() and is_ours(path)):
        raise ValueError(f"{path} does not hold {content}, and is never replaced. Name another file.")
    if path.exists() and not overwrite:
        raise ValueError(f"{path} already holds {content}. Name another file, or add --overwrite.")


def write_file(path: Path, content: bytes) -> None:
    """Whole, or not at all."""
    try:
        with staging_in(path.parent) as staging:
            (staging / NEW / path.name).write_bytes(content)
            (staging / NEW / path.name).replace(path)
    except OSError as error:
        raise ValueError(
            f"Could not write {path} ({error.strerror}). Close it, or name another file."
        ) from error
