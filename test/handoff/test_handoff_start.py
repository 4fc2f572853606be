"""From switching on to a confirmed seed."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from support.handoff_rig import ELSEWHERE, HOME, TIGHT, Rig, blind, sees, sees_both, sees_twin

from dmt_loc_ros.core.estimate import Basis, Estimate, Reason
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.handoff import Handoff, HandoffSettings, State


def test_a_standing_robot_is_seeded_once_within_a_second():
    rig = Rig().run(1)
    assert rig.handoff.state is State.LOCALIZED
    (seed,) = rig.run(60).seeds
    np.testing.assert_allclose(seed.pose, HOME, atol=1e-9)


def test_the_best_guess_of_a_rejected_view_never_seeds():
    rig = Rig().run(30, lambda stamp, truth: Estimate(stamp, Reason.UNCONFIRMED, "base", truth, TIGHT), speed=0.3)
    assert not rig.seeds
    assert rig.handoff.detail == Reason.UNCONFIRMED.explanation


def test_one_stray_fix_does_not_seed():
    rig = Rig().run(0.1, sees_twin).run(5, blind)
    assert not rig.seeds
    (seed,) = rig.run(3).seeds
    np.testing.assert_allclose(seed.pose, HOME, atol=1e-9)


@pytest.mark.parametrize("between", [blind, sees_both, sees_twin])
def test_only_fixes_in_a_row_repeat_each_other(between):
    cameras = itertools.cycle([sees, between])
    assert not Rig().run(20, lambda *view: next(cameras)(*view)).seeds


def test_a_pose_that_only_odometry_carries_repeats_no_fix():
    assert not Rig().run(0.1).run(5, lambda *view: replace(sees(*view), basis=Basis.ODOMETRY)).seeds


@pytest.mark.parametrize(("speed", "glances", "seeds"), [(0.3, True, 0), (0, False, 0), (0, True, 1)])
def test_an_old_fix_seeds_only_a_standing_robot_whose_view_is_the_same(speed, glances, seeds):
    rig = Rig().run(6, None, speed)
    for _ in range(2):
        exposure = rig.now, rig.truth, rig.odom
        rig.run(6, None, speed)
        if glances:
            rig.handoff.on_glance(rig.now, {}, rig.odom)
        rig.handoff.on_estimate(rig.now, replace(sees(*exposure[:2]), latency_ms=6000), exposure[2])
    assert len(rig.run(0.1, None, speed).seeds) == seeds


def test_it_waits_for_a_subscriber_and_then_sends_the_present_pose():
    rig = Rig()
    rig.listener = False
    assert not rig.run(20, speed=0.2).seeds
    assert rig.handoff.state is State.WAITING_FOR_AMCL
    rig.listener = True
    (seed,) = rig.run(0.1, None, speed=0.2).seeds
    assert seed.stamp == rig.now
    np.testing.assert_allclose(seed.pose, rig.truth, atol=1e-9)


@pytest.mark.parametrize("camera", [blind, None])
def test_a_fix_from_before_the_camera_went_dark_is_not_sent(camera):
    rig = Rig()
    rig.listener = False
    rig.run(3).run(3, camera).listener = True
    assert not rig.run(5, camera).seeds


def test_unanswered_seeds_are_retried_ever_more_slowly_and_then_given_up():
    rig = Rig()
    rig.amcl_answers = False
    rig.run(200)
    np.testing.assert_allclose(np.diff([seed.stamp for seed in rig.seeds]), [2, 4, 8, 16], atol=0.21)
    assert rig.handoff.state is State.UNCONFIRMED


@pytest.mark.parametrize(("pose", "seeds"), [(HOME, 1), (ELSEWHERE, 2)])
def test_an_amcl_that_wakes_late_is_confirmed_or_seeded_again(pose, seeds):
    rig = Rig(seed_attempts=1)
    rig.amcl_answers = False
    rig.run(30).amcl_answers = True
    rig.set_amcl(pose)
    assert len(rig.run(2).seeds) == seeds
    assert rig.handoff.state is State.LOCALIZED


@pytest.mark.parametrize(("age", "pose"), [(5.0, HOME), (0.0, ELSEWHERE), (0.0, HOME * np.nan)])
def test_a_latched_distant_or_broken_amcl_pose_confirms_nothing(age, pose):
    rig = Rig()
    rig.amcl_answers = False
    rig.run(1).handoff.on_amcl(rig.now, rig.now - age, pose, TIGHT, rig.odom)
    assert rig.handoff.state is State.SEEDED


def test_an_amcl_pose_alone_does_not_mean_localized():
    rig = Rig()
    rig.set_amcl(ELSEWHERE)
    assert rig.run(10, blind).states == [State.SEARCHING]
    assert len(rig.run(1).seeds) == 1


def test_starting_beside_a_healthy_amcl_leaves_it_alone():
    rig = Rig()
    rig.handoff.on_amcl(rig.now, 3.0, HOME, TIGHT, None)
    assert not rig.run(10).seeds
    assert rig.handoff.state is State.LOCALIZED


def test_an_amcl_that_is_right_only_on_average_is_seeded():
    rig = Rig()
    rig.handoff.on_amcl(rig.now, rig.now, HOME, 9 * np.eye(6), rig.odom)
    assert len(rig.run(1).seeds) == 1


@pytest.mark.parametrize("after_s", [0.1, 5])
def test_basic_navigators_origin_is_not_an_operator(after_s):
    rig = Rig().run(after_s)
    rig.click(np.eye(4))
    assert rig.run(2).handoff.state is State.LOCALIZED
    np.testing.assert_allclose(rig.amcl_from_odom @ rig.odom, HOME, atol=1e-9)


def test_a_restarted_amcl_is_seeded_again():
    rig = Rig().run(5)
    rig.listener, rig.amcl_from_odom = False, None
    rig.run(5).listener = True
    assert len(rig.run(2).seeds) == 2


def test_a_slow_query_is_carried_to_the_newest_odometry():
    handoff, step = Handoff(HandoffSettings()), planar_pose(0.4, 0.1, 0.3)
    handoff.on_odometry(10.9, ELSEWHERE @ step)
    for stamp in (10.0, 10.1):
        handoff.on_estimate(stamp + 0.8, sees(stamp, HOME), ELSEWHERE)
    seed = handoff.poll(11.0, listener=True)
    assert seed.stamp == 10.9
    np.testing.assert_allclose(seed.pose, HOME @ step, atol=1e-9)


def test_without_any_odometry_the_seed_has_the_images_stamp():
    handoff = Handoff(HandoffSettings())
    for stamp in (10.0, 10.3):
        handoff.on_estimate(stamp, sees(stamp, HOME), None)
    assert handoff.poll(10.4, listener=True).stamp == 10.3
    handoff.on_amcl(10.5, 10.5, HOME, TIGHT, ELSEWHERE)
    assert handoff.state is State.LOCALIZED


def test_odometry_on_another_clock_is_named():
    handoff = Handoff(HandoffSettings())
    handoff.on_odometry(1.7e9, np.eye(4))
    for stamp in (10.0, 10.3):
        handoff.on_estimate(stamp, sees(stamp, HOME), None)
    assert handoff.poll(10.4, listener=True) is None
    assert "use_sim_time" in handoff.detail


def test_a_hopeless_search_slows_down():
    rig = Rig().run(40, blind)
    before = rig.queries
    assert 50 <= rig.run(60, blind).queries - before <= 60
