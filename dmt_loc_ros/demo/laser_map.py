"""The occupancy grid that a laser would have made of the building."""

from functools import cache

import cv2
import numpy as np

from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo.floorplan import ROOMS, Rectangle, Room
from dmt_loc_ros.laser.grid import OccupancyGrid

_RESOLUTION_M = 0.05
_BORDER_M = 0.5


@cache
def occupancy_grid(rooms: tuple[Room, ...] = ROOMS) -> OccupancyGrid:
    """Surfaces run through the centres of occupied cells. Furniture is solid, and the outdoors unknown."""
    corners = np.array([room.area.corners for room in rooms]).reshape(-1, 2)
    first_centre = corners.min(axis=0) - _BORDER_M
    width, height = np.round((corners.max(axis=0) + _BORDER_M - first_centre) / _RESOLUTION_M).astype(int) + 1

    def cells_of(area: Rectangle) -> tuple[slice, slice]:
        (left, low), (right, high) = np.round((area.corners[::2] - first_centre) / _RESOLUTION_M).astype(int)
        return slice(low, high + 1), slice(left, right + 1)

    indoors = np.zeros((height, width), np.uint8)
    for room in rooms:
        indoors[cells_of(room.area)] = 1
    cells = np.where(indoors, 100, -1).astype(np.int8)
    cells[cv2.erode(indoors, np.ones((3, 3), np.uint8)) > 0] = 0
    for room in rooms:
        for item in room.furniture:
            cells[cells_of(item.footprint)] = 100
    x, y = first_centre - _RESOLUTION_M / 2
    return OccupancyGrid(cells, _RESOLUTION_M, planar_pose(x, y, 0.0))
