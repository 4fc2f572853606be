"""What the nodes make of real topics: video, companions, a wrong topic and a second map -> odom."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from support import recordings as r
from support.isolation import on_loopback
from support.ros_rig import PATIENCE_S, Rig

from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.demo import messages
from dmt_loc_ros.ros.common.inputs import Inputs
from dmt_loc_ros.ros.common.messages import LATCHED
from dmt_loc_ros.ros.common.settings import InputSettings
from dmt_loc_ros.ros.demo.playback import spin_until
from dmt_loc_ros.ros.doctor.probe import listen
from dmt_loc_ros.ros.map_builder.inputs import MappingInputs
from dmt_loc_ros.sources.bags.bag_source import BagSource

make = r.Messages()
SCENE = cv2.resize(r.picture(0, (24, 8)), (288, 96), interpolation=cv2.INTER_CUBIC)
PICTURES = [SCENE[:, 4 * number : 4 * number + 128] for number in range(40)]
SETTINGS = InputSettings(image_timeout_s=0.1)


def needs(package):
    return pytest.mark.skipif(find_spec(package) is None, reason=f"{package} is not installed")


def until(rig, step):
    """Repeats a step until it gives something."""
    results = []
    spin_until(rig, lambda: results.append(step()) or bool(results[-1]), PATIENCE_S)
    assert results[-1]
    return results[-1]


def newest(inputs):
    inputs.update()
    return inputs.cameras[0].newest_frame()


def follows_video(topic, message):
    """Only the newest image is asked for, and that long after the only keyframe."""
    packets = r.encoded_video(PICTURES, keyframes=250)
    messages.TYPES.register({name: make.types.fielddefs[name] for name in r.VIDEO_TYPES})  # For Rig.send.
    with Rig() as rig:
        inputs = Inputs(rig, SETTINGS, needs_camera=False)
        rig.send("tf_static", make.mount(), LATCHED)
        until(rig, lambda: rig.send(topic, message(0.0, packets[0][1]), 100) or newest(inputs))
        for number, data in packets:
            rig.send(topic, message(number / 100, data))
            if number % 10 == 0:
                inputs.update()
        frame = until(rig, lambda: (frame := newest(inputs)) and frame.stamp > r.START + 0.385 and frame)
        assert np.abs(frame.read_image().astype(int) - PICTURES[39]).mean() < 6
        assert (inputs.cameras[0].header.frame_id, inputs.cameras[0].header.stamp.nanosec) == ("optical", 390_000_000)

        until(
            rig,
            lambda: rig.send(topic, message(1.0, packets[5][1])) or newest(inputs) or "decoded" in inputs.waiting_for,
        )
        assert f"/{topic}: the video cannot be decoded" in inputs.waiting_for


@on_loopback
def test_video_in_a_compressed_image():
    follows_video("image/compressed", lambda t, data: make.compressed(t, data, "h264"))


@needs("ffmpeg_image_transport_msgs")
@on_loopback
def test_ffmpeg_packets():
    follows_video("image/ffmpeg", make.packet)


@needs("foxglove_msgs")
@on_loopback
def test_foxglove_video():
    follows_video("image/foxglove", make.video)


@on_loopback
def test_the_doctor_hears_every_packet():
    packets = itertools.cycle(r.encoded_video(PICTURES))
    with Rig() as rig, ThreadPoolExecutor(1) as pool:

        def send():
            t, (_, data) = rig.get_clock().now().nanoseconds / 1e9 - r.START, next(packets)
            rig.send("image/compressed", make.compressed(t, data, "h264"), 100)

        rig.create_timer(0.02, send)
        listening = pool.submit(listen, SourceSettings(), 2.0)
        until(rig, listening.done)
    capture = listening.result()
    frames = list(BagSource(capture, SourceSettings(), poses=False, depth=False).frames())
    assert len(frames) > capture.heard["/image/compressed"].count - 10 and frames[0].read_image().shape == (96, 128, 3)


@on_loopback
def test_a_wrong_topic_lists_the_cameras_and_a_zstd_companion_is_read():
    image = make.image(1.0, r.picture(0), frame="rover/base_link/camera")
    with Rig() as rig:
        inputs = Inputs(rig, SETTINGS.model_copy(update={"camera_frame_id": "optical"}), needs_camera=False)
        assert inputs.waiting_for == "no image yet: nothing publishes /image; there is no image topic"
        rig.send("front/image_raw", image)
        for topic in ("front/image_raw/compressed", "rear/image_raw/zstd"):
            rig.send(topic, make.compressed(1.0, b""))
        until(rig, lambda: inputs.waiting_for.endswith("the image topics are /front/image_raw, /rear/image_raw"))

        rig.send("tf_static", make.mount(), LATCHED)
        packed = make.compressed(1.0, r.zstd_packed(image), "zstd")
        packed.header = image.header
        frame = until(rig, lambda: rig.send("image/zstd", packed) or newest(inputs))
        np.testing.assert_array_equal(frame.read_image(), r.picture(0))
        np.testing.assert_allclose(frame.base_from_camera, r.BASE_FROM_CAMERA, atol=1e-9)


@on_loopback
def test_ten_bits_and_a_tilted_sensor():
    lens = r.CAMERA.model_copy(update={"model": "rational_polynomial", "distortion": (0.1, *[0.0] * 11, 0.004, -0.003)})
    grey = r.picture(0)[..., 0]
    image = make.image(1.0, np.rint(grey * (1023 / 255)).astype(np.uint16), "mono16")
    with Rig() as rig:
        inputs = Inputs(rig, SETTINGS, needs_camera=True)
        rig.send("tf_static", make.mount(), LATCHED)
        info = make.info(camera=lens)
        frame = until(rig, lambda: rig.send("camera_info", info) or rig.send("image", image) or newest(inputs))
    np.testing.assert_array_equal(frame.read_image()[..., 0], grey)
    assert frame.camera == lens


@on_loopback
def test_images_that_their_calibration_does_not_fit_give_no_frames():
    with Rig() as rig:
        inputs = Inputs(rig, InputSettings(), needs_camera=False)
        rig.send("tf_static", make.mount(), LATCHED)
        until(rig, lambda: rig.send("camera_info", make.info()) or inputs.update() or inputs.cameras[0].infos_read)

        def step():
            rig.send("image", make.image(inputs.now - r.START, r.picture(0, (64, 24))))
            assert newest(inputs) is None
            return "side by side" in inputs.waiting_for

        until(rig, step)


@on_loopback
def test_the_map_builder_names_a_second_publisher():
    with Rig() as rig:
        inputs = MappingInputs(rig, InputSettings(), needs_camera=False, pose_topic="", depth=False)
        rig.send("tf_static", make.mount(), LATCHED)

        def step():
            t = inputs.now - r.START
            rig.send("tf", make.tf(t, ("odom", "base_link", np.eye(4)), ("map", "odom", r.MAP_FROM_ODOM)))
            rig.send("tf", make.tf(t + 0.001, ("map", "odom", np.eye(4))))
            rig.send("image", make.image(t, r.picture(0)))
            list(inputs.frames())
            return "map -> odom has two publishers" in inputs.waiting_for

        until(rig, step)
