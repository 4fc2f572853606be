"""The real tracker in place of AMCL."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from support.tracking import ODOM_FROM_MAP, bare_wall, is_at, moment, picture, scan, tracker_of

from dmt_loc_ros.belief.hints import Hints
from dmt_loc_ros.belief.hypothesis import CLEAR, Hypothesis
from dmt_loc_ros.core.estimate import Basis
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo.laser_map import occupancy_grid

START, CORNER = planar_pose(4.2, 4.2, np.pi), planar_pose(1.25, 3.2, -np.pi / 2)
SPREAD = np.diag([0.05, 0.05, 0.01, 0.01, 0.01, 0.02]) ** 2


def following(pose, restarts=0):
    return Hints(followed=Fix(0.0, pose, SPREAD, ODOM_FROM_MAP @ pose), restarts=restarts)


def ahead(metres):
    return START @ planar_pose(metres, 0, 0)


@pytest.fixture
def tracker(loaded):
    loaded.forget()
    loaded.update(moment(START))
    loaded.belief = replace(loaded.belief, hypotheses=(replace(loaded.belief.hypotheses[0], settled=5.0),))
    return loaded


def test_tracking_needs_no_network_and_takes_out_the_drift(tracker):
    with patch.object(tracker.localizer.network, "describe", None):
        for step in range(1, 5):
            look = moment(ahead(0.4 * step), step, odometry=ahead(0.416 * step))
            estimate = tracker.update(look, hints=following(START))
            assert is_at(estimate, ahead(0.4 * step), 0.05) and estimate.basis is Basis.TRACK
    assert -0.06 < estimate.odometry_bias.mean[0] < -0.01


def test_a_push_and_a_kidnap_get_a_whole_query(tracker):
    pushed = START @ planar_pose(0.1, 0.3, 0)
    for stamp, pose in enumerate([pushed, CORNER], 1):
        estimate = tracker.update(moment(pose, stamp, odometry=START), hints=following(START))
        assert is_at(estimate, pose) and estimate.basis is Basis.VIEW


def test_a_new_belief_starts_from_the_followed_pose_and_the_camera_corrects_it(loaded):
    loaded.forget()
    clicked = Fix(0.0, START @ planar_pose(0.15, 0.1, 0.05), 16 * SPREAD, ODOM_FROM_MAP @ START)
    hints = Hints(followed=clicked, restarts=7)
    blind = loaded.update(moment(START, 1.0, bare_wall()), hints=hints)
    assert blind.basis is Basis.ODOMETRY and is_at(blind, clicked.pose, 0.01)
    assert is_at(loaded.update(moment(START, 2.0), hints=hints), START, 0.05)


def test_the_laser_keeps_the_pose_where_the_camera_sees_nothing(rendered_map):
    tracker, hints = tracker_of({"": rendered_map}, {"": occupancy_grid()}), following(START, restarts=1)
    for step in range(1, 8):
        look = moment(ahead(0.4 * step), step, bare_wall(), odometry=ahead(0.43 * step))
        estimate = tracker.update(look, scan(ahead(0.4 * step)), hints=hints)
    assert estimate.confirmed and is_at(estimate, ahead(2.8), 0.13), "odometry alone is 21 cm off"


def test_a_coincidence_needs_a_tight_prediction_that_the_view_meets():
    def coincidence(spread, metres):
        predicted = Hypothesis(Fix(0.0, START, spread, np.eye(4)), 10.0)
        return predicted.coincidence(Fix(0.0, ahead(metres), SPREAD / 4, np.eye(4)))

    assert coincidence(SPREAD, 0.03) > 2 * CLEAR > CLEAR > coincidence(36 * SPREAD, 0.03)
    assert coincidence(SPREAD, 0.3) < 0


def test_driving_up_to_a_shelf_is_no_change_of_scene_but_another_shelf_is():
    before, after, other = (
        Glance.at(picture(planar_pose(x, 2.6, yaw))) for x, yaw in [(1.4, np.pi), (1.2, np.pi), (3, 0)]
    )
    assert after.follows(before, 0.2) and before.follows(after, 0.2)
    assert after.likeness(before.zoomed(1.25)) > after.likeness(before) + 0.2
    assert not other.follows(before, 0.2)
