import numpy as np
import pytest
from support.recordings import Messages, calibration_text

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.calibration import camera_from_file, camera_from_info, is_rectified

make = Messages()
PINHOLE = Camera(width=640, height=480, fx=500.0, fy=510.0, cx=321.0, cy=239.0)
LENSES = [
    PINHOLE.model_copy(update={"model": model, "distortion": distortion})
    for model, distortion in [
        ("plumb_bob", (-0.3, 0.1, 1e-05, -2e-05, 0.0)),
        ("rational_polynomial", (0.5, -2.6, 0.001, 0.002, 1.5, 0.4, -2.4, 1.4)),
        ("rational_polynomial", (0.5, 0.1, 0, 0, 0, 0.48, 0.09, 0, 0, 0, 0, 0, 0.004, -0.003)),
        ("equidistant", (-0.01, 0.04, -0.04, 0.007)),
    ]
]
PROJECTION = [400.0, 0, 330, 0, 0, 410, 250, 0, 0, 0, 1, 0]
RECTIFIED = Camera(width=640, height=480, fx=400, fy=410, cx=330, cy=250)
POINTS = np.array([[0.1, -0.05, 1.0], [-0.1, 0.1, 2.0]])


@pytest.fixture
def from_text(tmp_path):
    def read(text, rectified=False, topic=""):
        (tmp_path / "camera.yaml").write_bytes(text.encode())
        return camera_from_file(tmp_path / "camera.yaml", rectified, topic)

    return read


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.model)
def test_raw_takes_k_and_d_and_rectified_takes_p(from_text, lens):
    info, text = make.info(camera=lens, p=PROJECTION), calibration_text(lens, PROJECTION)
    assert camera_from_info(info, False) == from_text(text) == lens
    assert camera_from_info(info, True) == from_text(text, True) == RECTIFIED


def test_rectified_names():
    assert all(map(is_rectified, ["/cam/image_rect", "image_rect_color/compressed", "/zed/rgb/color/rect/image"]))
    assert not any(map(is_rectified, ["/cam/image_raw", "/corrected/image", "/director/image"]))


def test_region_of_interest_then_binning():
    camera = camera_from_info(make.info(camera=LENSES[0], binning=2, roi=(100, 60, 301, 400, False)), False)
    assert (camera.width, camera.height) == (200, 150)
    np.testing.assert_allclose(camera.project(POINTS), (LENSES[0].project(POINTS) - [100, 60] + 0.5) / 2 - 0.5)


def test_a_region_that_is_the_whole_image():
    assert camera_from_info(make.info(camera=PINHOLE, binning=1, roi=(0, 0, 480, 640, True)), False) == PINHOLE


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k": np.zeros(9), "p": np.zeros(12), "width": 0, "height": 0, "distortion_model": ""}, "all zero"),
        ({"k": np.zeros(9), "p": np.zeros(12)}, "uncalibrated"),
        ({"distortion_model": "double_sphere"}, "'double_sphere' is not supported"),
        ({"distortion_model": "", "d": np.full(4, 0.1)}, "'' is not supported"),
        ({"distortion_model": "equidistant", "d": np.full(8, 0.1)}, "at most 4"),
        ({"k": PINHOLE.matrix.T.ravel()}, "row by row"),
        ({"d": np.full(5, np.nan)}, "finite"),
        ({"k": np.array([-5.0, 0, 1, 0, 5, 1, 0, 0, 1])}, "fx .*greater than 0"),
        ({"k": np.array([1e-320, 0, 1, 0, 5, 1, 0, 0, 1])}, "fx and fy in pixels"),
        ({"binning_x": 1000}, "leaves no pixels"),
        ({"roi": make.info(roi=(600, 0, 100, 100, False)).roi}, "outside the calibrated image"),
    ],
)
def test_unusable_camera_info(changes, message):
    info = make.info(camera=PINHOLE)
    for name, value in changes.items():
        setattr(info, name, value)
    with pytest.raises(SourceError, match=message):
        camera_from_info(info, False)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("1.0e-05", "1e-05").replace("500.0", "500").replace("640", "640.0"),
        lambda text: text.replace("  ", "\t"),
        lambda text: "# calibrated on Monday\n\n" + text + "\ncamera_name: 'no'\n",
        lambda text: "%YAML:1.0\n---\n" + text.replace("matrix:", "matrix: !!opencv-matrix"),
    ],
)
def test_spellings_of_the_file(from_text, change):
    assert from_text(change(calibration_text(LENSES[0]))) == LENSES[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("image_width", "width"), "lacks 'image_width'"),
        (lambda text: text.replace("distortion_coefficients", "distortion_coeffs"), "lacks 'distortion_coefficients'"),
        (lambda text: text.replace("-0.3", "-0,3"), "distortion_coefficients has 6 numbers, not 1x5"),
        (lambda text: text.replace("]", ""), "not a ROS calibration file"),
        (lambda text: "", "not a ROS calibration file"),
        (lambda text: text * 500, "larger than 64 KiB"),
    ],
)
def test_unusable_file(from_text, change, message):
    with pytest.raises(SourceError, match=message):
        from_text(change(calibration_text(LENSES[0])))


