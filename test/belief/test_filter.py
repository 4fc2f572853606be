"""The belief, on observations that are made up. The robot drives along x."""

from dataclasses import replace

import numpy as np
import pytest

from dmt_loc_ros.belief.disturbances import OdometryResets
from dmt_loc_ros.belief.filter import MOST_HYPOTHESES, Belief
from dmt_loc_ros.belief.hypothesis import Observation
from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.core.transforms import planar_pose, transform_points

TIGHT = np.diag([0.02, 0.02, 0.02, 0.005, 0.005, 0.005]) ** 2
TWIN, FAR = planar_pose(0, 3, 0), planar_pose(-20, 7, 2.0)
STRONG, WEAK = 7.0, 3.0


class Robot:
    def __init__(self):
        self.belief, self.x, self.stamp = Belief(), 0.0, 0.0

    def sees(self, recognition=STRONG, at=None, shelf=None, floor="", **evidence):
        """`at` takes the true pose to the one observed. The landmarks are those ahead, or else of one fixed shelf."""
        at, ahead = np.eye(4) if at is None else at, np.floor(self.x if shelf is None else shelf)
        points = np.random.default_rng(int(ahead)).uniform([ahead + 2, -1, 0], [ahead + 2.2, 1, 1], (100, 3))
        fix = Fix(self.stamp, at @ planar_pose(self.x, 0, 0), TIGHT, planar_pose(self.x, 0, 0), floor)
        return Observation(fix, recognition, **{"agreement": 5.0} | evidence, landmarks=transform_points(at, points))

    def contradicts(self, at=None, agreement=-4.0):
        return replace(self.sees(-9.0, at, agreement=agreement), landmarks=np.empty((0, 3)))

    def step(self, views=lambda robot: [robot.sees()], metres=0.0, count=1, **options):
        for _ in range(count):
            self.x, self.stamp = self.x + metres, self.stamp + 0.25
            self.belief = self.belief.predicted(self.stamp, planar_pose(self.x, 0, 0)).weighed(views(self), **options)
        return self

    def is_sure_of(self, at=None):
        sure, truth = self.belief.read().accepted, (np.eye(4) if at is None else at) @ planar_pose(self.x, 0, 0)
        return sure is not None and np.allclose(sure.fix.pose, truth, atol=0.01)

    @property
    def reason(self):
        return self.belief.read().reason


def nothing(robot):
    return []


def both_twins(robot):
    return [robot.sees(), robot.sees(at=TWIN)]


@pytest.fixture
def driven():
    return Robot().step(metres=0.25, count=16)


def test_one_image_is_the_belief_after_one_step():
    assert Robot().step(lambda robot: [robot.sees(WEAK)]).belief.read().probability == pytest.approx(
        1 / (1 + np.exp(-WEAK))
    )
    assert Robot().step().is_sure_of()
    assert Robot().step(both_twins).reason is Reason.AMBIGUOUS
    assert Robot().step(nothing).reason is Reason.UNKNOWN_PLACE


@pytest.mark.parametrize(("metres", "changed"), [(0, False), (0.02, False), (0, True)])
def test_the_same_landmarks_do_not_convince_by_being_seen_often(metres, changed):
    robot = Robot().step(lambda robot: [robot.sees(WEAK, shelf=2)], metres, 100, changed=changed)
    assert robot.reason is Reason.UNCONFIRMED


def test_new_landmarks_add_up():
    assert Robot().step(lambda robot: [robot.sees(WEAK)], 0.25, 12).is_sure_of()


def test_a_lucky_frame_does_not_speak_for_the_others_of_its_view():
    assert (
        Robot().step(lambda robot: [robot.sees(5.0)]).step(lambda robot: [robot.sees(WEAK)]).reason
        is Reason.UNCONFIRMED
    )


def test_a_look_alike_in_an_unmapped_view_does_not_outweigh_a_pose_that_fitted_for_metres(driven):
    assert driven.step(lambda robot: [robot.sees(at=FAR, shelf=8)], 0.25, 12).is_sure_of()


def test_a_robot_keeps_its_aisle_among_twins_though_people_pass(driven):
    for _ in range(10):
        driven.step(both_twins, 0.25, 2).step(lambda robot: [robot.contradicts()], changed=True)
        assert driven.reason is not None
        assert driven.step(both_twins, changed=True).step(both_twins).is_sure_of()


