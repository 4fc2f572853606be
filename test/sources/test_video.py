"""Really encoded H.264 and H.265, in bags."""

from functools import cache

import cv2
import numpy as np
import pytest
from rosbags.typesys import Stores
from support import recordings as r

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.images import decode_image
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.sources.video import VideoDecoder

make = r.Messages()
COUNT, SIZE = 40, (128, 96)
TIMES = [0.51 + 0.1 * number for number in range(COUNT)]
TOPIC = f"{r.IMAGE}/ffmpeg"
SCENE = cv2.resize(r.picture(0, (24, 8)), (SIZE[0] + 4 * COUNT, SIZE[1]), interpolation=cv2.INTER_CUBIC)
PICTURES = [SCENE[:, 4 * number : 4 * number + SIZE[0]] for number in range(COUNT)]
CODECS = pytest.mark.parametrize("encoder", ["libx264", "libx265"])


@cache
def packets(encoder="libx264", **options):
    return r.encoded_video(PICTURES, encoder, **options)


def drive(sent, message=make.packet, make=make):
    """A packet has the stamp of its own picture, wherever the encoder puts it in the stream."""
    video = [
        r.Entry(TOPIC, TIMES[turn] + 0.03, message(TIMES[number], data)) for turn, (number, data) in enumerate(sent)
    ]
    rest = r.without(make.drive(TIMES), r.IMAGE, r.INFO)
    return [*rest, r.Entry(r.INFO, 0.0, make.info(0.0, r.CAMERA.resized(*SIZE))), *video]


def numbers_in(source):
    """Of its frames, each of which must show the picture that belongs to its stamp, pose and depth."""
    numbers = []
    for frame in list(source.frames()):
        number = round((frame.stamp - r.START - TIMES[0]) / 0.1)
        assert np.abs(frame.read_image().astype(int) - PICTURES[number]).mean() < 6, number
        np.testing.assert_allclose(frame.map_from_camera, r.map_from_camera(TIMES[number]), atol=1e-5)
        assert frame.read_depth()[0, 0] == pytest.approx(1 + number / 1000) and frame.camera.width == SIZE[0]
        numbers.append(number)
    return numbers


@pytest.fixture
def opened(tmp_path):
    return lambda entries, **settings: open_source(
        r.write_mcap(tmp_path / "a.mcap", entries), SourceSettings(**settings)
    )


@pytest.mark.parametrize(
    ("encoder", "message", "label"),
    [
        ("libx264", make.packet, "libx264"),
        ("libx264", make.packet, "h264_nvenc"),
        ("libx264", make.packet, "h264;yuv420p;bgr8;bgr8"),
        ("libx265", make.packet, "hevc;yuv420p;bgr8;rgb8"),
        ("libx265", make.packet, "libx264"),  # depthai's label is a parameter of its own.
        ("libx264", make.video, "h264"),
        ("libx265", make.video, "h265"),
        ("libx264", make.compressed, "h264"),
    ],
)
def test_each_message_and_label(opened, encoder, message, label):
    source = opened(drive(packets(encoder), lambda t, data: message(t, data, label)), image_topic=r.IMAGE)
    assert numbers_in(source) == numbers_in(source) == list(range(COUNT)) and source.warnings == []


def test_ros1(tmp_path):
    old = r.Messages(Stores.ROS1_NOETIC)
    bag = r.write_bag(tmp_path / "a.bag", drive(packets(), old.video, old), store=Stores.ROS1_NOETIC)
    assert numbers_in(open_source(bag)) == list(range(COUNT))


@CODECS
def test_reordered_pictures_keep_their_own_stamps(opened, encoder):
    sent = packets(encoder, b_frames=3)
    assert [number for number, _ in sent] != list(range(COUNT))
    source = opened(drive(sent))
    assert numbers_in(source) == list(range(COUNT)) and source.warnings == []


@CODECS
@pytest.mark.parametrize("b_frames", [0, 3])
def test_a_start_between_keyframes(opened, encoder, b_frames):
    source = opened(drive(packets(encoder, b_frames=b_frames)[3:]))
    assert numbers_in(source) == list(range(10, COUNT))
    assert r.warned(source, "7 of 37 video packets gave no image")


@CODECS
@pytest.mark.parametrize(("lost", "resumed"), [([13], 20), ([10], 20), ([14, 15, 16], 20), ([18, 19, 20, 21], 30)])
def test_a_loss_costs_the_images_up_to_the_next_keyframe(opened, encoder, lost, resumed):
    source = opened(drive([packet for packet in packets(encoder) if packet[0] not in lost]))
    assert numbers_in(source) == [*range(lost[0]), *range(resumed, COUNT)]


@pytest.mark.parametrize(
    ("encoder", "params"),
    [
        ("libx264", ""),
        ("libx264", ":cqm=jvt:slices=3"),
        ("libx264", ":open-gop=1"),
        ("libx265", ""),
        ("libx265", ":open-gop=0"),
    ],
)
def test_no_single_loss_among_reordered_pictures_gives_a_wrong_image(encoder, params):
    sent = packets(encoder, b_frames=2, params=params)
    for lost in range(22):
        decoder, kept = VideoDecoder(), sent[:lost] + sent[lost + 1 :]
        images = [image for number, data in kept for image in decoder.add(make.packet(number, data))] + decoder.flush()
        numbers = [image.header.stamp.sec - int(r.START) for image in images]
        assert set([30] if params == ":open-gop=1" else range(30, COUNT)) <= set(numbers), lost
        for number, image in zip(numbers, images, strict=True):
            assert np.abs(decode_image(image).astype(int) - PICTURES[number]).mean() < 6, (lost, number)


def test_frame_numbers_wrap_without_a_false_loss(opened):
    assert numbers_in(opened(drive(packets(keyframes=250)))) == list(range(COUNT))


def test_a_packet_that_is_cut_short(opened):
    sent = [(number, data[: len(data) // 2] if number == 10 else data) for number, data in packets()]
    assert numbers_in(opened(drive(sent))) == [*range(10), *range(20, COUNT)]


def test_bayer_travels_in_the_luma_plane():
    planes = np.vstack([np.tile(np.array([[200, 90], [90, 30]], np.uint8), (32, 48)), np.zeros((32, 96), np.uint8)])
    [(_, data)] = r.encoded_video([planes], "libx265", params=":lossless=1", layout="yuv420p")
    decoder = VideoDecoder()
    [image] = decoder.add(make.packet(0, data, "hevc;yuv420p;bayer_rggb8;bayer_rggb8")) + decoder.flush()
    assert (decode_image(image) == (200, 90, 30)).all()


@pytest.mark.parametrize(
    ("sent", "label", "cause"),
    [
        (lambda: [(n, b"\0\0\0\1\x67" + bytes(200)) for n in range(5)], "libx264", r"no intact keyframe \(h264: "),
        (lambda: packets()[1:9], "libx264", "no packet starts an H.264 or H.265 stream"),
        (lambda: [(0, b"\x12\0\x0a\x0b")], "av1", "it is labelled 'av1'"),
    ],
)
def test_video_that_cannot_be_decoded(opened, sent, label, cause):
    source = opened(drive(sent(), lambda t, data: make.packet(t, data, label)))
    with pytest.raises(SourceError, match=f"^{TOPIC} in .*: the video cannot be decoded: .*{cause}"):
        list(source.frames())
