"""In place of AMCL, with a scripted camera and in simulated time."""

from dataclasses import replace

import numpy as np
import pytest
from support.handoff_rig import ELSEWHERE, HOME, STEP_S, blind, sees, sees_both, sees_twin

from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.handoff import HandoffSettings, Navigation, OccupancyGrid, State


class Rig:
    def __init__(self):
        self.policy = Navigation(HandoffSettings(), max_sigma_m=0.5)
        self.now, self.truth, self.odom, self.queries, self.errors = 100.0, HOME, planar_pose(-30, 12, 1.0), 0, []

    def run(self, seconds, camera=sees, speed=0.0, turn=0.0):
        for _ in range(round(seconds / STEP_S)):
            self.now += STEP_S
            step = planar_pose(speed * STEP_S, 0, turn * STEP_S)
            self.truth, self.odom = self.truth @ step, self.odom @ step
            self.policy.on_odometry(self.now, self.odom)
            if camera is not None and self.policy.wants_image(self.now):
                self.queries += 1
                self.policy.on_estimate(self.now, camera(self.now, self.truth), self.odom)
            self.policy.poll(self.now)
            self.errors.append(self.error_m)
        return self

    @property
    def error_m(self):
        """By TF. None while there is no transform."""
        eased = self.policy.eased
        return eased and float(separation(eased.map_from_odom(self.now) @ self.odom, self.truth)[0])


def test_the_transform_starts_after_two_frames_and_looks_follow_the_motion():
    rig = Rig().run(0.1)
    assert rig.error_m is None and rig.policy.state is State.SEARCHING
    assert rig.run(0.5).error_m < 1e-6 and rig.policy.state is State.LOCALIZED
    standing, driving = -rig.queries + rig.run(20).queries, -rig.queries + rig.run(20, speed=0.5).queries
    assert 4 <= standing <= 7 and 16 <= driving <= 21


def test_a_small_correction_is_eased_in_and_counts_as_uncertainty_meanwhile():
    rig = Rig().run(1)
    rig.truth = rig.truth @ planar_pose(0.2, 0, 0)
    rig.policy.on_estimate(rig.now, sees(rig.now, rig.truth), rig.odom)
    assert rig.error_m == pytest.approx(0.2) and np.trace(rig.policy.eased.covariance(rig.now)) > 0.2**2
    errors = [0.2, *rig.run(2, camera=None).errors[-20:]]
    assert np.abs(np.diff(errors)).max() < 0.07 and errors[-1] < 0.01


def test_a_late_fix_is_applied_at_its_own_time():
    rig = Rig().run(1)
    stamp, then, odometry = rig.now, rig.truth, rig.odom
    rig.run(1, None, speed=0.4, turn=0.3).policy.on_estimate(rig.now, sees(stamp, then), odometry)
    assert rig.run(1, None).error_m < 1e-6


def test_a_stalled_camera_is_bridged_by_odometry_but_not_for_ever():
    rig = Rig().run(1).run(120, None)
    assert rig.error_m < 1e-6, "a robot that stands stays where it is"
    assert rig.run(6, None, speed=0.5).error_m < 1e-6
    assert rig.run(20, None, speed=0.5).error_m is None
    assert rig.policy.state is State.LOST and "nothing has confirmed" in rig.policy.detail


@pytest.mark.parametrize("camera", [blind, sees_both])
def test_a_short_doubt_passes_and_a_long_one_stops_the_transform(camera):
    rig = Rig().run(1)
    rig.policy.look_soon()
    assert None not in rig.run(1, camera).run(1).errors[-20:] and rig.policy.state is State.LOCALIZED
    rig.policy.look_soon()
    assert rig.run(4, camera).error_m is None
    assert rig.policy.state is State.LOST and camera(0, HOME).explanation in rig.policy.detail
    assert rig.run(1).error_m < 1e-6


def test_doubt_after_a_sudden_change_of_the_view_stops_the_transform_at_once():
    rig, rng = Rig().run(1), np.random.default_rng(0)
    for _ in range(2):
        image = rng.integers(0, 256, (12, 16, 3), np.uint8).repeat(20, 0).repeat(20, 1)
        rig.run(0.1, None).policy.on_glance(rig.now, {"front": Glance.at(image)}, rig.odom)
    assert rig.run(0.1, blind).error_m is None and "suddenly changed" in rig.policy.detail


def test_another_place_stops_the_transform_at_once_and_needs_a_second_frame():
    rig = Rig().run(1)
    rig.policy.on_estimate(rig.now, sees_twin(rig.now, rig.truth), rig.odom)
    assert rig.error_m is None and "3.0 m" in rig.policy.detail and rig.policy.kidnaps == 1
    assert max(filter(None, rig.run(1).errors), default=0) < 1e-6 and rig.policy.state is State.LOCALIZED


def test_a_jump_of_odometry_stops_the_transform():
    rig = Rig().run(1)
    rig.odom = np.eye(4)
    assert rig.run(0.1, None).error_m is None and "odometry has jumped" in rig.policy.detail


def test_an_operators_pose_is_taken_at_once_but_not_the_origin_or_a_query_from_before():
    rig = Rig().run(1)
    rig.policy.on_operator_pose(rig.now, np.eye(4))
    assert rig.error_m < 1e-6
    restarts, rig.truth = rig.policy.hints.restarts, ELSEWHERE
    rig.policy.on_operator_pose(rig.now, ELSEWHERE)
    rig.policy.on_estimate(rig.now, sees(rig.now - 0.2, HOME), rig.odom)
    assert rig.error_m < 1e-6 and rig.policy.state is State.OPERATOR and rig.policy.trusted_pose is None
    assert rig.policy.hints.restarts > restarts and np.allclose(rig.policy.hints.followed.pose, ELSEWHERE)


def test_a_request_drops_the_pose_and_is_answered():
    rig = Rig().run(1)
    rig.policy.relocalize(rig.now)
    assert rig.error_m is None and not rig.run(11, blind).policy.outcome.success
    rig.policy.relocalize(rig.now)
    assert rig.run(1).policy.outcome.success


def test_it_starts_neither_inside_an_obstacle_nor_on_another_floors_grid():
    rig, walls = Rig(), OccupancyGrid(np.full((100, 100), 100), 0.1, np.eye(4))
    rig.policy.on_grid(walls)
    assert rig.run(2).error_m is None and "inside an obstacle" in rig.policy.detail
    rig.policy.on_grid(None, ["ground"])

    def upstairs(stamp, truth):
        return replace(sees(stamp, truth), floor="upper")

    assert rig.run(2, upstairs).error_m is None and rig.policy.wanted_floor == "upper"
    rig.policy.on_grid(None, ["upper"])
    assert rig.run(2, upstairs).error_m < 1e-6
