import cv2
import numpy as np
import pytest

from dmt_loc_ros.core.camera import Camera


def lens(focal, model="plumb_bob", *distortion, size=(1280, 720)):
    width, height = size
    centre = {"cx": width / 2 + 3, "cy": height / 2 - 5}
    return Camera(width=width, height=height, fx=focal, fy=focal * 1.01, **centre, model=model, distortion=distortion)


LENSES = {
    "pinhole": lens(600),
    "barrel": lens(760, "plumb_bob", -0.283, 0.074, 2e-4, 2e-5, 0.0),
    "strong barrel": lens(750, "plumb_bob", -0.37, 0.2, 1e-3, -1e-3, -0.03),
    "pincushion": lens(600, "plumb_bob", 0.3, 0.1),
    "wide rational": lens(520, "rational_polynomial", 2.3, 0.7, 1e-4, -2e-4, 0.014, 2.65, 1.4, 0.13),
    "thin prism": lens(700, "rational_polynomial", -0.1, 0.02, 0, 0, 0, 0.1, 0, 0, 1e-3, 2e-3, -1e-3, 1e-3, 0, 0),
    "fisheye": lens(540, "equidistant", -0.007, 0.043, -0.041, 0.008),
    "ideal fisheye": lens(540, "equidistant"),
}


def grid(camera):
    """Corners included."""
    across, down = np.meshgrid(np.linspace(0, camera.width - 1, 33), np.linspace(0, camera.height - 1, 19))
    return np.c_[across.ravel(), down.ravel()]


def opencv_project(camera, points):
    if camera.model == "equidistant":
        return cv2.fisheye.distortPoints(points[:, None], camera.matrix, np.array(camera.distortion or [0.0] * 4))[:, 0]
    distortion = np.array([*camera.distortion, *[0.0] * 14][:14])
    return cv2.projectPoints(np.c_[points, np.ones(len(points))], np.zeros(3), np.zeros(3), camera.matrix, distortion)[
        0
    ][:, 0]


@pytest.mark.parametrize("name", LENSES)
def test_undistortion_is_exact_into_the_corners(name):
    camera = LENSES[name]
    pixels = grid(camera)
    points = camera.normalize(pixels)
    np.testing.assert_allclose(opencv_project(camera, points), pixels, rtol=0, atol=1e-3)
    np.testing.assert_allclose(camera.project(3 * np.c_[points, np.ones(len(points))]), pixels, rtol=0, atol=1e-3)
    assert camera.has_ray(pixels).all() and camera.normalize(np.empty((0, 2))).shape == (0, 2)


@pytest.mark.parametrize("camera", [lens(285, "equidistant", size=(848, 800)), lens(600, "plumb_bob", -0.3)])
def test_pixels_that_no_ray_reaches(camera):
    assert camera.has_ray(np.array([[0.0, 0.0], [camera.cx + 300, camera.cy]])).tolist() == [False, True]
    assert np.isfinite(camera.normalize(grid(camera))).all()


def test_resizing_keeps_the_view():
    camera = LENSES["barrel"]
    corner = camera.resized(320, 180).normalize(np.array([[319.5, 179.5]]))
    np.testing.assert_allclose(corner, camera.normalize(np.array([[1279.5, 719.5]])), atol=1e-8)
