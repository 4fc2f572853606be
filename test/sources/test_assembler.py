"""The assembler as a node uses it: messages arrive one by one, and frames are asked for too early."""

import numpy as np
import pytest
from support import recordings as r

from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.assembler import FrameAssembler, MissingInput

make = r.Messages()
IMAGE = make.image(1.05, r.picture(0))


def add_link(assembler, parent, *times):
    for t in times:
        link = ("map", "odom", r.MAP_FROM_ODOM) if parent == "map" else ("odom", "base_link", r.odom_from_base(t))
        assembler.add_tf(make.tf(t, link), static=False)


def mounted(poses=False, **settings):
    assembler = FrameAssembler(SourceSettings(**settings), poses=poses)
    assembler.add_tf(make.mount(), static=True)
    return assembler


def test_says_what_it_waits_for_at_each_step():
    assembler = FrameAssembler(SourceSettings(), poses=True)
    with pytest.raises(MissingInput, match="no transform from base_link to optical"):
        assembler.frame(IMAGE)
    assembler.add_tf(make.mount(), static=True)
    add_link(assembler, "odom", 1.0)
    with pytest.raises(MissingInput, match="no transform from map to optical: TF ends at odom"):
        assembler.frame(IMAGE)
    add_link(assembler, "map", 1.0, 2.0)
    with pytest.raises(MissingInput, match=r"odom -> base_link, the newest is 0\.050 s earlier"):
        assembler.frame(IMAGE)
    add_link(assembler, "odom", 1.1)
    frame = assembler.frame(IMAGE)
    np.testing.assert_allclose(frame.map_from_camera, r.map_from_camera(1.05), atol=1e-5)
    assert frame.camera is None and assembler.camera_problem == "no CameraInfo has arrived"
    assembler.add_camera_info(make.info())
    assert assembler.frame(IMAGE).camera == r.CAMERA and assembler.camera_problem is None
    assert (assembler.base_frame, assembler.odom_frame) == ("base_link", "odom")


def test_odometry_is_the_map_only_when_asked():
    assembler = mounted(poses=True, global_frame_id="odom")
    add_link(assembler, "odom", 1.0, 1.1)
    assert assembler.frame(IMAGE).names.map == "odom"


def test_newest_odometry_from_tf_or_topic():
    from_tf, from_topic = mounted(), mounted()
    assert from_tf.odom_from_base() is None
    add_link(from_tf, "odom", 1.0, 1.2)
    for t in (1.0, 1.2):
        from_topic.add_odometry(make.odometry(t))
    for assembler in (from_tf, from_topic):
        stamp, pose = assembler.odom_from_base()
        assert stamp - r.START == pytest.approx(1.2)
        np.testing.assert_allclose(pose, r.odom_from_base(1.2), atol=1e-9)
        np.testing.assert_allclose(assembler.odom_from_base(r.START + 1.1)[1], r.odom_from_base(1.1), atol=1e-5)


def test_reset_keeps_the_mount_and_the_calibration():
    assembler = mounted()
    assembler.add_camera_info(make.info())
    add_link(assembler, "odom", 1.0, 1.1)
    assembler.reset()
    frame = assembler.frame(IMAGE)
    assert frame.odom_from_camera is None and frame.camera == r.CAMERA
    np.testing.assert_allclose(frame.base_from_camera, r.BASE_FROM_CAMERA, atol=1e-9)


def test_camera_that_changes_size():
    assembler = mounted()
    assembler.add_camera_info(make.info())
    doubled = make.compressed(1.0, r.encoded(r.picture(0, (64, 48))))
    assert assembler.frame(doubled).camera == r.CAMERA.resized(64, 48) and "scaled" in assembler.notes["size"]
    with pytest.raises(ImageError, match="for 32x24 but the image is 64x36"):
        assembler.frame(make.image(1.0, r.picture(0, (64, 36))))


def test_all_zero_camera_info():
    assembler, info = mounted(), make.info()
    info.k, info.p = np.zeros(9), np.zeros(12)
    assembler.add_camera_info(info)
    assert assembler.frame(IMAGE).camera is None and "uncalibrated" in assembler.camera_problem


def test_a_malformed_image_fails_only_when_read():
    frame = mounted().frame(make.compressed(1.0, b"junk"))
    with pytest.raises(ImageError):
        frame.read_image()
