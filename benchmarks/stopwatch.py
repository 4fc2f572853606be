"""Wall time, summed by stage."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] += time.perf_counter() - start

    def watch(self, owner: Any, function: str, name: str) -> None:
        """Count every later call of `owner.function` towards a stage."""
        setattr(owner, function, self.stage(name)(getattr(owner, function)))

    def mean_ms(self, count: int) -> dict[str, float]:
        return {name: round(1e3 * seconds / count, 1) for name, seconds in self.seconds.items()}
