"""That the terms measure what their names say, on rendered views."""

import numpy as np
import pytest
from support.scenes import camera_pose, write_scene
from support.tracking import picture

from dmt_loc_ros import BuildSettings, Localizer, build_map
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.core.view import View
from dmt_loc_ros.demo import robot
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.map_network import load_feature_kind
from dmt_loc_ros.localization.repeats import site_repeats
from dmt_loc_ros.localization.scene import Scene

HALL, OFFICE = planar_pose(3.6, 4.2, np.pi), planar_pose(6.0, 7.0, 0.3)


@pytest.fixture(scope="module")
def localizer(rendered_map):
    return Localizer(rendered_map)


def terms_of(localizer, image):
    answer = localizer.answer(localizer.describe([View(image, robot.CAMERA)]), 0.0)
    return max(answer.terms, key=lambda terms: terms["evidence"])


def test_the_rest_of_the_view_speaks_against_one_familiar_object(localizer):
    pasted, window = picture(OFFICE), np.s_[90:270, 130:350]
    pasted[window] = picture(HALL)[window]
    whole, part = terms_of(localizer, picture(HALL)), terms_of(localizer, pasted)
    assert part["missing"] > whole["missing"] + 0.2 and part["rest"] < whole["rest"] - 0.1
    assert part["similar"] < whole["similar"] - 0.15
    assert part["height"] < whole["height"]
    assert part["rim"] == 0 < whole["rim"]


def test_a_picture_has_a_frame_and_a_view_that_is_hidden_on_one_side_has_none(localizer):
    pictured, hidden, window = picture(OFFICE), picture(HALL), np.s_[40:, 50:-50]
    pictured[window], hidden[:, :160] = picture(HALL)[window], picture(OFFICE)[:, :160]
    whole, pictured, hidden = (terms_of(localizer, image) for image in (picture(HALL), pictured, hidden))
    assert hidden["cut_off"] > whole["cut_off"] + 1
    assert pictured["strange_frame"] > max(hidden["strange_frame"], whole["strange_frame"]) + 0.08


def test_a_room_has_depth_and_a_bookcase_has_none(localizer):
    before_books, window = planar_pose(1.5, 2.6, np.pi), np.s_[30:270, 110:370]
    books = picture(OFFICE)
    books[window] = picture(before_books)[window]
    room, books = terms_of(localizer, picture(HALL)), terms_of(localizer, books)
    assert room["before"] > books["before"] + 1.5
    assert books["behind"] < np.log(0.03)


def test_a_build_stores_the_repeats_that_opening_an_older_map_measures(localizer):
    stored = localizer.map
    scene = Scene(stored, load_feature_kind(stored))
    measured = site_repeats(stored, scene, LandmarkIndex(scene))
    assert stored.info.calibration.gate["repeat_share"] == pytest.approx(measured, abs=0.1)


def test_a_site_that_holds_a_room_twice_has_more_repeats(localizer, tmp_path):
    steps = np.arange(0.5, 8)
    poses = [*map(camera_pose, range(8)), *(planar_pose(0, 30, 0.5) @ camera_pose(step) for step in steps)]
    twice = write_scene(tmp_path / "twice", [*range(8), *steps], poses=poses)
    info = build_map([twice], tmp_path / "map", BuildSettings(train=False))
    assert info.calibration.gate["repeat_share"] > localizer.repeats + 0.3
