"""The things in a map that exist twice."""

import numpy as np
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import transform_points
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.maps.stored import StoredMap

_AMONG_M = 1.0
_REACH_M = 0.4
_MIN_OTHER_SHARE = 0.1


class Twins:
    """The landmarks of the keyframes that the build found to look like another place.

    A view of those alone may show either twin, even when no rival is found: at its heading, or from its distance,
    only one of them may have been mapped.
    """

    def __init__(self, stored: StoredMap) -> None:
        points = [
            transform_points(stored.poses[keyframe], Landmarks.from_arrays(stored.arrays(keyframe)).points)
            for keyframe in stored.info.look_alike_keyframes()
            if 0 <= keyframe < len(stored)
        ]
        self._tree = cKDTree(np.concatenate(points)) if points else None

    def leave_doubt(self, pose: Pose, points: Array, refuted_a_rival: bool) -> bool:
        """Whether a view of these points shows little but things that exist twice, and so may be of the twin.

        A camera that stands outside of them can settle that by refuting the twin. Among them, nothing can.
        """
        if self._tree is None or (refuted_a_rival and self._tree.query(pose[:3, 3])[0] > _AMONG_M):
            return False
        return bool(np.mean(np.isinf(self._tree.query(points, distance_upper_bound=_REACH_M)[0])) < _MIN_OTHER_SHARE)
