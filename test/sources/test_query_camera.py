"""A query may come from another camera than the map did. The views are rendered."""

import cv2
import numpy as np
import pytest
from support import recordings as r

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo import robot
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.sources.opening import open_source

PLACE = planar_pose(3.6, 4.2, np.pi + 0.08)
WIDE = Camera(width=1100, height=700, fx=400.0, fy=400.0, cx=549.5, cy=349.5)


@pytest.fixture(scope="module")
def localizer(rendered_map):
    return Localizer(rendered_map)


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("plumb_bob", (-0.28, 0.07, 0.001, -0.001, 0.0)),
        ("rational_polynomial", (0.5, 0.05, 0.0, 0.0, 0.0, 0.8, 0.15, 0.0)),
        ("equidistant", (-0.01, 0.04, -0.04, 0.007)),
    ],
)
def test_another_size_focal_length_and_lens(localizer, tmp_path, model, distortion):
    camera = Camera(width=640, height=360, fx=400, fy=402, cx=312, cy=185, model=model, distortion=distortion)
    pixels = np.stack(np.meshgrid(np.arange(640), np.arange(360)), axis=-1).reshape(-1, 2)
    lookup = WIDE.project(camera.normalize(pixels)).reshape(360, 640, 2).astype(np.float32)
    view, _ = robot.photograph(PLACE, np.random.default_rng(0), WIDE)
    (tmp_path / "a.png").write_bytes(r.encoded(cv2.remap(view, lookup, None, cv2.INTER_LINEAR)))
    (tmp_path / "rgb.txt").write_text("1.0 a.png")
    (tmp_path / "camera.yaml").write_text(r.calibration_text(camera))

    estimate = localizer.localize_frame(next(open_source(tmp_path, poses=False).frames()))
    metres, degrees = separation(estimate.pose, PLACE @ robot.BASE_FROM_CAMERA)
    assert estimate.accepted and metres < 0.05 and degrees < 1.0