def test_driving_between_twins_that_fit_alike_never_settles_them():
    assert Robot().step(both_twins, 0.25, 100).reason is Reason.AMBIGUOUS


def test_a_kidnap_is_believed_at_once_where_the_old_pose_is_contradicted(driven):
    assert driven.step(lambda robot: [robot.contradicts(), robot.sees(at=FAR)], changed=True).is_sure_of(FAR)


def test_elsewhere_it_takes_new_landmarks(driven):
    def views(robot):
        return [robot.sees(6.0, FAR)]

    assert driven.step(views, changed=True).step(views, count=50).reason is Reason.AMBIGUOUS
    assert driven.step(views, 0.25, 8).is_sure_of(FAR)


def test_a_scene_change_leaves_a_doubt_until_a_view_agrees(driven):
    assert driven.step(nothing, count=20).is_sure_of()
    assert not driven.step(nothing, changed=True).step(nothing, count=20).is_sure_of()
    assert driven.step().is_sure_of()


def test_a_scene_change_may_be_a_ride_to_any_floor_that_looks_the_same(driven):
    def floors(robot):
        return [robot.sees(shelf=4), robot.sees(shelf=4, floor="attic")]

    assert driven.step(floors, count=5).is_sure_of()
    assert driven.step(floors, changed=True).step(floors, count=5).reason is Reason.AMBIGUOUS


def test_it_is_none_to_a_floor_that_the_view_contradicts(driven):
    def floors(robot):
        return [robot.sees(WEAK), robot.sees(-9.0, floor="attic", agreement=-3.0)]

    assert driven.step(floors, changed=True).is_sure_of()


@pytest.mark.parametrize("zoom", [0.0, 3.0, 8.0], ids=["on the robot", "on a wall", "small, on a near wall"])
def test_a_picture_is_not_believed_once_the_robot_has_moved_nor_after_it_stops(zoom):
    def picture(robot):
        seen = robot.sees(shelf=20)
        return [replace(seen, fix=replace(seen.fix, pose=planar_pose(zoom * robot.x, 0, 0)))]

    robot = Robot().step(picture).step(picture, 0.1, 4)
    for metres in [0.1] * 12 + [0.0] * 20:
        assert robot.step(picture, metres).reason is not None


def test_a_picture_that_gives_another_place_in_each_frame_is_not_believed():
    def picture(robot):
        seen = robot.sees(shelf=20)
        refuted = [replace(robot.contradicts(), fix=one.fix) for one in robot.belief.hypotheses]
        return [replace(seen, fix=replace(seen.fix, pose=planar_pose(15 * robot.x, 0, 0))), *refuted]

    robot = Robot().step(picture).step(picture, 0.1, 5)
    assert robot.step(picture, count=10).reason is not None


@pytest.mark.parametrize("lost_to", ["as_picture", "as_object"])
@pytest.mark.parametrize("between", [nothing, lambda robot: [robot.sees(-4.0, planar_pose(-robot.x, 0, 0))]])
def test_a_small_picture_is_remembered_when_it_later_fills_the_view(lost_to, between):
    def small(robot):
        return [robot.sees(-4.0, planar_pose(-robot.x, 0, 0), shelf=20, **{lost_to: 11.0})]

    def large(robot):
        return [robot.sees(at=planar_pose(1.2 - robot.x, 0, 0), shelf=20)]

    robot = Robot().step(small).step(small, 0.1, 4).step(between, 0.1)
    assert robot.step(large, 0.1, changed=True).step(large, count=10).reason is not None


def test_a_robot_that_is_carried_closer_to_the_same_landmarks_does_not_take_them_for_a_picture():
    robot = Robot().step(lambda robot: [robot.sees(shelf=20)], 0.1, 4).step(nothing, changed=True)
    closer = planar_pose(2, 0, 0)

    def views(robot):
        seen = robot.sees(shelf=20)
        return [robot.contradicts(), replace(seen, fix=replace(seen.fix, pose=closer @ seen.fix.pose))]

    assert robot.step(views, changed=True).step(views).is_sure_of(closer)


