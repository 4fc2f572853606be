"""Set-ups that a build must refuse by their own cause, and sound ones that are much like them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.faulty import drive, mended, picture
from support.networks import place
from support.scenes import camera_pose, turned

from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import compose, invert, perturb, planar_pose
from dmt_loc_ros.demo.renderer import render
from dmt_loc_ros.demo.robot import BASE_FROM_CAMERA, CAMERA, LINK_FROM_OPTICAL
from dmt_loc_ros.geometry.mount_slip import likeliest_slip
from dmt_loc_ros.geometry.self_calibration import FINEST_NOISE
from dmt_loc_ros.mapping.calibrate.gross_faults import SLIP_SIGMAS, require_explained
from dmt_loc_ros.mapping.calibrate.self_calibration import Sample


@pytest.mark.parametrize(("size", "steps"), [((240, 180), range(0, 30, 2)), ((960, 720), [0, 2, 4])])
def test_the_matrix_of_another_image_size_is_refused(tmp_path, size, steps):
    camera = CAMERA.resized(*size).model_copy(update={"width": 480, "height": 360})
    with pytest.raises(SourceError, match=r"does not fit these 480x360 images: .* about (243x178|971x712)"):
        mended(drive(camera=camera, steps=steps), tmp_path)


def test_images_that_are_cropped_to_one_side_keep_their_principal_point(tmp_path):
    camera = CAMERA.model_copy(update={"width": 330, "height": 250})
    run = mended(drive(camera=camera, image=lambda step: picture(step)[:250, :330].copy()), tmp_path)
    assert run.notes == ()


def test_mirrored_images_are_refused_on_level_ground(tmp_path):
    with pytest.raises(SourceError, match="they are mirrored from left to right"):
        mended(drive(image=lambda step: picture(step)[:, ::-1].copy()), tmp_path)


@pytest.mark.parametrize("wrong", ["mirrored", "upside down"])
def test_the_floor_tells_a_level_camera_that_is_mirrored_from_one_that_is_upside_down(tmp_path, wrong):
    def pose(step):
        return planar_pose(*place(step)) @ compose(LINK_FROM_OPTICAL[:3, :3], [0.1, 0, 0.3])

    axes = 1 if wrong == "mirrored" else (0, 1)
    frames = drive(image=lambda step: np.flip(render(pose(step), CAMERA)[0], axes).copy(), pose=pose)
    try:
        said = {note.kind: note.message for note in mended(frames, tmp_path).notes}["mount"]
    except SourceError as refusal:
        said = str(refusal)
    assert f"are {wrong}" in said


def rolled(step):
    return 12 * np.sin(step / 3)


def test_a_camera_that_rolls_shows_a_mirror_from_top_to_bottom(tmp_path):
    def image(step):
        roll = cv2.getRotationMatrix2D((CAMERA.cx, CAMERA.cy), rolled(step), 1.0)
        return np.flip(cv2.warpAffine(picture(step), roll, (480, 360)), 0).copy()

    with pytest.raises(SourceError, match="they are mirrored from top to bottom"):
        mended(drive(image=image, pose=lambda step: turned(camera_pose(step), "z", rolled(step))), tmp_path)


def test_poses_that_no_correction_explains_are_refused(tmp_path):
    sample = Sample((run := mended(drive(), tmp_path, tokens_only=True)).route, Correction())
    require_explained(run, sample, Correction())
    with pytest.raises(SourceError, match="no lens, mount or time offset explains it"):
        require_explained(run, sample, Correction(turn=turned(np.eye(4), "z", 180)))


def test_a_mount_that_slips_is_refused_with_the_time(tmp_path):
    def pose(step):
        return camera_pose(step) if step < 15 else turned(camera_pose(step), "x", 7)

    with pytest.raises(SourceError, match=r"turned by about 7° on its mount between 3\.50 s and 4\.00 s"):
        mended(drive(pose=pose, mount=BASE_FROM_CAMERA), tmp_path)


def test_a_localizer_whose_heading_goes_wrong_is_no_slip(tmp_path):
    frames = [replace(frame, odom_from_camera=frame.map_from_camera) for frame in drive(mount=BASE_FROM_CAMERA)]
    frames[8:] = [replace(frame, map_from_camera=turned(frame.map_from_camera, "y", 5)) for frame in frames[8:]]
    assert len(mended([replace(frame, at_offset=None) for frame in frames], tmp_path).route) == len(frames)


def route(count=40):
    steps = [planar_pose(0.3, 0, 0.15 * np.sin(step / 4)) for step in range(count)]
    return np.array([np.linalg.multi_dot([np.eye(4), *steps[: n + 1]]) for n in range(count)]) @ BASE_FROM_CAMERA


def slip_of(seen, given, links=None):
    given = perturb(given, np.random.default_rng(0).normal(0, [0.005] * 3 + [0.002] * 3, (len(given), 6)))
    return likeliest_slip(seen, given, np.arange(len(seen) - 1) if links is None else links, FINEST_NOISE, True)


def test_a_slip_shows_also_where_its_own_step_was_not_looked_at():
    seen = route()
    seen[20:] = [turned(pose, "y", 6) for pose in seen[20:]]
    slip = slip_of(seen, route(), np.delete(np.arange(39), 19))
    assert slip.after == 19 and slip.turn_deg == pytest.approx(6, abs=1) and slip.sigmas > 2 * SLIP_SIGMAS


@pytest.mark.parametrize("axis", ["x", "y"], ids=["a ramp that odometry lacks", "a jump of the heading"])
def test_a_turn_of_the_whole_robot_is_no_slip(axis):
    seen = route()
    seen[20:] = turned(seen[20], axis, 6) @ invert(seen[20]) @ seen[20:]
    assert slip_of(seen, route()).sigmas < SLIP_SIGMAS / 2
