"""Images that come without a calibration."""

import json
import sys

import cv2
import numpy as np
import pytest
from support.networks import photograph
from support.recordings import encoded
from support.scenes import query

from dmt_loc_ros import Localizer, Reason
from dmt_loc_ros.cli.app import main
from dmt_loc_ros.core.camera import CalibrationSource
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import mahalanobis_squared, pose_error, separation
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.localization.covariance import CHI2_95


@pytest.fixture(scope="module")
def localizer(rendered_map):
    return Localizer(rendered_map)


def placed(localizer, image):
    frame = localizer.calibrated(Frame(0.0, lambda: image))
    return frame, localizer.localize_frame(frame)


def test_the_maps_camera_serves_an_image_of_its_size(localizer):
    image, truth = query(12)
    frame, estimate = placed(localizer, image)
    assert (frame.camera, frame.calibration_source) == (CAMERA, CalibrationSource.MAP)
    assert estimate.accepted and separation(estimate.pose, truth)[0] < 0.03


def test_any_other_lens_is_estimated_and_its_centre_is_not_trusted(localizer):
    image, truth = query(12)
    frame, estimate = placed(localizer, image[20:-20, 64:-56])
    assert frame.calibration_source is CalibrationSource.ESTIMATED
    assert (estimate.calibration or frame.camera).fx == pytest.approx(CAMERA.fx, rel=0.03)
    assert estimate.accepted and separation(estimate.pose, truth)[0] < 0.1
    assert mahalanobis_squared(pose_error(estimate.pose, truth), estimate.covariance) < CHI2_95


def test_no_lens_makes_an_unmapped_room_fit(localizer):
    assert not placed(localizer, photograph(8, 4, 0)[0][20:-20, 60:-60])[1].accepted


def test_no_lens_is_chosen_where_that_would_choose_between_a_place_and_a_picture_of_another(localizer):
    image = query(2)[0][20:-20, 40:-40].copy()
    image[30:-30, 130:-10] = cv2.resize(query(26)[0], (260, 260), interpolation=cv2.INTER_AREA)
    frame, estimate = placed(localizer, image)
    assert frame.camera is None and estimate.reason is Reason.NO_CALIBRATION


def test_one_photo_on_the_command_line(rendered_map, tmp_path, monkeypatch, capsys):
    image, truth = query(12)
    (tmp_path / "photo.jpg").write_bytes(encoded(np.ascontiguousarray(image[:, 40:-40]), "JPEG", quality=95))
    monkeypatch.setattr(sys, "argv", ["dmt-loc", "localize", str(rendered_map), str(tmp_path / "photo.jpg")])
    with pytest.raises(SystemExit, match="0"):
        main()
    printed = capsys.readouterr()
    line = json.loads(printed.out)
    assert (line["accepted"], line["image"], line["calibration_source"]) == (True, "photo.jpg", "estimated")
    assert line["calibration"]["fx"] == pytest.approx(CAMERA.fx, rel=0.03)
    np.testing.assert_allclose(line["position"], truth[:3, 3], atol=0.1)
    assert "focal length was estimated for 1 image" in printed.err and "The camera is at x 3." in printed.err
