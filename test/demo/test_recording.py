import numpy as np
import pytest

from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.drives import follow
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.demo.renderer import render
from dmt_loc_ros.sources.opening import open_source


@pytest.mark.parametrize(("storage", "compressed"), [("mcap", True), ("sqlite3", False)])
def test_a_bag_reads_back_as_the_truth(tmp_path, storage, compressed):
    drive = follow([(1.3, 1.3), (2.0, 1.3), (2.3, 1.9)])[:41].with_lens_covered(1.9, 3)
    bag = write_bag(drive, tmp_path / "bag", image_hz=1, depth=True, storage=storage, compressed=compressed)
    _, frame, dark = open_source(bag).frames()
    image, depth = render(drive.map_from_base[20] @ robot.BASE_FROM_CAMERA, robot.CAMERA)
    np.testing.assert_allclose(frame.map_from_camera, drive.map_from_base[20] @ robot.BASE_FROM_CAMERA, atol=1e-6)
    np.testing.assert_allclose(frame.odom_from_camera, drive.odom_from_base[20] @ robot.BASE_FROM_CAMERA, atol=1e-6)
    np.testing.assert_allclose(frame.camera.matrix, robot.CAMERA.matrix)
    np.testing.assert_allclose(frame.read_depth(), depth, atol=6e-4)
    assert np.abs(frame.read_image() - image.astype(int)).mean() < 5
    assert dark.read_image().max() < 40
