"""Each fault is put into a rendered drive, and its right value must come back."""

import cv2
import numpy as np
import pytest
from support.faulty import STEPS, drive, mended, picture
from support.scenes import camera_pose, jittered, turned

from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import compose, interpolate, invert, pose_from, quaternion_xyzw, separation
from dmt_loc_ros.demo.robot import BASE_FROM_CAMERA, CAMERA, LINK_FROM_OPTICAL
from dmt_loc_ros.geometry.self_calibration import OFFSET, TERMS
from dmt_loc_ros.mapping.calibrate.self_calibration import Sample

TRUTH = np.array([camera_pose(step) for step in STEPS])


def said(run):
    return {note.kind: note.message for note in run.notes}


def assert_true_poses(run):
    metres, degrees = separation(np.array([keyframe.given_pose for keyframe in run.route]), TRUTH)
    assert metres.max() < 0.015 and degrees.max() < 0.6


def test_a_sound_camera_is_left_alone(tmp_path):
    run = mended(drive(), tmp_path)
    assert run.notes == () and run.record.cameras[0].refined is None
    np.testing.assert_allclose([keyframe.given_pose for keyframe in run.route], TRUTH, atol=1e-6)


def noisy_pose(seed, late_steps=0.0):
    """As a function of the step, from samples as sparse as the images, which are that much earlier than they."""
    noisy = jittered([camera_pose(step - late_steps) for step in range(-6, 38, 2)], seed)

    def pose(step):
        index, fraction = divmod((step + late_steps + 6) / 2, 1)
        return interpolate(noisy[int(index)], noisy[int(index) + 1], fraction)

    return pose


@pytest.mark.parametrize(("seed", "late_steps"), [(0, 0.0), (1, 0.0), (2, 0.5)])
def test_noisy_poses_are_no_fault_of_the_camera(tmp_path, seed, late_steps):
    assert mended(drive(pose=noisy_pose(seed, late_steps)), tmp_path).notes == ()


def test_a_fit_that_starts_between_noisy_poses_comes_back_to_no_offset(tmp_path):
    """Halfway between them, interpolation has halved their noise. That must not pass for a time offset."""
    sample = Sample(mended(drive(pose=noisy_pose(3)), tmp_path, tokens_only=True).route, Correction())
    solution = sample.solved(-0.25 * np.eye(TERMS)[OFFSET[0]], fixed_mount=True)
    assert abs(solution.refitted(np.ones(TERMS, dtype=bool)).terms[OFFSET[0]]) < 0.1


def test_noisy_poses_do_not_hide_a_long_focal_length(tmp_path):
    camera = CAMERA.model_copy(update={"fx": 1.3 * 322, "fy": 1.3 * 321})
    run = mended(drive(camera=camera, pose=noisy_pose(0)), tmp_path)
    assert said(run).keys() == {"calibration"} and run.correction.camera.fx == pytest.approx(322, rel=0.05)


@pytest.mark.parametrize("factor", [0.4, 0.75, 1.08, 2.0])
def test_the_focal_length(tmp_path, factor):
    run = mended(drive(camera=CAMERA.model_copy(update={"fx": factor * 322, "fy": factor * 321})), tmp_path)
    assert (run.correction.camera.fx, run.correction.camera.fy) == pytest.approx((322, 321), rel=0.01)
    assert run.route[0].camera == run.correction.camera
    assert said(run).keys() == {"calibration"} and f"not {factor * 322:.1f}" in said(run)["calibration"]


def test_the_principal_point(tmp_path):
    run = mended(drive(camera=CAMERA.model_copy(update={"cx": CAMERA.cx + 35, "cy": CAMERA.cy - 25})), tmp_path)
    assert (run.correction.camera.cx, run.correction.camera.cy) == pytest.approx((CAMERA.cx, CAMERA.cy), abs=4)
    assert said(run).keys() == {"calibration"}


