"""Which frames add enough to become keyframes."""

import numpy as np
import pytest
from support.tracking import bare_wall, picture

from dmt_loc_ros import BuildSettings
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo import robot
from dmt_loc_ros.mapping.ingest import novelty
from dmt_loc_ros.mapping.ingest.novelty import Novelty

TOWARDS_A_FAR_WALL = [planar_pose(5.4 - 0.11 * step, 4.2, np.pi) for step in range(11)]
PAST_A_NEAR_WALL = [planar_pose(2.5 + 0.11 * step, 4.65, np.pi / 2) for step in range(11)]
ON_THE_SPOT = [planar_pose(4.6, 4.1, np.pi + 0.1 * step) for step in range(11)]


@pytest.fixture(autouse=True)
def thinned_from_the_start(monkeypatch):
    monkeypatch.setattr(novelty, "ALWAYS_TAKEN", 1)


def taken(route, photograph=picture, **settings):
    chooser = Novelty(BuildSettings(**settings))
    frames = [Frame(0.0, None, robot.CAMERA, None, pose @ robot.BASE_FROM_CAMERA) for pose in route]
    return sum(chooser.take(frame, photograph(pose)) for frame, pose in zip(frames, route, strict=True))


def test_a_view_that_hardly_changes_gives_few_keyframes():
    assert 3 <= taken(TOWARDS_A_FAR_WALL) <= 5


@pytest.mark.parametrize("route", [PAST_A_NEAR_WALL, ON_THE_SPOT])
def test_near_things_and_turns_give_all(route):
    assert taken(route) == len(route)


def test_a_robot_that_fills_half_of_its_own_view_hides_no_change():
    def half_hidden(pose):
        return np.vstack([picture(pose)[:180], picture(ON_THE_SPOT[0])[180:]])

    assert taken(PAST_A_NEAR_WALL, half_hidden) == len(PAST_A_NEAR_WALL)


def test_bare_views_are_all_kept():
    assert taken(TOWARDS_A_FAR_WALL, lambda pose: np.full_like(bare_wall(), 200)) == len(TOWARDS_A_FAR_WALL)


@pytest.mark.parametrize("settings", [{"keyframe_distance_m": 0.1}, {"tokens_only": True}])
def test_a_given_distance_and_a_tokens_only_map_are_not_thinned(settings):
    assert taken(TOWARDS_A_FAR_WALL, **settings) == len(TOWARDS_A_FAR_WALL)


def test_a_short_drive_is_not_thinned(monkeypatch):
    monkeypatch.undo()
    assert taken(TOWARDS_A_FAR_WALL) == len(TOWARDS_A_FAR_WALL)
