"""The map that AMCL uses."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, planar_pose, yaw_rad
from dmt_loc_ros.laser.scan import FARTHEST_M

OCCUPIED_PERCENT = 65
"""map_server's usual `occupied_thresh`."""
_FURTHEST_M = 1e9


@dataclass(frozen=True, eq=False)
class OccupancyGrid:
    """A nav_msgs/OccupancyGrid: `cells[row, column]` is 0 (free) to 100 (occupied), or -1 (unknown)."""

    cells: Array
    resolution_m: float
    map_from_grid: Pose
    """The outer corner of cell (0, 0)."""

    @classmethod
    def placed(cls, cells: Array, resolution_m: float, x: float, y: float) -> "OccupancyGrid | None":
        """As AMCL and the costmaps place it: they read only x and y of its origin. None if it is malformed."""
        if not (cells.size and 1e-4 <= resolution_m <= 1e3 and abs(x) <= _FURTHEST_M and abs(y) <= _FURTHEST_M):
            return None
        return cls(cells, float(resolution_m), planar_pose(x, y, 0.0))

    @classmethod
    def from_message(cls, message: Any) -> "OccupancyGrid | None":
        """From a topic or a bag. None if it is malformed."""
        info, cells = message.info, np.asarray(message.data, dtype=np.int8)
        if cells.size != info.height * info.width:
            return None
        corner = info.origin.position
        return cls.placed(cells.reshape(info.height, info.width), info.resolution, corner.x, corner.y)

    @cached_property
    def clearance_cm(self) -> Array:
        """From each cell to the nearest occupied one, up to 255."""
        cells = cv2.distanceTransform((self.cells < OCCUPIED_PERCENT).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        return np.minimum(np.ceil(np.minimum(cells, 1e6) * np.float32(100 * self.resolution_m)), 255).astype(np.uint8)

    def clearance_m(self, points: Array) -> Array:
        """For points x + iy, in metres in the grid's own frame."""
        columns, rows = (np.floor(part / self.resolution_m).astype(np.intp) for part in (points.real, points.imag))
        inside = (rows >= 0) & (rows < self.cells.shape[0]) & (columns >= 0) & (columns < self.cells.shape[1])
        clearance_cm = self.clearance_cm.take(rows * self.cells.shape[1] + columns, mode="clip")
        return np.where(inside, clearance_cm, 255) / 100

    def ranges_m(self, pose: Pose, angles_rad: Array) -> Array:
        """What a laser at that pose would measure. Infinite where a beam meets nothing."""
        in_grid, along = invert(self.map_from_grid) @ pose, np.arange(0, FARTHEST_M, 0.7 * self.resolution_m)
        beams = complex(*in_grid[:2, 3]) + np.exp(1j * (yaw_rad(in_grid) + angles_rad))[:, None] * along
        return np.where(self.clearance_m(beams) == 0, along, np.inf).min(axis=1)

    def pooled(self, step: int) -> "OccupancyGrid":
        """With cells that many times as wide. Each takes the most of its parts, so that thin walls stay."""
        cells = self.cells
        for axis in (0, 1):
            cells = np.maximum.reduceat(cells, np.arange(0, cells.shape[axis], step), axis=axis)
        return OccupancyGrid(cells, step * self.resolution_m, self.map_from_grid)

    def difference(self, other: "OccupancyGrid") -> float:
        """The share of the obstacles that only one of the two has. It is 1 if their extents differ."""
        same_origin = np.allclose(self.map_from_grid, other.map_from_grid, atol=1e-3)
        if self.cells.shape != other.cells.shape or not (
            same_origin and np.isclose(self.resolution_m, other.resolution_m)
        ):
            return 1.0
        ours, theirs = (grid.cells >= OCCUPIED_PERCENT for grid in (self, other))
        return int(np.count_nonzero(ours ^ theirs)) / max(int(np.count_nonzero(ours | theirs)), 1)

    def objection(self, pose: Pose, slack_m: float = 0.0) -> str | None:
        """Why no robot can stand within `slack_m` of the pose, or None if one can.

        Unknown cells pass: a laser map often has gaps where the robot has been.
        """
        position = (invert(self.map_from_grid) @ pose)[:2, 3]
        size = self.cells.shape[::-1]
        cell = position / self.resolution_m
        if not np.all((cell >= 0) & (cell < size)):
            return "outside the occupancy grid"
        reach = slack_m / self.resolution_m
        (left, low), (right, high) = np.clip([cell - reach, cell + reach], 0, size).astype(int)
        blocked = self.cells[low : high + 1, left : right + 1] >= OCCUPIED_PERCENT
        return "inside an obstacle of the occupancy grid" if blocked.all() else None
