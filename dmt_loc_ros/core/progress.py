"""How long jobs report on themselves."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the stage's name, the steps done and, if known, the steps in all."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Report nothing."""
