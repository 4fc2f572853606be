"""The laser map, as far as the hand-off needs it."""

from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert

OCCUPIED_PERCENT = 65
"""map_server's usual `occupied_thresh`."""


@dataclass(frozen=True)
class OccupancyGrid:
    """A nav_msgs/OccupancyGrid: `cells[row, column]` is 0 (free) to 100 (occupied), or -1 (unknown)."""

    cells: Array
    resolution_m: float
    map_from_grid: Pose
    """`info.origin`: the outer corner of cell (0, 0)."""

    def objection(self, pose: Pose, slack_m: float = 0.0) -> str | None:
        """Why no robot can stand within `slack_m` of the pose, or None if one can.

        Unknown cells pass: a laser map often has gaps where the robot has been.
        """
        position = (invert(self.map_from_grid) @ pose)[:2, 3]
        if not (self.cells.size and self.resolution_m > 0):
            return None
        size = self.cells.shape[::-1]
        cell = position / self.resolution_m
        if not np.all((cell >= 0) & (cell < size)):
            return "outside the occupancy grid"
        reach = slack_m / self.resolution_m
        (left, low), (right, high) = np.clip([cell - reach, cell + reach], 0, size).astype(int)
        blocked = self.cells[low : high + 1, left : right + 1] >= OCCUPIED_PERCENT
        return "inside an obstacle of the occupancy grid" if blocked.all() else None
