"""The encodings, companion topics, trees and calibrations of common camera drivers."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import zstandard
from support import recordings as r
from support.recordings import DEPTH, IMAGE, INFO, Entry, assert_is_the_drive, warned, without

from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import invert, planar_pose
from dmt_loc_ros.sources.assembler import FrameAssembler
from dmt_loc_ros.sources.images import decode_image, image_size
from dmt_loc_ros.sources.opening import open_source

make = r.Messages()
TIMES = np.arange(0, 5, 0.1)
BT601 = {
    (255, 0, 0): (81, 90, 240),
    (0, 255, 0): (145, 54, 34),
    (0, 0, 255): (41, 240, 110),
    (255,) * 3: (235, 128, 128),
}


@pytest.fixture
def opened(tmp_path):
    return lambda entries, **settings: open_source(
        r.write_mcap(tmp_path / "a.mcap", entries), SourceSettings(**settings)
    )


def quarters(colours):
    return np.array(list(colours), np.uint8).reshape(2, 2, 3).repeat(4, axis=0).repeat(6, axis=1)


def semi_planar(encoding, padding=0, **changes):
    """Laid out as V4L2 does it: NV24's rows of chroma are twice as long as those of luma, padding included."""
    yuv = quarters(BT601.values())
    chroma = {"nv12": yuv[::2, ::2, 1:], "nv21": yuv[::2, ::2, :0:-1], "nv24": yuv[..., 1:]}[encoding]
    planes = [(yuv[..., 0], padding), (chroma.reshape(len(chroma), -1), padding * (2 if encoding == "nv24" else 1))]
    data = b"".join(np.pad(plane, [(0, 0), (0, extra)]).tobytes() for plane, extra in planes)
    fields = {"width": 12, "height": 8, "step": 12 + padding, "encoding": encoding, "is_bigendian": 0, "data": data}
    return SimpleNamespace(**fields | changes)


@pytest.mark.parametrize(
    "message",
    [
        *(semi_planar(encoding, padding) for encoding in ("nv12", "nv21", "nv24") for padding in (0, 20)),
        semi_planar("nv12", step=18),
        semi_planar("nv21", height=12),
        make.compressed(0, r.zstd_packed(semi_planar("nv12")), "zstd"),
    ],
)
def test_semi_planar_yuv(message):
    np.testing.assert_allclose(decode_image(message), quarters(BT601), atol=2)
    assert image_size(message) == (12, 8)


@pytest.mark.parametrize(
    ("message", "text"),
    [
        (semi_planar("nv12", data=bytes(100)), "cannot have 100 bytes"),
        (semi_planar("nv24", step=6), "step of 6"),
        (semi_planar("nv21", width=11), "cannot be 11x8"),
        (make.compressed(0, r.zstd_packed(semi_planar("nv12"), bytes), "zstd"), "zstd image is damaged"),
        (make.compressed(0, r.zstd_packed(semi_planar("nv12", data=bytes(10**7))), "zstd"), "cannot have 289 bytes"),
    ],
)
def test_malformed_images(message, text):
    with pytest.raises(ImageError, match=text):
        decode_image(message)


def zstd_copies(**options):
    return [
        Entry(
            f"{entry.topic}/zstd",
            entry.received,
            replace(make.compressed(0, r.zstd_packed(entry.message, **options), "zstd"), header=entry.message.header),
        )
        for entry in make.drive()
        if entry.topic in (IMAGE, DEPTH)
    ]


def test_every_companion_is_the_same_camera(opened):
    video = [Entry(f"{topic}/ffmpeg", 1.0, make.packet(1.0, b"x")) for topic in (IMAGE, DEPTH)]
    video += [Entry(f"{IMAGE}/foxglove", 1.0, make.video(1.0, b"x")), Entry(f"{IMAGE}/theora", 1.0, b"x")]
    everything = make.drive() + zstd_copies() + video
    for entries, chosen in [(everything, IMAGE), (without(everything, IMAGE, DEPTH), f"{IMAGE}/zstd")]:
        for settings in ({}, {"image_topic": IMAGE, "depth_topic": DEPTH}):
            source = opened(entries, **settings)
            assert_is_the_drive(source)
            assert source.layout.image == chosen and source.warnings == []


