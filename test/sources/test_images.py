import array
import json
import struct
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.recordings import encoded, picture

from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.sources.images import decode_depth, decode_image, image_size

CV_BRIDGE = json.loads(Path(__file__).with_name("cv_bridge_values.json").read_text())
COLOUR = (200, 90, 30)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def raw(pixels, encoding, padding=0, big_endian=False, **changes):
    """Data is an array of bytes, as in rclpy."""
    height, width = pixels.shape[:2]
    stored = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<"), order="C")
    rows = np.pad(stored.reshape(height, -1).view(np.uint8), [(0, 0), (0, padding)], constant_values=77)
    fields = {"width": width, "height": height, "step": rows.shape[1], "is_bigendian": big_endian}
    return SimpleNamespace(**fields | {"encoding": encoding, "data": array.array("B", rows.tobytes())} | changes)


def compressed(data, form):
    return SimpleNamespace(format=form, data=array.array("B", data))


def mosaic(pattern):
    cell = np.array([COLOUR["rgb".index(letter)] for letter in pattern], np.uint8).reshape(2, 2)
    return np.tile(cell, (4, 5))


@pytest.mark.parametrize("case", CV_BRIDGE, ids=lambda case: "-".join(map(str, case["fields"].values())))
def test_agrees_with_cv_bridge(case):
    message = SimpleNamespace(**case["fields"], data=bytes.fromhex(case["data"]))
    if unit := {"16UC1": 1000, "32FC1": 1}.get(case["fields"].get("encoding")):
        np.testing.assert_allclose(decode_depth(message).ravel() * unit, case["expected"], rtol=1e-6)
    else:
        np.testing.assert_array_equal(decode_image(message).ravel(), case["expected"])


