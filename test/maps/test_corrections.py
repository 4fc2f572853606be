"""Which of a map's corrections a query's camera gets."""

import numpy as np
import pytest
from support.scenes import turned

from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.demo.robot import BASE_FROM_CAMERA, CAMERA
from dmt_loc_ros.maps.contents import Run
from dmt_loc_ros.maps.corrections import Corrections, camera_record, read_masks
from dmt_loc_ros.maps.files import Damage
from dmt_loc_ros.maps.png import encode_png

REFINED = CAMERA.model_copy(update={"fx": 400.0, "fy": 400.0})
FOUND = Correction(REFINED, turned(np.eye(4), "x", 5), -0.2)


def run(correction):
    return Run(name="drive", keyframes=1, cameras=(camera_record("front", CAMERA, BASE_FROM_CAMERA, correction),))


def test_a_camera_is_known_at_any_resolution():
    half = CAMERA.resized(240, 180)
    correction = Corrections([run(FOUND)]).of(half, "front", BASE_FROM_CAMERA)
    assert correction.calibration(half).fx == pytest.approx(200) and correction.time_offset_s == -0.2
    np.testing.assert_allclose(correction.turn, FOUND.turn, atol=1e-9)


@pytest.mark.parametrize(("camera", "frame"), [(REFINED, "front"), (CAMERA, "rear"), (None, "front")])
def test_another_calibration_or_frame_is_another_camera(camera, frame):
    correction = Corrections([run(FOUND)]).of(camera, frame, BASE_FROM_CAMERA)
    assert correction.camera is None and correction.time_offset_s == 0 and not correction.turned


def test_a_camera_is_known_whatever_its_focus():
    focused = CAMERA.model_copy(update={"fx": CAMERA.fx * 1.003, "fy": CAMERA.fy * 1.003})
    assert Corrections([run(FOUND)]).of(focused, "front", BASE_FROM_CAMERA).time_offset_s == -0.2
    assert Corrections([run(Correction())]).has_lens(focused)
    assert camera_record("front", focused, None, FOUND).is_like(camera_record("front", CAMERA, None, FOUND))


def test_a_mount_that_the_user_has_corrected_is_not_turned_again():
    correction = Corrections([run(FOUND)]).of(CAMERA, "front", BASE_FROM_CAMERA @ FOUND.turn)
    assert correction.camera == REFINED and not correction.turned


def test_the_last_run_counts():
    assert Corrections([run(FOUND), run(Correction())]).of(CAMERA, "front", BASE_FROM_CAMERA).time_offset_s == 0


@pytest.mark.parametrize(
    "stored", [np.zeros(40, np.uint8), encode_png(np.zeros((4, 4, 3), np.uint8)), encode_png(np.zeros((4, 999), "u1"))]
)
def test_a_malformed_mask_is_damage(stored):
    with pytest.raises(Damage):
        read_masks({"0/0": stored}, [run(FOUND)])
