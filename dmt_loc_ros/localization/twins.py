"""The things in a map that exist twice."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, pose_from, transform_points
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.maps.contents import LookAlike

_ONE_PLACE_M = 1.5
"""Look-alike keyframes this close together belong to one place."""
_NEAREST = 64
_AMONG_M = 1.0
_REACH_M = 0.4
_MIN_OTHER_SHARE = 0.1


class Twins:
    """The places that the build found to look like another: their landmarks, and where the other is.

    A view of those landmarks alone may show either twin, even when no rival is found: at its heading, or from its
    distance, only one of them may have been mapped.
    """

    def __init__(self, twins: Sequence[LookAlike], poses: Pose, read_landmarks: Callable[[int], Landmarks]) -> None:
        self._poses, self._read_landmarks = poses, read_landmarks
        here, there = np.array([(twin.keyframe, twin.other) for twin in twins], dtype=np.intp).reshape(-1, 2).T
        self._keyframes = np.concatenate([here, there])
        self._cameras = cKDTree(poses[self._keyframes, :3, 3])
        self._extent = functools.lru_cache(16)(self._read_extent)
        if twins:
            fits = np.array([twin.pose for twin in twins])
            there_from_here = pose_from(fits[:, :3], fits[:, 3:]) @ invert(poses[here])
            self._twin_from_map = np.concatenate([there_from_here, invert(there_from_here)])
            links = self._cameras.sparse_distance_matrix(self._cameras, _ONE_PLACE_M, output_type="coo_matrix")
            links.data[:] = 1
            self._places = connected_components(links, directed=False)[1]

    def alternatives(self, pose: Pose, points: Array) -> list[Pose]:
        """Where else a camera may be that sees these points, if they hold little but things that exist twice."""
        return [
            twin_from_map @ pose
            for place in self._near(pose)
            if np.isinf(self._extent(place).query(points, distance_upper_bound=_REACH_M)[0]).mean() < _MIN_OTHER_SHARE
            for twin_from_map in self._twin_from_map[self._places == place]
        ]

    def surround(self, pose: Pose) -> bool:
        """Whether the camera stands among things that exist twice."""
        return any(self._extent(place).query(pose[:3, 3])[0] <= _AMONG_M for place in self._near(pose))

    def _near(self, pose: Pose) -> list[int]:
        count = min(_NEAREST, len(self._keyframes))
        return np.unique(self._places[self._cameras.query(pose[:3, 3], count)[1]]).tolist() if count else []

    def _read_extent(self, place: int) -> cKDTree:
        keyframes = np.unique(self._keyframes[self._places == place]).tolist()
        return cKDTree(
            np.concatenate([transform_points(self._poses[k], self._read_landmarks(k).points) for k in keyframes])
        )
