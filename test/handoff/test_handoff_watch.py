"""After the seed: watching, kidnaps, operators and requests."""

import numpy as np
import pytest
from support.handoff_rig import ELSEWHERE, HOME, Rig, blind, sees_both, sees_twin

from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.handoff import State


@pytest.fixture
def rig():
    return Rig(reseed_after_kidnap=True).run(5)


def test_a_healthy_amcl_is_watched_at_a_low_rate_and_left_alone(rig):
    rig.run(600, speed=0.3, turn=0.1)
    assert len(rig.seeds) == 1
    assert rig.states == [State.SEARCHING, State.LOCALIZED]
    assert rig.queries < 210


@pytest.mark.parametrize("camera", [blind, sees_both, sees_twin])
def test_amcl_is_healthy_only_while_the_last_look_has_confirmed_it(rig, camera):
    assert rig.handoff.hints.healthy
    assert not rig.run(4, camera).handoff.hints.healthy


@pytest.mark.parametrize("camera", [blind, sees_both])
def test_views_that_settle_nothing_are_no_disagreement(rig, camera):
    assert rig.run(60, camera, speed=0.3).states[-2:] == [State.LOCALIZED, State.UNVERIFIED]


def test_a_short_run_of_wrong_fixes_is_no_kidnap(rig):
    while rig.handoff.state is State.LOCALIZED:
        rig.run(0.1, sees_twin, speed=0.4)
    rig.run(1.5, sees_twin, speed=0.4).run(5, speed=0.4)
    assert rig.states[-2:] == [State.DISAGREEING, State.LOCALIZED]
    assert (len(rig.seeds), rig.handoff.kidnaps) == (1, 0)


@pytest.mark.parametrize("speed", [0.0, 0.3])
def test_a_kidnap_is_reported_and_repaired(rig, speed):
    rig.truth = ELSEWHERE
    rig.run(6, speed=speed)
    assert rig.states[-3:] == [State.DISAGREEING, State.KIDNAPPED, State.LOCALIZED]
    assert (len(rig.seeds), rig.handoff.kidnaps) == (2, 1)
    np.testing.assert_allclose(rig.amcl_from_odom @ rig.odom, rig.truth, atol=1e-9)


def test_being_turned_round_is_a_kidnap(rig):
    rig.truth = HOME @ planar_pose(0, 0, 1.5)
    assert len(rig.run(6).seeds) == 2


def test_nothing_is_seeded_while_the_robot_is_being_carried(rig):
    for _ in range(100):
        rig.truth = planar_pose(0.07, 0, 0) @ rig.truth
        rig.run(0.1)
    assert len(rig.seeds) == 1
    np.testing.assert_allclose(rig.run(4).seeds[1].pose, rig.truth, atol=1e-9)


def test_by_default_a_kidnap_is_only_reported():
    rig = Rig().run(5)
    rig.truth = ELSEWHERE
    rig.run(60, speed=0.2)
    assert (rig.handoff.state, len(rig.seeds), rig.handoff.kidnaps) == (State.KIDNAPPED, 1, 1)
    assert "relocalize" in rig.handoff.detail
    rig.set_amcl(rig.truth)
    assert rig.run(4).handoff.state is State.LOCALIZED


def test_a_kidnap_into_a_look_alike_aisle_waits_until_the_robot_has_left_it(rig):
    rig.truth = ELSEWHERE
    rig.run(20, sees_both, speed=0.2)
    assert (rig.handoff.state, len(rig.seeds)) == (State.DISAGREEING, 1)
    assert len(rig.run(5, speed=0.4).seeds) == 2


def test_a_kidnap_out_of_a_look_alike_aisle_needs_no_motion(rig):
    rig.run(20, sees_both, speed=0.3).truth = ELSEWHERE
    assert len(rig.run(6).seeds) == 2


def test_a_click_ends_the_search():
    rig = Rig().run(1, blind)
    rig.click(ELSEWHERE)
    assert not rig.run(60, speed=0.2).seeds


def test_a_click_stops_retries():
    rig = Rig()
    rig.amcl_answers = False
    rig.run(1).handoff.on_operator_pose(rig.now)
    assert (len(rig.run(60).seeds), rig.handoff.state) == (1, State.OPERATOR)


def test_a_click_is_disputed_but_never_overruled(rig):
    rig.click(ELSEWHERE)
    rig.run(120, speed=0.3)
    assert (rig.handoff.state, len(rig.seeds)) == (State.KIDNAPPED, 1)


def test_reseeding_resumes_once_the_camera_has_vouched_for_the_click(rig):
    rig.click(HOME @ planar_pose(0.1, 0, 0))
    assert rig.run(4).handoff.state is State.LOCALIZED
    rig.truth = ELSEWHERE
    assert len(rig.run(6).seeds) == 2


def test_a_request_succeeds_once_amcl_has_taken_the_seed(rig):
    rig.click(ELSEWHERE)
    rig.handoff.relocalize(rig.now)
    assert rig.handoff.outcome is None
    assert rig.run(1).handoff.outcome.success
    assert "x 2.00 m, y 1.00 m" in rig.handoff.outcome.message
    assert len(rig.seeds) == 2


@pytest.mark.parametrize(
    ("camera", "reason"),
    [
        (blind, Reason.FEATURELESS.explanation),
        (sees_both, Reason.AMBIGUOUS.explanation),
        (None, "waiting for an image"),
    ],
)
def test_a_failed_request_says_why_and_does_not_seed_later(rig, camera, reason):
    rig.handoff.relocalize(rig.now)
    outcome = rig.run(10.2, camera).handoff.outcome
    assert (outcome.success, outcome.message) == (False, reason)
    assert len(rig.run(20, speed=0.3).seeds) == 1


@pytest.mark.parametrize(("missing", "words"), [("listener", "nothing subscribes"), ("amcl_answers", "not confirmed")])
def test_a_request_fails_without_amcl(missing, words):
    rig = Rig()
    setattr(rig, missing, False)
    rig.handoff.relocalize(rig.now)
    outcome = rig.run(10.2).handoff.outcome
    assert not outcome.success
    assert words in outcome.message


@pytest.mark.parametrize("interrupt", [lambda rig: rig.click(ELSEWHERE), lambda rig: rig.handoff.reset()])
def test_an_interrupted_request_is_answered(rig, interrupt):
    rig.handoff.relocalize(rig.now)
    interrupt(rig)
    assert not rig.handoff.outcome.success


def test_after_time_jumps_back_it_starts_again(rig):
    rig.handoff.reset()
    rig.now, rig.truth = 1.0, ELSEWHERE
    assert rig.run(1).seeds[1].stamp <= 2.0
