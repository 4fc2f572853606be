"""Image and CompressedImage messages, from rclpy or from a bag, as arrays."""

import struct
from typing import Any

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth, Image
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.sources.limits import check_image_size
from dmt_loc_ros.sources.pictures import picture_size, read_pixels, to_eight_bits, to_metres, to_rgb
from dmt_loc_ros.sources.semi_planar import SEMI_PLANAR, decode_semi_planar, luma_plane
from dmt_loc_ros.sources.zstd_image import ZstdImage

# ROS names a Bayer pattern by its first two rows, OpenCV by its second and third.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_LAYOUTS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{f"bayer_{pattern}": (1, conversion) for pattern, conversion in _BAYER.items()},
}
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}{8 * size}": (f"u{size}", *layout) for name, layout in _LAYOUTS.items() for size in (1, 2)},
    **dict.fromkeys(["yuv422", "uyvy"], ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    "8uc1": ("u1", *_LAYOUTS["mono"]),
    "8uc3": ("u1", *_LAYOUTS["bgr"]),
    "8uc4": ("u1", *_LAYOUTS["bgra"]),
}
_DEPTH_ENCODINGS = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
_DEPTH_HEADER = struct.Struct("<iff")
_PNG_MAGIC = b"\x89PNG"
_MILLIMETRES = 1000.0


def encoding_of(message: Any) -> str:
    """A raw image's encoding, or a compressed one's format string."""
    message = _unwrapped(message)
    return message.format if _is_compressed(message) else message.encoding


def is_depth(message: Any) -> bool:
    encoding = encoding_of(message).lower()
    return any(word in encoding for word in ("16uc1", "32fc1", "compresseddepth"))


def image_size(message: Any) -> tuple[int, int]:
    """Width and height, without decoding."""
    message = _unwrapped(message)
    if _is_compressed(message):
        return picture_size(_payload(message))
    check_image_size(message.width, message.height)
    return int(message.width), luma_plane(message)[0] if message.encoding.lower() in SEMI_PLANAR else int(
        message.height
    )


def decode_image(message: Any) -> Image:
    """The message's pixels as RGB, in memory of their own."""
    message = _unwrapped(message)
    if is_depth(message):
        raise ImageError(f"'{encoding_of(message)}' is a depth image: choose the camera's colour or grey topic")
    encoding = encoding_of(message).lower()
    if _is_compressed(message):
        pixels = read_pixels(_payload(message))
        original = encoding.split(";")[0].strip()
        if pixels.ndim == 2 and original.startswith("bayer") and original in _ENCODINGS and "mono" not in encoding:
            return _converted(pixels, original)
        return to_rgb(pixels)
    if encoding in SEMI_PLANAR:
        check_image_size(message.width, message.height)
        return decode_semi_planar(message)
    if encoding not in _ENCODINGS:
        raise ImageError(
            f"the image encoding '{message.encoding}' is not supported: "
            "set the driver to rgb8, bgr8, mono8, mono16, Bayer, YUV 4:2:2 or NV12"
        )
    return _converted(_raw_pixels(message, *_ENCODINGS[encoding][:2]), encoding)


def decode_depth(message: Any) -> Depth:
    """The message's depth in metres. Integers are millimetres (REP 118)."""
    message = _unwrapped(message)
    if _is_compressed(message):
        return _compressed_depth(message)
    element = _DEPTH_ENCODINGS.get(message.encoding.lower())
    if element is None:
        raise ImageError(f"the depth encoding '{message.encoding}' is not supported: use 16UC1 or 32FC1")
    values = _raw_pixels(message, element, 1)
    return to_metres(values, _MILLIMETRES) if element == "u2" else _known(values)


def _unwrapped(message: Any) -> Any:
    return ZstdImage(message) if _is_compressed(message) and message.format == "zstd" else message


def _is_compressed(message: Any) -> bool:
    return hasattr(message, "format")


def _payload(message: Any) -> bytes:
    """A CompressedImage's picture file. compressedDepth puts a header before it."""
    data, form = bytes(message.data), message.format.lower()
    if "compresseddepth" not in form or data.startswith(_PNG_MAGIC):
        return data
    if "rvl" in form:
        raise ImageError("RVL depth is not supported: set the compressedDepth publisher's format to png")
    return data[_DEPTH_HEADER.size :]


def _raw_pixels(message: Any, element: str, channels: int) -> Array:
    width, height = image_size(message)
    stored = np.dtype((">" if message.is_bigendian else "<") + element)
    data = np.frombuffer(message.data, dtype=np.uint8)
    row_bytes = width * channels * stored.itemsize
    step = int(message.step) or row_bytes
    if step < row_bytes or len(data) != step * height:
        raise ImageError(
            f"a {width}x{height} {message.encoding} image with a step of {message.step} cannot have "
            f"{len(data)} bytes: the publisher fills in the message wrongly"
        )
    rows = np.ascontiguousarray(data.reshape(height, step)[:, :row_bytes]).view(stored)
    return rows.astype(element).reshape((height, width, channels) if channels > 1 else (height, width))


def _converted(pixels: Array, encoding: str) -> Image:
    _, channels, conversion = _ENCODINGS[encoding]
    height, width = pixels.shape[:2]
    if (channels == 2 and width % 2) or (encoding.startswith("bayer") and min(width, height) < 3):
        raise ImageError(f"a {encoding} image cannot be {width}x{height}")
    return to_eight_bits(pixels if conversion is None else cv2.cvtColor(pixels, conversion))


def _compressed_depth(message: Any) -> Depth:
    counts = read_pixels(_payload(message))
    if not message.format.lower().startswith("32fc1"):
        return to_metres(counts, _MILLIMETRES)
    header = bytes(message.data[: _DEPTH_HEADER.size])
    if "compresseddepth" not in message.format.lower() or header.startswith(_PNG_MAGIC) or counts.dtype != np.uint16:
        raise ImageError(f"'{message.format}' does not hold metres: record the compressedDepth or the raw topic")
    _, scale, offset = _DEPTH_HEADER.unpack(header)
    with np.errstate(all="ignore"):
        return _known(np.where(counts > 0, np.float32(scale) / (counts - np.float32(offset)), 0))


def _known(metres: Array) -> Depth:
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(metres) & (metres > 0), metres, 0).astype(np.float32)
