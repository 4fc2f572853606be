"""What a generation changes about the keyframes that it takes over."""

from dataclasses import dataclass, field, replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import compose, flattened
from dmt_loc_ros.features.landmarks import FURTHEST_M, Landmarks
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.maps.contents import Keyframe

RETIRED_TABLE = "retired"
_LENGTHS = "points", "beams"
"""The arrays of a keyframe that are in metres."""


@dataclass(frozen=True)
class Similarity:
    """A change of the map's unit, and then of its frame."""

    new_from_old: Pose = field(default_factory=lambda: np.eye(4))
    scale: float = 1.0

    @property
    def moves(self) -> bool:
        return self.scale != 1 or not np.array_equal(self.new_from_old, np.eye(4))

    def of(self, poses: Pose) -> Pose:
        return self.new_from_old @ compose(poses[..., :3, :3], self.scale * poses[..., :3, 3])

    def of_keyframe(self, keyframe: Keyframe) -> Keyframe:
        lengths = {name: self._scaled(array) for name, array in keyframe.arrays.items() if name in _LENGTHS}
        poses = self.of(keyframe.pose), self.of(keyframe.given_pose)
        return replace(keyframe, pose=poses[0], given_pose=poses[1], arrays=keyframe.arrays | lengths)

    def of_grid(self, grid: OccupancyGrid) -> OccupancyGrid:
        return OccupancyGrid(grid.cells, self.scale * grid.resolution_m, flattened(self.of(grid.map_from_grid)))

    def _scaled(self, points: Array) -> Array:
        ranges = np.linalg.norm(points.astype(float), axis=1, keepdims=True)
        return (points * np.minimum(self.scale, FURTHEST_M / ranges.clip(1e-6))).astype(points.dtype)


@dataclass(frozen=True)
class Edits:
    kept: Array
    """A mask of the keyframes."""
    retired: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    """The keys of points that are gone, in rising order."""
    similarity: Similarity = field(default_factory=Similarity)
    erased: bool = False
    """Nothing of the other keyframes may stay in the new generation's files, where an export would pass it on."""


def without_retired(arrays: dict[str, Array], keys: Array, retired: Array) -> dict[str, Array]:
    """A keyframe's arrays. `keys` are those of its points, and `retired` rises."""
    left = retired.take(np.searchsorted(retired, keys), mode="clip") != keys
    return {name: array[left] if name in Landmarks.ARRAYS else array for name, array in arrays.items()}
