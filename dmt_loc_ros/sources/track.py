"""One pose over time."""

import bisect
import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import compose, interpolate, separation
from dmt_loc_ros.sources.limits import MAX_COORDINATE_M

LONGEST_GAP_S = 1.5
"""Across a longer silence, a pose that has moved is not interpolated."""

_SAME_TIME_S = 1e-6
_STILL_M, _STILL_DEG = 0.02, 0.5
_MOST_SAMPLES = 100_000


class MissingInput(SourceError):
    """Something has not arrived, or not for this time. The message says what."""


def pose_from_values(x: float, y: float, z: float, qx: float, qy: float, qz: float, qw: float) -> Pose | None:
    """None where the values are no pose. Plain arithmetic, since TF brings thousands a second."""
    norm = math.hypot(qx, qy, qz, qw)
    if not (1e-6 < norm < math.inf and math.hypot(x, y, z) < MAX_COORDINATE_M):
        return None
    qx, qy, qz, qw = qx / norm, qy / norm, qz / norm, qw / norm
    return np.array(
        [
            [1 - 2 * (qy * qy + qz * qz), 2 * (qx * qy - qz * qw), 2 * (qx * qz + qy * qw), x],
            [2 * (qx * qy + qz * qw), 1 - 2 * (qx * qx + qz * qz), 2 * (qy * qz - qx * qw), y],
            [2 * (qx * qz - qy * qw), 2 * (qy * qz + qx * qw), 1 - 2 * (qx * qx + qy * qy), z],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def pose_from_matrix(values: ArrayLike) -> Pose | None:
    """From 12 or 16 numbers, row by row. Their rotation may have drifted slightly from orthonormal."""
    matrix: Array = np.asarray(values, dtype=np.float64).ravel()
    if len(matrix) not in (12, 16) or not (np.abs(matrix) < MAX_COORDINATE_M).all():
        return None
    matrix = matrix.reshape(-1, 4)
    if np.linalg.det(matrix[:3, :3]) <= 0:
        return None
    pose = compose(Rotation.from_matrix(matrix[:3, :3]).as_matrix(), matrix[:3, 3])
    return pose if np.abs(pose[: len(matrix)] - matrix).max() < 0.02 else None


class Track:
    """Samples in any order, interpolated as tf2 does and never extrapolated. A sample of None is a hole."""

    def __init__(
        self, keep_s: float = math.inf, longest_gap_s: float = LONGEST_GAP_S, same_time_s: float = _SAME_TIME_S
    ) -> None:
        self.stamps: list[float] = []
        self.poses: list[Pose | None] = []
        self._keep_s, self._longest_gap_s, self._same_time_s = keep_s, longest_gap_s, same_time_s

    def add(self, stamp: float, pose: Pose | None) -> None:
        """The first sample for a stamp stands, as in tf2."""
        index = bisect.bisect_left(self.stamps, stamp)
        if index < len(self.stamps) and self.stamps[index] == stamp:
            return
        self.stamps.insert(index, stamp)
        self.poses.insert(index, pose)
        if self._keep_s < math.inf and index:
            # Age counts from the sample before this one, so that one stamp from the far future cannot empty the track.
            oldest = self.stamps[index - 1] - self._keep_s
            stale = max(bisect.bisect_left(self.stamps, oldest), len(self.stamps) - _MOST_SAMPLES)
            del self.stamps[:stale], self.poses[:stale]

    def index_before(self, stamp: float) -> int:
        """The last sample up to this time, or -1."""
        return bisect.bisect_right(self.stamps, stamp + self._same_time_s) - 1

    def at(self, stamp: float) -> Pose:
        """Raises MissingInput, with a clause that says why."""
        if not self.stamps:
            raise MissingInput("none has arrived")
        index = self.index_before(stamp)
        if index < 0:
            raise MissingInput(f"the oldest is {self.stamps[0] - stamp:.3f} s later")
        if stamp - self.stamps[index] <= self._same_time_s:
            return self._sample(index)
        if index == len(self.stamps) - 1:
            raise MissingInput(f"the newest is {stamp - self.stamps[-1]:.3f} s earlier")
        start, end, gap = self._sample(index), self._sample(index + 1), self.stamps[index + 1] - self.stamps[index]
        if gap > self._longest_gap_s:
            metres, degrees = separation(start, end)
            if metres > _STILL_M or degrees > _STILL_DEG:
                raise MissingInput(f"it falls in a gap of {gap:.1f} s")
        return interpolate(start, end, (stamp - self.stamps[index]) / gap)

    def _sample(self, index: int) -> Pose:
        pose = self.poses[index]
        if pose is None:
            raise MissingInput("the pose there is invalid")
        return pose
