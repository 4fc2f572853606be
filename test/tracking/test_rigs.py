"""A front and a rear camera that are not synchronised, from bag to map to poses."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.tracking import frame, is_at, moment, picture, tracker_of

from dmt_loc_ros import BuildSettings, Localizer, SettingsError, SourceError, SourceSettings, build_map
from dmt_loc_ros.core.moment import Moment, moments
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.drives import follow
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.evaluation.evaluation import evaluate_map
from dmt_loc_ros.sources.masks import read_masks
from dmt_loc_ros.sources.opening import open_source

BOTH = SourceSettings(image_topic="/camera/image_raw, /rear/image_raw")
WEST, EAST = planar_pose(3.0, 4.2, np.pi), planar_pose(3.0, 4.2, 0.0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    bag = write_bag(follow([(4.2, 4.0), (3.0, 4.3), (1.5, 4.0)]), folder / "bag", image_hz=2.5, rear=True)
    build_map([bag], folder / "map", BuildSettings(train=False), BOTH)
    return folder


@pytest.fixture(scope="module")
def tracker(folder):
    return tracker_of({"": folder / "map"}, sequence=False)


def test_one_drive_covers_both_directions(tracker):
    assert [run.cameras[0].frame for run in tracker.localizer.map.info.runs] == ["camera_optical", "rear_optical"]
    assert is_at(tracker.update(moment(WEST)), WEST) and is_at(tracker.update(moment(EAST)), EAST)


@pytest.mark.parametrize("blocked", ["front", "rear"])
@pytest.mark.parametrize("image", [robot.covered(np.random.default_rng(0)), picture(planar_pose(6, 7, 0)), np.zeros(3)])
def test_one_camera_does_when_the_other_is_covered_blocked_or_broken(tracker, blocked, image):
    earlier = WEST @ planar_pose(-0.1, 0, -0.1)
    rear = frame(earlier, 0.0, image if blocked == "rear" else None, mount=robot.BASE_FROM_REAR_CAMERA, name="rear")
    estimate = tracker.update(Moment((rear, frame(WEST, 0.2, image if blocked == "front" else None))))
    assert is_at(estimate, WEST, 0.05) and (estimate.stamp, estimate.frame) == (0.2, "base_link")


def test_a_bag_gives_one_pose_for_each_moment(folder):
    bag = write_bag(follow([(2.2, 4.2), (3.6, 4.1)]), folder / "back", image_hz=2, rear=True)
    trials = evaluate_map(Localizer(folder / "map"), open_source(bag, BOTH)).trials
    assert 2 * len(trials) - open_source(bag, BOTH).count in (0, 1)
    assert all(is_at(trial.estimate, trial.truth, 0.05) for trial in trials)


def test_a_dead_camera_is_a_warning_and_two_are_an_error(folder):
    source = open_source(folder / "bag", SourceSettings(image_topic="/camera/image_raw,/side/image"))
    assert {one.names.camera for one in source.frames()} == {"camera_optical"}
    assert "/side/image is left out" in source.warnings[0]
    with pytest.raises(SourceError, match=r"/left is left out.*/right is left out"):
        open_source(folder / "bag", SourceSettings(image_topic="/left,/right"))


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"image_topic": "/a,/a"}, SettingsError, "each camera once"),
        ({"image_topic": "/a,"}, SettingsError, "each camera once"),
        ({"image_topic": ",".join("abcdefghi")}, SettingsError, "the limit is 8"),
        ({"camera_info_topic": "/camera/camera_info"}, SettingsError, "as many entries"),
        ({"camera_frame_id": ",camera_optical"}, SourceError, "both name the frame"),
    ],
)
def test_a_rig_that_is_named_wrongly_is_refused(folder, settings, error, words):
    with pytest.raises(error, match=words):
        list(open_source(folder / "bag", BOTH.model_copy(update=settings)).frames())


def test_frames_are_joined_only_where_the_motion_between_them_is_known():
    def sizes(stamps, odometry=True):
        frames = [frame(WEST, stamp, np.zeros(3), name="ab"[index % 2]) for index, stamp in enumerate(stamps)]
        frames = frames if odometry else [replace(one, odom_from_camera=None) for one in frames]
        return [len(one.frames) for one in moments(frames)]

    assert sizes([0, 0.1, 0.2, 0.3]) == [2, 2] and sizes([0, 0.9]) == [1, 1]
    assert sizes([0, 0.1], odometry=False) == [1, 1] and sizes([0, 0.001], odometry=False) == [2]


def test_a_folder_of_masks_has_one_for_each_camera(tmp_path):
    with pytest.raises(SettingsError, match="holds no mask"):
        read_masks(str(tmp_path))
    cv2.imwrite(str(tmp_path / "robot1_rear.png"), np.uint8([[0, 255]]))
    assert read_masks(str(tmp_path))("robot1/rear").share == 0.5 and read_masks(str(tmp_path))("front") is None
