import cv2
import numpy as np
import pytest

from dmt_loc_ros.core.camera import Camera, same_camera
from dmt_loc_ros.core.frame import Frame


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
    "tilted": lens(700, "rational_polynomial", 0.5, 0.1, 2e-3, -1e-3, 0, 0.48, 0.09, 0, 1e-3, 0, 0, 2e-3, 0.02, -0.01),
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


@pytest.mark.parametrize("name", LENSES)
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_camera_sees_each_ray_where_the_turned_image_has_it(name, turns):
    camera = LENSES[name]
    places = np.rot90(np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height))), turns)
    turned = camera.turned(turns)
    assert (turned.height, turned.width) == places.shape[:2]
    pixels = grid(turned).astype(int)
    axes = Frame(0.0, lambda: places, quarter_turns=turns).calibrated_from_camera[:3, :3]
    seen = camera.project(turned.bearings(pixels) @ axes.T)
    np.testing.assert_allclose(seen, places[pixels[:, 1], pixels[:, 0]], rtol=0, atol=0.5 if name == "tilted" else 1e-3)


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"fx": 760 * 1.003, "fy": 760 * 1.013, "cx": 643.5}, True),
        ({"distortion": (-0.283, 0.074, 2e-4, 2e-5), "model": "rational_polynomial"}, True),
        ({"fx": 760 * 1.03}, False),
        ({"cy": 362.0}, False),
        ({"distortion": (-0.281, 0.074, 2e-4, 2e-5, 0.0)}, False),
        ({"model": "equidistant"}, False),
    ],
)
def test_focusing_leaves_a_camera_the_same(change, same):
    camera = LENSES["barrel"]
    other = camera.model_copy(update=change)
    assert same_camera(camera, other) == camera.has_lens_of(other.resized(640, 360)) == same
    assert not same_camera(camera, other.resized(640, 360)) and not same_camera(camera, None)
