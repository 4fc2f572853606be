"""The damping schedule of Levenberg-Marquardt."""

from collections.abc import Callable
from typing import TypeVar

State = TypeVar("State")


def descend(
    start: State, step: Callable[[State, float], State], cost: Callable[[State], float], iterations: int
) -> State:
    """`step` takes a state and the damping. A step that does not lower the cost is tried again with more damping."""
    best, damping, lowest = start, 1e-5, cost(start)
    for _ in range(iterations):
        trial = step(best, damping)
        if not (lowered := cost(trial)) < lowest:
            damping *= 30
            continue
        best, gain, lowest, damping = trial, lowest - lowered, lowered, damping / 10
        if gain < 1e-3 * lowest:
            break
    return best