def test_the_rough_pose_from_one_object_does_not_make_a_picture_of_a_track(driven):
    assert driven.step(lambda robot: [robot.sees(-1.0, planar_pose(0, 0.4, 0), as_object=7.0)], 0.25, 2).is_sure_of()


def test_a_view_that_may_be_a_picture_is_believed_once_it_has_moved_as_the_robot_has():
    def mostly_hidden(robot):
        return [robot.sees(-4.0, shelf=2, as_picture=11.0)]

    def picture_on_the_robot(robot):
        return [replace(seen, fix=replace(seen.fix, pose=np.eye(4))) for seen in mostly_hidden(robot)]

    assert not Robot().step(mostly_hidden, count=20).belief.read().accepted
    assert Robot().step(mostly_hidden, 0.1, 8).is_sure_of()
    assert not Robot().step(picture_on_the_robot, 0.1, 30).belief.read().accepted


def test_wheels_that_have_slipped_are_forgiven_once_they_grip_again(driven):
    def views(robot):
        return [robot.sees(at=planar_pose(-0.4, 0, 0), shelf=4)]

    assert driven.step(views, 0.4).reason is not None
    assert driven.step(views, 0.25, 5).is_sure_of(planar_pose(-0.4, 0, 0))


def test_a_pose_that_jumps_about_gets_the_covariance_to_match(driven):
    sure = driven.step(lambda robot: [robot.sees(at=planar_pose(0, 0.3, 0))]).belief.read().accepted
    assert sure.fix.sigmas[0] > 0.25


def test_a_weak_view_does_not_drag_a_better_pose_away(driven):
    assert driven.step(lambda robot: [robot.sees(1.0, planar_pose(0, 0.4, 0))], 0.1, 10).is_sure_of()


def test_a_scene_change_that_leaves_the_landmarks_in_view_is_no_kidnap(driven):
    def look_alike(robot):
        return [robot.sees(WEAK, FAR, shelf=8)]

    assert driven.step(look_alike).step(look_alike, 0.1, 5, changed=True).is_sure_of()


def test_a_weak_agreement_is_counted_once_against_a_kidnap(driven):
    driven.step(nothing, changed=True)
    assert not driven.step(lambda robot: [robot.contradicts(agreement=0.5)], count=50).is_sure_of()


def test_a_lift_is_noticed_though_half_of_the_old_floor_still_agrees(driven):
    def floors(robot):
        return [robot.sees(shelf=4, refutation=4.0), robot.sees(shelf=4, floor="attic")]

    assert not driven.step(floors).belief.read().accepted
    assert driven.step(floors, 0.25, 8).belief.read().accepted.fix.floor == "attic"


def test_a_rival_that_is_contradicted_stops_being_one():
    robot = Robot().step(both_twins)
    assert robot.step(lambda robot: [robot.sees(), robot.contradicts(TWIN, -3.0)], count=2).is_sure_of()


def test_a_vague_pose_is_taken_over_by_what_is_recognised_within_its_spread(driven):
    drifted = planar_pose(0, 0.9, 0)
    assert driven.step(nothing, 0.25, 60).step(lambda robot: [robot.sees(at=drifted)]).is_sure_of(drifted)


def test_the_scan_alone_never_adds_up_to_a_pose():
    assert Robot().step(lambda robot: [robot.sees(-9.0, agreement=0.0, scan=3.5)], 0.25, 100).reason is not None


def test_hypotheses_that_are_dropped_still_count_against_the_rest():
    robot = Robot().step(lambda robot: [robot.sees(at=planar_pose(0, 3 * aisle, 0)) for aisle in range(10)])
    assert len(robot.belief.hypotheses) == MOST_HYPOTHESES
    assert robot.belief.read().probability == pytest.approx(0.1, abs=0.001)


@pytest.mark.parametrize(("period_s", "speed"), [(0.02, 0.5), (0.5, 0.5), (0.2, 12.0)], ids=["50 Hz", "2 Hz", "a car"])
def test_a_step_that_no_robot_could_drive_is_a_reset(period_s, speed):
    resets, stamps = OdometryResets(), np.arange(0, 20, period_s)
    assert not any(resets.see(stamp, planar_pose(speed * min(stamp, 10), 0, 0)) for stamp in stamps)
    assert resets.see(20, planar_pose(0.1, 0, 0))
