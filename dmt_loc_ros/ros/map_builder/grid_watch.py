"""Notices that the occupancy grid is no longer the one that a journal was recorded in."""

import time

from nav_msgs.msg import OccupancyGrid as GridMessage
from rclpy.node import Node

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.registration import SAME_WALLS, agreement
from dmt_loc_ros.ros.common.inbox import Inbox

_PATIENCE_S = 5.0


class GridWatch:
    def __init__(self, node: Node, recorded: Array | None) -> None:
        """`recorded` holds the walls of the grid of the journal's last keyframe."""
        self._inbox = Inbox(node, ["map"], [GridMessage], latched=True)
        self._recorded, self._started = recorded, time.monotonic()
        self._grid: OccupancyGrid | None = None
        self._unrecorded = False
        self.changed = False
        """The grid has another origin than the journal."""

    @property
    def waiting(self) -> bool:
        """For a grid to compare the journal's with."""
        return self._recorded is not None and self._grid is None and time.monotonic() - self._started < _PATIENCE_S

    @property
    def absent(self) -> bool:
        """The robot has no grid, so no localizer is about to give it a pose."""
        return not self._inbox.published and self._grid is None and time.monotonic() - self._started > _PATIENCE_S

    def update(self) -> None:
        for grid in filter(None, map(OccupancyGrid.from_message, self._inbox.take())):
            # Only the first is compared: SLAM bends its own grid as it closes loops.
            if self._recorded is not None and (self._grid is None or self.changed):
                self.changed = agreement(self._recorded, grid) < SAME_WALLS
            self._grid, self._unrecorded = grid, True

    def new_grid(self) -> OccupancyGrid | None:
        """For the next keyframe, if it has been published since the last."""
        unrecorded, self._unrecorded = self._unrecorded, False
        return self._grid if unrecorded else None

    def start_afresh(self) -> None:
        self._recorded, self._unrecorded, self.changed = None, True, False

    def close(self) -> None:
        self._inbox.close()
