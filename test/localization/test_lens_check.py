"""Queries of the rendered map with a calibration that is wrong."""

import cv2
import numpy as np
import pytest
from support.scenes import query

from dmt_loc_ros import Localizer, QuerySettings, Reason
from dmt_loc_ros.core.transforms import mahalanobis_squared, pose_error, position_sigma_m, separation
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.geometry.lens_fit import LensFit
from dmt_loc_ros.geometry.pnp import Matches
from dmt_loc_ros.localization import pipeline
from dmt_loc_ros.localization.covariance import CHI2_95
from dmt_loc_ros.localization.lens_check import LensVerdict
from dmt_loc_ros.localization.lens_watch import LensWatch


@pytest.fixture(scope="module")
def localizer(rendered_map):
    return Localizer(rendered_map)


def scaled(factor):
    return CAMERA.model_copy(update={"fx": factor * CAMERA.fx, "fy": factor * CAMERA.fy})


@pytest.mark.parametrize("factor", [0.8, 0.95, 1.05, 1.2])
def test_a_wrong_focal_length_is_corrected(localizer, factor):
    image, truth = query(8)
    estimate = localizer.localize(image, scaled(factor))
    assert estimate.accepted and separation(estimate.pose, truth)[0] < 0.03
    assert estimate.calibration.fx == pytest.approx(CAMERA.fx, rel=0.01)
    assert mahalanobis_squared(pose_error(estimate.pose, truth), estimate.covariance) < 2 * CHI2_95
    assert estimate.to_json()["calibration"]["fx"] == estimate.calibration.fx


def test_a_focal_length_beyond_what_one_image_can_correct_gives_no_pose(localizer):
    assert localizer.localize(query(8)[0], scaled(0.45)).reason is Reason.WRONG_CALIBRATION


def test_the_covariance_allows_for_the_matrix_of_another_image_size(localizer):
    image, truth = query(8)
    estimate = localizer.localize(image, CAMERA.resized(420, 315).model_copy(update={"width": 480, "height": 360}))
    assert separation(estimate.pose, truth)[1] > 3
    assert np.degrees(np.sqrt(np.trace(estimate.covariance[3:, 3:]))) > 0.7 * separation(estimate.pose, truth)[1]


def test_a_right_one_stands_and_one_too_little_off_to_correct_widens_the_covariance(localizer):
    image, truth = query(8)
    right, off = (localizer.localize(image, scaled(factor)) for factor in (1.0, 1.012))
    assert right.accepted and off.accepted and right.calibration is None and off.calibration is None
    assert position_sigma_m(off.covariance) > 2 * position_sigma_m(right.covariance)
    assert mahalanobis_squared(pose_error(off.pose, truth), off.covariance) < 2 * CHI2_95


def test_a_lens_that_was_changed_without_its_calibration_is_noticed(localizer):
    zoom = scaled(1.1).matrix @ np.linalg.inv(CAMERA.matrix)
    image, truth = query(8)
    estimate = localizer.localize(cv2.warpPerspective(image, zoom, (480, 360)), CAMERA)
    assert estimate.calibration.fx == pytest.approx(1.1 * CAMERA.fx, rel=0.01)
    assert separation(estimate.pose, truth)[0] < 0.03


def test_a_distortion_that_folds_over_gives_no_weight_to_landmarks_far_out_of_view():
    x, y = np.meshgrid(np.linspace(5, 475, 20), np.linspace(5, 355, 15))
    pixels, count = np.column_stack([x.ravel(), y.ravel()]), x.size
    aside, zeros = np.tile([5.0, 0.0, 0.2], (count, 1)), np.zeros((count, 3))
    matches = Matches(
        np.arange(count),
        np.zeros(count, int),
        zeros,
        zeros,
        None,
        aside,
        np.full(count, 5.0),
        zeros,
        *np.zeros((2, count), bool),
    )
    fit = LensFit(scaled(1.5), pixels, np.ones(count), matches, np.eye(4), np.eye(4))
    fit.change[-2:] = -1.0, 0.2
    fit.step(np.ones(len(fit.change), bool), 8.0)
    assert not fit.pose_by_change.any()


def test_a_correction_that_leads_to_a_weaker_place_leaves_the_view_ambiguous(localizer, monkeypatch):
    monkeypatch.setattr(pipeline, "check_lens", lambda *_: LensVerdict(scaled(1.3), np.zeros((6, 6))))
    image, truth = query(8)
    estimate = localizer.localize(image, CAMERA)
    assert estimate.reason is Reason.AMBIGUOUS and estimate.calibration is None
    assert separation(estimate.pose, truth)[0] < 0.03


def test_a_part_of_the_view_that_refutes_the_maps_own_lens_may_be_a_picture(localizer, monkeypatch):
    image, window = cv2.GaussianBlur(query(8)[0], (0, 0), 12), np.s_[45:-45, 60:-60]
    image[window] = query(8)[0][window]
    assert localizer.localize(image, CAMERA).accepted
    monkeypatch.setattr(pipeline, "check_lens", lambda *_: LensVerdict(scaled(1.001), np.zeros((6, 6))))
    assert localizer.localize(image, CAMERA).reason is Reason.AMBIGUOUS
    other = CAMERA.model_copy(update={"distortion": (0.002,)})
    assert localizer.localize(image, other).accepted, "nothing vouches for this calibration"


def test_a_pose_that_the_correction_leaves_too_vague_is_rejected_for_its_calibration(rendered_map):
    strict = Localizer(rendered_map, QuerySettings(max_position_sigma_m=1e-4))
    assert strict.localize(query(8)[0], scaled(1.1)).reason is Reason.WRONG_CALIBRATION
    assert strict.localize(query(8)[0], CAMERA).reason is Reason.IMPRECISE


def test_the_user_is_told_once_it_is_the_rule(localizer):
    watch, image = LensWatch(), query(8)[0]
    right, wrong = localizer.localize(image, CAMERA), localizer.localize(image, scaled(1.1))
    for camera, estimate in [(CAMERA, right)] * 5 + [(scaled(1.1), wrong)]:
        watch.see(camera, estimate)
    assert watch.warning == ""
    for _ in range(5):
        watch.see(scaled(1.1), wrong)
    assert "a focal length of 32" in watch.warning and "not 354.2" in watch.warning
