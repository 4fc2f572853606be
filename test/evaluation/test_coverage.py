"""The predicted chance of being placed, by cell and heading."""

import numpy as np

from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo import robot
from dmt_loc_ros.evaluation.coverage import Coverage

EAST, NORTH, WEST = 0, 2, 4


def chances_along(*drives):
    """In the middle of a corridor, from drives given as their heading and their keyframes' spacing."""
    coverage = Coverage()
    for yaw, step_m in drives:
        for x in np.arange(0, 12, step_m):
            coverage.add(planar_pose(x, 0, yaw) @ robot.BASE_FROM_CAMERA)
    return coverage.chances()[coverage.cells.index((6, 0))]


def test_a_drive_back_covers_the_other_direction_and_not_the_walls():
    one_way, both_ways = chances_along((0, 0.3)), chances_along((0, 0.3), (np.pi, 0.3))
    assert one_way[EAST] > one_way[WEST] + 0.2 and both_ways[WEST] > one_way[WEST] + 0.2
    assert both_ways[NORTH] < both_ways[EAST] - 0.2


def test_more_keyframes_of_the_same_views_promise_no_more():
    np.testing.assert_allclose(chances_along((0, 0.1)), chances_along((0, 0.3)), atol=0.1)
