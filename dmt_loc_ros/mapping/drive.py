"""A drive: what the robot recorded without a break, with all its cameras."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.covisibility import DEG_PER_M
from dmt_loc_ros.mapping.cache import CachedKeyframe
from dmt_loc_ros.mapping.ingestion import IngestedRun

DRIFT = 0.02
"""An error of the poses is taken to have built up at no less than this share of the travel."""


@dataclass(eq=False)
class Drive:
    runs: list[IngestedRun]
    resumed: bool = False
    """It follows another drive of the same recording."""

    @cached_property
    def keyframes(self) -> list[CachedKeyframe]:
        """In the order of time."""
        return sorted((keyframe for run in self.runs for keyframe in run.route), key=lambda keyframe: keyframe.stamp)

    @cached_property
    def travel_m(self) -> Array:
        """Up to each keyframe."""
        route = max((run.route for run in self.runs), key=len)
        travel = travel_m(np.array([keyframe.given_pose for keyframe in route]))
        return np.interp([one.stamp for one in self.keyframes], [one.stamp for one in route], travel)


def travel_m(poses: Pose) -> Array:
    """Along a route, up to each pose. A turn counts as a distance too."""
    return np.cumsum([0.0, *distance_m(poses[1:], poses[:-1])])


def distance_m(a: Pose, b: Pose) -> Array:
    metres, degrees = separation(a, b)
    return metres + degrees / DEG_PER_M