@seeded
@given(
    layout=st.sampled_from(["rgb", "bgr", "rgba", "bgra", "mono"]),
    bits=st.sampled_from([8, 16]),
    size=st.tuples(st.integers(1, 20), st.integers(1, 20)),
    padding=st.integers(0, 9),
    big_endian=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_layout_gives_the_picture_back(layout, bits, size, padding, big_endian, seed):
    rgb = picture(seed, size)
    rgb = rgb[..., [0, 0, 0]] if layout == "mono" else rgb
    pixels = rgb[..., [0] if layout == "mono" else ["rgb".find(letter) for letter in layout]]
    if bits == 16:
        pixels = (pixels.astype(np.int32) * 257 + 100).clip(0, 65535).astype(np.uint16)  # Its two bytes differ.
    message = raw(pixels, f"{layout}{bits}", padding, big_endian)
    decoded = decode_image(message)
    np.testing.assert_array_equal(decoded, rgb)
    assert decoded.dtype == np.uint8 and decoded.flags.c_contiguous and decoded.flags.writeable
    assert image_size(message) == size and not np.shares_memory(decoded, np.frombuffer(message.data, np.uint8))


@seeded
@given(st.sampled_from(["16UC1", "mono16", "32FC1"]), st.integers(0, 9), st.booleans(), st.integers(0, 1000))
def test_any_depth_layout_gives_the_metres_back(encoding, padding, big_endian, seed):
    millimetres = np.random.default_rng(seed).integers(0, 65535, (5, 7), dtype=np.uint16)
    values = (millimetres / 1000).astype(np.float32) if encoding == "32FC1" else millimetres
    depth = decode_depth(raw(values, encoding, padding, big_endian))
    np.testing.assert_allclose(depth, millimetres / 1000, rtol=1e-6)
    assert depth.dtype == np.float32


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer(pattern):
    assert (decode_image(raw(mosaic(pattern), f"bayer_{pattern}8", padding=3)) == COLOUR).all()
    assert (decode_image(raw(mosaic(pattern).astype(np.uint16) * 257, f"bayer_{pattern}16")) == COLOUR).all()
    form = f"bayer_{pattern}8; png compressed bayer_{pattern}8"
    assert (decode_image(compressed(encoded(mosaic(pattern)), form)) == COLOUR).all()


@pytest.mark.parametrize(
    ("encoding", "order"), [("yuv422", "UYVY"), ("uyvy", "UYVY"), ("yuv422_yuy2", "YUYV"), ("yuyv", "YUYV")]
)
def test_yuv(encoding, order):
    red = {"Y": 81, "U": 90, "V": 240}  # ITU-R BT.601.
    pixels = np.tile(np.array([red[letter] for letter in order], np.uint8), (4, 3)).reshape(4, 6, 2)
    np.testing.assert_allclose(decode_image(raw(pixels, encoding, padding=2)), np.full((4, 6, 3), (255, 0, 0)), atol=1)


@pytest.mark.parametrize(
    "form", ["jpeg", "jpg", "JPEG", "mjpeg", "", "rgb8; jpeg compressed bgr8", "png", "bgra8; png compressed bgr8"]
)
def test_format_strings(form):
    pixels = np.full((8, 8, 3), COLOUR, np.uint8)
    message = compressed(encoded(pixels, "PNG" if "png" in form else "JPEG"), form)
    np.testing.assert_allclose(decode_image(message), pixels, atol=2)


def test_grey_alpha_and_16_bit_png():
    for pixels in (
        np.full((4, 4), 100, np.uint8),
        np.full((4, 4), 25700, np.uint16),
        np.full((4, 4, 4), 100, np.uint8),
    ):
        np.testing.assert_array_equal(decode_image(compressed(encoded(pixels), "png")), np.full((4, 4, 3), 100))


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_values_in_the_low_bits_of_16_fill_the_range(bits):
    grey = picture(0)[..., 0]
    counts = np.rint(grey * ((2**bits - 1) / 255)).astype(np.uint16)
    for message in (raw(counts, "mono16"), compressed(encoded(counts), "mono16; png compressed mono16")):
        np.testing.assert_array_equal(decode_image(message)[..., 1], grey)
    colours = np.rint(mosaic("rggb") * ((2**bits - 1) / 255)).astype(np.uint16)
    assert (decode_image(raw(colours, "bayer_rggb16")) == COLOUR).all()


def test_exif_rotation_is_ignored():
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    assert decode_image(compressed(encoded(picture(0), "JPEG", exif=exif), "jpeg")).shape == (24, 32, 3)


def test_unknown_depth_is_zero():
    values = np.array([[np.nan, np.inf, -np.inf, -1, 2.5]], np.float32)
    assert decode_depth(raw(values, "32FC1")).tolist() == [[0, 0, 0, 0, 2.5]]
    assert decode_depth(raw(np.array([[0, 65535, 2500]], np.uint16), "16UC1")).tolist() == [[0, 0, 2.5]]


@pytest.mark.parametrize("form", ["16UC1; compressedDepth", "16UC1; compressedDepth png", "16UC1; png compressed"])
def test_compressed_integer_depth(form):
    header = bytes(12) if "Depth" in form else b""
    message = compressed(header + encoded(np.array([[0, 1250, 40000]], np.uint16)), form)
    assert decode_depth(message).tolist() == [[0, 1.25, 40]] and image_size(message) == (3, 1)


def test_compressed_float_depth():
    """Quantised as compressed_depth_image_transport does by default."""
    a = 100.0 * 101.0
    b = 1 - a / 10.0
    counts = np.array([[0, a / 0.5 + b, a / 4.0 + b]]).astype(np.uint16)
    message = compressed(struct.pack("<iff", 0, a, b) + encoded(counts), "32FC1; compressedDepth png")
    np.testing.assert_allclose(decode_depth(message), [[0, 0.5, 4.0]], atol=2e-3)


@pytest.mark.parametrize(
    ("decode", "message", "text"),
    [
        (decode_image, raw(picture(0), "yuv411"), "'yuv411' is not supported"),
        (decode_image, raw(picture(0), "rgb8", step=32), "step of 32"),
        (decode_image, raw(picture(0), "mono8", step=32), "cannot have 2304 bytes"),
        (decode_image, raw(picture(0), "rgb8", height=25), "cannot have 2304 bytes"),
        (decode_image, raw(picture(0), "rgb8", width=0), "empty"),
        (decode_image, raw(picture(0, (5, 4))[..., :2], "yuyv"), "cannot be 5x4"),
        (decode_image, raw(np.ones((4, 4), np.uint16), "16UC1"), "is a depth image"),
        (decode_image, compressed(encoded(picture(0), "JPEG")[:-200], "jpeg"), "truncated"),
        (decode_image, compressed(b"\0\0\0\1", "h264"), "none of JPEG, PNG"),
        (decode_depth, raw(picture(0), "rgb8"), "use 16UC1 or 32FC1"),
        (decode_depth, compressed(bytes(40), "16UC1; compressedDepth rvl"), "format to png"),
        (decode_depth, compressed(encoded(picture(0)[..., 0], "JPEG"), "16UC1; jpeg compressed"), "16 bits"),
    ],
)
def test_refusals(decode, message, text):
    with pytest.raises(ImageError, match=text):
        decode(message)
