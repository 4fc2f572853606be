"""That the state tells the truth: stale poses, carried robots, other floors and poses set behind our back."""

from dataclasses import replace

import numpy as np
import pytest
from support.handoff_rig import ELSEWHERE, HOME, TIGHT, Rig, blind, sees, sees_both
from support.tracking import picture, scan

from dmt_loc_ros.core.estimate import Basis, Estimate, Reason
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.handoff import HandoffSettings, State

HALL, LOUNGE = planar_pose(3.6, 4.2, np.pi), planar_pose(2.0, 7.3, 0.0)
DARK = robot.covered(np.random.default_rng(0))


def stranger(stamp, truth):
    return Estimate(stamp, Reason.UNKNOWN_PLACE)


def carried(stamp, truth):
    return replace(sees(stamp, truth), basis=Basis.ODOMETRY, detail="a bare surface")


def on(floor):
    return lambda stamp, truth: replace(sees(stamp, truth), floor=floor)


def glance(rig, *images):
    glances = {str(index): Glance.at(image) for index, image in enumerate(images)}
    rig.handoff.on_glance(rig.now + 0.01, glances, rig.odom)


@pytest.fixture
def rig():
    return Rig().run(1)


@pytest.mark.parametrize("camera", [blind, stranger, sees_both, carried, None])
@pytest.mark.parametrize(("speed", "turn", "seconds"), [(0.2, 0, 9), (1.5, 0, 3.2), (0, 0.3, 9)])
def test_driving_without_confirmation_makes_the_pose_unverified(rig, camera, speed, turn, seconds):
    assert rig.run(seconds / 2, camera, speed, turn).handoff.state is State.LOCALIZED
    assert rig.run(seconds / 2, camera, speed, turn).handoff.state is State.UNVERIFIED
    assert rig.handoff.verification.metres == pytest.approx(speed * seconds, abs=0.5)
    assert rig.run(4).handoff.state is State.LOCALIZED and len(rig.seeds) == 1


def test_a_standing_robot_stays_localized_in_the_dark_but_not_in_a_strange_room(rig):
    glance(rig, picture(HALL))
    glance(rig, DARK)
    assert rig.run(600, blind).handoff.state is State.LOCALIZED
    assert rig.run(13, stranger).handoff.state is State.UNVERIFIED


@pytest.mark.parametrize(("image", "state"), [(HALL, State.LOCALIZED), (LOUNGE, State.UNVERIFIED)])
def test_a_view_that_merely_agrees_does_not_keep_a_pose_after_a_scene_change(rig, image, state):
    glance(rig, picture(HALL))
    glance(rig, picture(image))
    assert rig.run(13, lambda *view: replace(sees(*view), basis=Basis.TRACK)).handoff.state is state


def test_a_failed_request_leaves_the_pose_unverified(rig):
    rig.handoff.relocalize(rig.now)
    assert rig.run(11, blind).handoff.state is State.UNVERIFIED


def test_a_changed_view_is_looked_at_at_once_unless_another_camera_sees_the_same(rig):
    for images, queries in [((HALL, HALL), 0), ((HALL @ planar_pose(0.1, 0, 0.15), LOUNGE), 0), ((LOUNGE, HALL), 1)]:
        before = rig.queries
        glance(rig, *map(picture, images))
        assert rig.run(0.3).queries - before == queries


def test_a_pose_that_was_carried_along_a_bare_wall_seeds_a_late_or_restarted_amcl():
    rig = Rig()
    rig.listener = False
    rig.run(2).run(3, carried, speed=0.2).listener = True
    assert len(rig.run(1.5, carried).seeds) == 1
    rig.handoff.on_new_amcl(rig.now)
    assert len(rig.run(1, carried).seeds) == 2
    np.testing.assert_allclose(rig.seeds[-1].pose, rig.truth, atol=1e-9)


def test_the_newest_scan_checks_the_seed():
    for there, seeds in ((HALL, 1), (LOUNGE, 0)):
        rig = Rig()
        rig.truth = HALL
        rig.handoff.on_grid(occupancy_grid())
        rig.handoff.odometry.add_scan(rig.now, scan(there), rig.odom)
        assert len(rig.run(0.8).seeds) == seeds


def test_a_jump_of_amcl_is_an_operators_unless_its_particles_were_there():
    rig = Rig(reseed_after_kidnap=True).run(1)
    rig.set_amcl(ELSEWHERE)
    assert rig.handoff.state is State.OPERATOR and len(rig.run(60, speed=0.2).seeds) == 1

    rig = Rig(reseed_after_kidnap=True).run(1)
    rig.handoff.on_amcl(rig.now, rig.now, HOME, 25 * np.eye(6), rig.odom)
    rig.set_amcl(ELSEWHERE)
    assert len(rig.run(20, speed=0.2).seeds) == 2


@pytest.mark.parametrize(("covariance", "seeds"), [(TIGHT, 0), (np.zeros((6, 6)), 1)])
def test_a_first_pose_is_an_operators_unless_it_is_from_amcls_parameters(covariance, seeds):
    rig = Rig().run(5, blind)
    rig.handoff.on_amcl(rig.now, rig.now, ELSEWHERE, covariance, rig.odom)
    assert len(rig.run(10).seeds) == seeds


def test_the_right_floors_grid_is_loaded_before_each_seed():
    rig = Rig()
    for seeds, (loaded, floor) in enumerate([("ground", "upper"), ("upper", "ground")]):
        rig.handoff.on_grid(None, [loaded])
        assert len(rig.run(12, on(floor)).seeds) == seeds
        assert (rig.handoff.state, rig.handoff.wanted_floor) == (State.CHANGING_FLOOR, floor)
        rig.handoff.on_grid(None, [floor])
        assert len(rig.run(2, on(floor)).seeds) == seeds + 1
        assert (rig.handoff.state, rig.handoff.found_floor) == (State.LOCALIZED, floor)


def test_settings_change_while_running(rig):
    rig.truth = ELSEWHERE
    assert len(rig.run(20).seeds) == 1
    rig.handoff.configure(HandoffSettings(reseed_after_kidnap=True, seed_sigma_m=0.4))
    assert rig.run(2).seeds[1].covariance[0, 0] == pytest.approx(0.16)
