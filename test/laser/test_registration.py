from dataclasses import replace

import cv2
import numpy as np
import pytest

from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.registration import misfit, register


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


def aisles():
    """Long parallel shelves, which a shift along them leaves nearly alike."""
    cells = np.zeros((200, 800), np.int8)
    cells[::40], cells[:, [0, -1]], cells[:80, 300] = 100, 100, 100
    return OccupancyGrid(np.pad(cells, 40, constant_values=-1), 0.05, np.eye(4))


def touched_up(grid):
    cells, rng = grid.cells.copy(), np.random.default_rng(0)
    for value, side in [(0, 30)] * 8 + [(100, 8)] * 8:
        row, column = rng.integers(cells.shape)
        cells[row : row + side, column : column + side] = value
    return replace(grid, cells=cells)


@pytest.mark.parametrize("grid", [occupancy_grid(), aisles()], ids=["building", "aisles"])
def test_a_grid_fits_if_it_is_touched_up_and_not_if_it_is_shifted(grid):
    cropped = replace(grid, cells=grid.cells[:, : grid.cells.shape[1] // 2])
    assert not any(misfit(grid, same) for same in (grid, touched_up(grid), cropped, grid.pooled(2)))
    for motion in (planar_pose(1.2, 0, 0), planar_pose(0, 0.4, 0), planar_pose(0, 0, 0.1)):
        assert misfit(grid, replace(touched_up(grid), map_from_grid=motion @ grid.map_from_grid))


def test_the_grid_of_another_site_does_not_fit():
    assert misfit(occupancy_grid(), aisles()) and misfit(aisles(), occupancy_grid())
