"""Which keyframes to learn from, and which to hold out. Neighbours look alike, so both go by stretches of route."""

from collections.abc import Sequence

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.training.views import TrainingView

FEWEST_KEYFRAMES = 8
"""A shorter route has nothing to spare for validation, and keeps the starting weights."""
SAMPLED_STRETCH = 16
LONGEST_HELD_OUT_STRETCH = 8


def sample_route(views: Sequence[TrainingView], most: int) -> list[TrainingView]:
    """All views or, of more than `most`, stretches spread evenly over the route."""
    if len(views) <= most:
        return list(views)
    starts = np.linspace(0, len(views) - SAMPLED_STRETCH, max(most // SAMPLED_STRETCH, 1)).astype(int)
    return [views[start + offset] for start in starts for offset in range(SAMPLED_STRETCH)]


def held_out(count: int) -> Array:
    """A mask over `count` keyframes: every fourth stretch."""
    length = np.clip(count // 12, 2, LONGEST_HELD_OUT_STRETCH)
    return np.arange(count) // length % 4 == 1
