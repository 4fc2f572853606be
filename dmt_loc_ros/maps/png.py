"""Pixels as PNG, inside a map's or a journal's arrays."""

import struct

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.maps.files import Damage

MAX_PIXELS = 2**26
_PNG_START = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"


def encode_png(pixels: Array) -> Array:
    return cv2.imencode(".png", pixels)[1].ravel()


def decode_png(stored: Array) -> Array:
    data = stored.tobytes()
    if len(data) < 24 or not data.startswith(_PNG_START):
        raise Damage("its pixels are not a PNG")
    width, height = struct.unpack_from(">II", data, len(_PNG_START))
    if not 0 < width * height <= MAX_PIXELS or max(width, height) > 2**16:
        raise Damage(f"its image claims to be {width}x{height}")
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise Damage("its PNG cannot be decoded")
    return pixels
