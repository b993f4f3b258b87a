"""How far this process's downloads of models have come."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_sizes: dict[Path, int] = {}


@contextmanager
def downloading(file: Path, size: int | None) -> Iterator[None]:
    _sizes[file] = size or 1
    try:
        yield
    finally:
        del _sizes[file]


def downloaded_share() -> float | None:
    """None while nothing is being downloaded."""
    with suppress(FileNotFoundError):  # It has just been finished.
        for file, size in _sizes.copy().items():
            return min(file.stat().st_size / size, 1)
    return None
