"""Which keyframes to learn from, and which to hold out. Neighbours look alike, so both go by stretches of route."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.training.views import TrainingView

FEWEST_KEYFRAMES = 8
"""A shorter route has nothing to spare for validation, and keeps the starting weights."""
SAMPLED_STRETCH = 16
LONGEST_HELD_OUT_STRETCH = 8


def sample_route(views: Sequence[TrainingView], most: int) -> list[TrainingView]:
    """Of each scene, all views or, beyond its share of `most`, stretches spread evenly over its route."""
    scenes, sampled = _scenes(views), []
    share = max(most // len(scenes), SAMPLED_STRETCH)
    for scene in scenes:
        starts = np.linspace(0, len(scene) - SAMPLED_STRETCH, share // SAMPLED_STRETCH).astype(int)
        stretches = (scene[start : start + SAMPLED_STRETCH] for start in starts)
        sampled += scene if len(scene) <= share else [view for stretch in stretches for view in stretch]
    return sampled


def held_out(views: Sequence[TrainingView]) -> Array:
    """A mask: every fourth stretch of each scene."""
    counts = [len(scene) for scene in _scenes(views)]
    return np.concatenate([np.arange(n) // np.clip(n // 12, 2, LONGEST_HELD_OUT_STRETCH) % 4 == 1 for n in counts])


def _scenes(views: Sequence[TrainingView]) -> list[list[TrainingView]]:
    return [list(scene) for _, scene in groupby(views, key=lambda view: view.scene)]
