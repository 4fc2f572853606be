from dataclasses import replace

import cv2
import numpy as np
import pytest

from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.registration import register


def drawn_again(grid, motion):
    """On a lattice along the new frame's axes, as SLAM would."""
    map_from_grid = planar_pose(-15, -15, 0)
    new_from_old = np.linalg.inv(map_from_grid) @ motion @ grid.map_from_grid
    turn = new_from_old[:2, :2]
    warp = np.column_stack([turn, new_from_old[:2, 3] / grid.resolution_m + turn @ [0.5, 0.5] - 0.5])
    cells = cv2.warpAffine(grid.cells.astype(np.int16), warp, (600, 600), flags=cv2.INTER_NEAREST, borderValue=-1)
    return OccupancyGrid(cells, grid.resolution_m, map_from_grid)


@pytest.mark.parametrize("yaw", [0.0, 0.4, -2.0])
def test_grids_are_aligned_to_a_fraction_of_a_cell(yaw):
    old, motion = occupancy_grid(), planar_pose(1.0, -2.0, yaw)
    new = drawn_again(old, motion) if yaw else replace(old, map_from_grid=motion @ old.map_from_grid)
    metres, degrees = separation(register(old, new).new_from_old, motion)
    assert metres < 0.015 and degrees < 0.15