def test_distortion_that_the_calibration_lacks(tmp_path):
    lens = CAMERA.model_copy(update={"distortion": (0.15, 0, 0, 0)})
    pixels = np.stack(np.meshgrid(np.arange(480), np.arange(360)), axis=-1).reshape(-1, 2)
    sources = CAMERA.project(lens.normalize(pixels)).reshape(360, 480, 2).astype(np.float32)
    run = mended(drive(image=lambda step: cv2.remap(picture(step), sources, None, cv2.INTER_LINEAR)), tmp_path)
    rays = np.array([[0.5, 0.3], [-0.6, 0.1], [0.2, -0.4]])
    assert np.abs(run.correction.camera.project(rays) - lens.project(rays)).max() < 1.5
    assert np.abs(CAMERA.project(rays) - lens.project(rays)).max() > 8


@pytest.mark.parametrize(("late_s", "words"), [(0.37, "after"), (-0.2, "before")])
def test_the_time_offset(tmp_path, late_s, words):
    run = mended(drive(late_s=late_s), tmp_path)
    assert run.correction.time_offset_s == pytest.approx(-late_s, abs=0.015)
    assert said(run).keys() == {"time_offset"} and f"ms {words} they were taken" in said(run)["time_offset"]
    assert_true_poses(run)


@pytest.mark.parametrize(
    ("axis", "degrees", "words"),
    [("y", -6, "° further right"), ("x", 12, "° further down"), ("z", 180, "upside down")],
)
def test_the_mount(tmp_path, axis, degrees, words):
    mount = turned(BASE_FROM_CAMERA, axis, degrees)
    run = mended(drive(pose=lambda step: turned(camera_pose(step), axis, degrees), mount=mount), tmp_path)
    refined = run.record.cameras[0].refined_base_from_camera
    assert separation(pose_from(refined[:3], refined[3:]), BASE_FROM_CAMERA)[1] < 0.6
    assert said(run).keys() == {"mount"} and words in said(run)["mount"]
    assert_true_poses(run)


def test_three_faults_at_once(tmp_path):
    camera = CAMERA.model_copy(update={"fx": 1.15 * 322, "fy": 1.15 * 321})
    run = mended(drive(camera=camera, late_s=0.25, pose=lambda step: turned(camera_pose(step), "x", 5)), tmp_path)
    assert said(run).keys() == {"calibration", "time_offset", "mount"}
    assert run.correction.camera.fx == pytest.approx(322, rel=0.015)
    assert_true_poses(run)


def test_it_can_be_turned_off(tmp_path):
    assert mended(drive(late_s=0.3), tmp_path, self_calibrate=False).correction.time_offset_s == 0


def test_a_run_too_short_to_tell_keeps_what_is_known_and_a_mended_driver_overrules_it(tmp_path):
    known = Correction(time_offset_s=-0.3)
    assert mended(drive(late_s=0.3, steps=[0, 2]), tmp_path, known=known).correction.time_offset_s == -0.3
    assert mended(drive(), tmp_path, known=known).notes == ()


def w_first(pose):
    return pose_from(pose[:3, 3], np.roll(quaternion_xyzw(pose), 1))


@pytest.mark.parametrize(
    ("written", "flags"),
    [
        (invert, ["--trajectory-direction"]),
        (w_first, ["--quaternion-order wxyz"]),
        (lambda pose: w_first(invert(pose)), ["--quaternion-order wxyz", "--trajectory-direction"]),
        (lambda pose: pose @ invert(LINK_FROM_OPTICAL), ["--camera-axes body", "--camera-frame-id"]),
        (lambda pose: compose(pose[:3, :3], 1000 * pose[:3, 3]), ["--trajectory-units-per-m 1000"]),
        (lambda pose: turned(pose, "y", 90), ["--camera-frame-id"]),
    ],
)
def test_misread_poses_are_refused_with_their_own_cause(tmp_path, written, flags):
    with pytest.raises(SourceError) as refusal:
        mended(drive(pose=lambda step: written(camera_pose(step))), tmp_path)
    assert all(flag in str(refusal.value) for flag in flags) and str(refusal.value).count("--") == len(flags)