BARE = "image_width: 640\nimage_height: 480\ncamera_matrix: [500, 0, 321, 0, 510, 239, 0, 0, 1]\n"


@pytest.mark.parametrize("line", ["D: [-0.3, 0.1, 0, 0, 0]", "k1: -0.3", "Distortion: {radial: [-0.3]}"])
def test_distortion_under_an_unknown_key_is_not_dropped(from_text, line):
    with pytest.raises(SourceError, match=f"'{line.partition(':')[0]}' may be the distortion"):
        from_text(BARE + line)
    assert from_text(BARE) == from_text(BARE + "fps: 30\ndistortion_coefficients: []") == PINHOLE


def camchain(name="cam0", model="radtan", coefficients="-0.3, 0.1, 1.0e-05, -2.0e-05"):
    return (
        f"{name}:\n  cam_overlaps: []\n  camera_model: pinhole\n  distortion_coeffs: [{coefficients}]\n"
        f"  distortion_model: {model}\n  intrinsics: [500.0, 510.0, 321.0, 239.0]\n  resolution: [640, 480]\n"
        f"  rostopic: /{name}/image_raw\n  timeshift_cam_imu: 0.002\n"
    )


def test_kalibrs_camchain(from_text):
    assert from_text(camchain()) == PINHOLE.model_copy(update={"distortion": (-0.3, 0.1, 1e-05, -2e-05)})
    assert from_text(camchain(model="none", coefficients=""), rectified=True) == PINHOLE
    several = camchain(model="fov", coefficients="0.9") + camchain("cam1", "equidistant", "-0.01, 0.04, -0.04, 0.007")
    for choice in ("cam1", "/cam1/image_raw", "cam1/image_raw/compressed"):
        assert from_text(several, topic=choice) == LENSES[-1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (camchain() + camchain("cam1"), {}, r"cam0 \(/cam0/image_raw\), cam1 .*--image-topic"),
        (camchain() + camchain("cam1"), {"topic": "/rear"}, "none is for /rear"),
        (camchain(model="fov", coefficients="0.9"), {}, "'pinhole-fov', which is not supported"),
        (camchain().replace("pinhole", "omni"), {}, "'omni-radtan', which is not supported"),
        (camchain(coefficients="-0,3, 0, 0, 0"), {}, "4 distortion_coeffs"),
        (camchain().replace("distortion_coeffs", "D"), {}, "'distortion_coeffs': Field required"),
        (camchain(), {"rectified": True}, "use the raw images"),
    ],
)
def test_unusable_camchain(from_text, text, options, message):
    with pytest.raises(SourceError, match=message):
        from_text(text, **options)