def test_a_zstd_companion_that_really_holds_zstd(opened):
    assert_is_the_drive(opened(without(make.drive(), IMAGE, DEPTH) + zstd_copies(compress=zstandard.compress)))


def zed_tree():
    """The camera's own tracking moves its link, and the robot is fixed below that."""
    links = ("zed_camera_link", "base_link", invert(r.BASE_FROM_LINK)), ("base_link", "base_footprint", np.eye(4))
    others = ("zed_camera_link", "optical", r.LINK_FROM_OPTICAL), ("map", "robot2/base_link", np.eye(4))
    moving = [
        Entry("/tf", t, make.tf(t, ("odom", "zed_camera_link", r.odom_from_base(t) @ r.BASE_FROM_LINK)))
        for t in np.arange(0, 5, 0.01)
    ]
    return [
        *without(make.drive(), "/tf_static", child="base_link"),
        Entry("/tf_static", 0, make.tf(0, *links, *others)),
        *moving,
    ]


def test_a_base_below_the_cameras_link(opened):
    source = opened(zed_tree())
    frame = assert_is_the_drive(source)[0]
    assert frame.names.base == "base_link" and source.warnings == []
    np.testing.assert_allclose(frame.base_from_camera, r.BASE_FROM_CAMERA, atol=1e-9)

    live = FrameAssembler(SourceSettings(), poses=False)
    for entry in zed_tree():
        if entry.topic.startswith("/tf"):
            live.add_tf(entry.message, static=entry.topic == "/tf_static")
    assert live.frame(make.image(1.0, r.picture(0))).names.base == live.base_frame == "base_link"
    np.testing.assert_allclose(live.odom_from_base(r.START + 1)[1], r.odom_from_base(1.0), atol=1e-5)


def test_a_pose_topic_may_then_be_the_cameras(opened):
    poses = [
        Entry("/zed/pose", t, make.pose_stamped(t, r.MAP_FROM_ODOM @ r.odom_from_base(t) @ r.BASE_FROM_LINK))
        for t in TIMES
    ]
    assert warned(opened(zed_tree() + poses, pose_topic="/zed/pose"), "if it is that of zed_camera_link, set --base")
    assert_is_the_drive(
        opened(zed_tree() + poses, pose_topic="/zed/pose", base_frame_id="zed_camera_link"), tolerance=1e-3
    )


def test_an_arms_base_link_is_not_the_robots():
    live = FrameAssembler(SourceSettings(), poses=False)
    live.add_tf(make.tf(0, ("chassis", "optical", np.eye(4)), ("chassis", "base_link", planar_pose(0.3, 0, 0))), True)
    live.add_tf(make.tf(1.0, ("odom", "chassis", np.eye(4))), static=False)
    assert live.frame(make.image(1.0, r.picture(0))).names.base == "chassis"


LENS = r.CAMERA.model_copy(update={"distortion": (-0.05, 0.06, 0.0, 0.0, -0.02)})


@pytest.mark.parametrize(
    ("name", "info", "settings", "expected"),
    [
        ("image_rect_raw", make.info(0, LENS), {}, LENS),
        ("image_rect_raw/compressed", make.info(0, LENS), {"rectification": "raw"}, LENS),
        ("image_rect_raw", make.info(0, LENS), {"rectification": "rectified"}, r.CAMERA),
        ("image_rect_raw", make.info(0, r.CAMERA), {}, r.CAMERA),
        (
            "image_rect_raw",
            make.info(0, LENS.model_copy(update={"fx": 33.0}), p=make.info().p.reshape(3, 4)),
            {},
            r.CAMERA,
        ),
        ("image_rect_color", make.info(0, LENS), {}, r.CAMERA),
        ("image_rect", make.info(0, LENS), {}, r.CAMERA),
    ],
)
def test_realsense_calls_a_distorted_image_rectified(opened, name, info, settings, expected):
    entries = [*without(make.drive(), INFO), Entry(INFO, 0.0, info)]
    source = opened([replace(each, topic=each.topic.replace(IMAGE, f"/camera/{name}")) for each in entries], **settings)
    assert next(source.frames()).camera == expected
    assert warned(source, "taken as distorted") == (expected == LENS and not settings)
