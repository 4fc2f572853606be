"""The parts of a map that have a twin."""

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.maps.contents import MapInfo

_AHEAD_M, _RADIUS_M = 2.0, 1.2


class LookAlikes:
    """The floor ahead of each keyframe that the build found to look like another.

    What those keyframes see exists twice, so a robot that stands among it may be in either place, whichever way it
    faces. The localizer cannot always tell: at that heading, only one of the two may have been mapped.
    """

    def __init__(self, map_from_cameras: Array | None = None) -> None:
        poses = np.empty((0, 4, 4)) if map_from_cameras is None else map_from_cameras
        self._centres = poses[:, :2, 3] + _AHEAD_M * poses[:, :2, 2]

    @classmethod
    def of_map(cls, info: MapInfo, keyframe_poses: Array) -> "LookAlikes":
        return cls(keyframe_poses[np.isin(np.arange(len(keyframe_poses)), info.look_alike_keyframes())])

    def contain(self, pose: Pose) -> bool:
        return bool((np.linalg.norm(self._centres - pose[:2, 3], axis=1) < _RADIUS_M).any())
