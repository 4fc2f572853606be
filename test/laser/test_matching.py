"""Scans of the rendered building against its grid."""

from dataclasses import replace

import numpy as np
import pytest
from support.tracking import scan, upstairs

from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.matching import CLEAR_FIT, MISFIT, fit_scan, likely_poses
from dmt_loc_ros.laser.scan import Scan

HALL, AISLE = planar_pose(3.4, 4.1, 0.3), planar_pose(8.6, 4.1, 0.0)
TO_THE_OTHER_AISLE = planar_pose(0, -2.8, 0)


def test_a_rough_pose_is_refined_and_a_wrong_one_misfits():
    fit = fit_scan(occupancy_grid(), scan(HALL), HALL @ planar_pose(0.2, -0.15, 0.08))
    assert np.less(separation(fit.pose, HALL), (0.06, 1.5)).all() and fit.evidence > 2 * CLEAR_FIT
    assert fit_scan(occupancy_grid(), scan(HALL), TO_THE_OTHER_AISLE @ HALL).evidence < 2 * MISFIT


def test_a_crowd_and_missing_furniture_are_tolerated():
    ranges = robot.laser_scan(HALL, upstairs())
    ranges[40:90] = ranges[200:250] = 0.6
    ranges[::7] = np.nan
    crowded = Scan.from_ranges(robot.BASE_FROM_LASER, robot.LASER_ANGLES_RAD, ranges)
    fit = fit_scan(occupancy_grid(), crowded, HALL)
    assert fit.evidence > 4 and separation(fit.pose, HALL)[0] < 0.1


@pytest.mark.parametrize("moved_m", [0.2, 0.25])
def test_furniture_that_has_moved_a_little_gives_the_same_good_fit_from_any_start(moved_m):
    pose = planar_pose(0.8, 7.3, np.pi)
    ranges = robot.laser_scan(pose)
    ranges[120:240] = robot.laser_scan(planar_pose(-moved_m, 0, 0) @ pose)[120:240]
    seen = Scan.from_ranges(robot.BASE_FROM_LASER, robot.LASER_ANGLES_RAD, ranges)
    fits = [fit_scan(occupancy_grid(), seen, planar_pose(x, 0, 0) @ pose).evidence for x in np.linspace(-0.1, 0.1, 9)]
    assert min(fits) > 1.8 * CLEAR_FIT


def test_a_laser_may_hang_upside_down_and_the_grid_may_be_turned():
    flipped = robot.BASE_FROM_LASER @ np.diag([1.0, -1, -1, 1])
    upside_down = Scan.from_ranges(flipped, -robot.LASER_ANGLES_RAD, robot.laser_scan(HALL))
    turn = planar_pose(500, -30, 2.0)
    grid = replace(occupancy_grid(), map_from_grid=turn @ occupancy_grid().map_from_grid)
    assert fit_scan(grid, upside_down, turn @ HALL).evidence > 2 * CLEAR_FIT
    assert np.less(separation(likely_poses(grid, upside_down)[0], turn @ HALL), (0.3, 6)).all()


def test_the_search_finds_both_aisles():
    found = np.array(likely_poses(occupancy_grid(), scan(AISLE))[:10])
    for pose in (AISLE, TO_THE_OTHER_AISLE @ AISLE):
        metres, degrees = separation(found, pose)
        assert ((metres < 0.4) & (degrees < 8)).any()


@pytest.mark.parametrize("ranges", [np.empty(0), np.full(360, np.inf), np.zeros(360)])
def test_a_scan_without_returns_says_nothing(ranges):
    empty = Scan.from_ranges(np.eye(4), robot.LASER_ANGLES_RAD[: len(ranges)], ranges)
    assert fit_scan(occupancy_grid(), empty, HALL).evidence == 0 and not likely_poses(occupancy_grid(), empty)


@pytest.mark.parametrize("value", [-1, 0, 100])
def test_a_grid_without_a_plan_fits_nowhere(value):
    grid = OccupancyGrid(np.full((200, 200), value, np.int8), 0.05, np.eye(4))
    assert fit_scan(grid, scan(HALL), HALL).evidence < CLEAR_FIT and not likely_poses(grid, scan(HALL))
