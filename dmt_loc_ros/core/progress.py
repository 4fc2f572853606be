"""How long jobs report on themselves."""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")

Progress = Callable[[str, int, int | None], None]
"""Called with the stage's name, the steps done and, if known, the steps in all."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Report nothing."""


def reporting(items: Iterable[Item], stage: str, progress: Progress, total: int | None = None) -> Iterator[Item]:
    """Reports each item as it is taken."""
    for done, item in enumerate(items, 1):
        progress(stage, done, len(items) if isinstance(items, Sized) else total)
        yield item
