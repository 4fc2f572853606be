"""Rewrites cv_bridge_values.json with what the real cv_bridge makes of random images.

Run it under a Python that has cv_bridge, such as Debian's with python3-cv-bridge and python3-sensor-msgs.
Padded rows are left out, since that version (1.16) ignores `step` and shears them.
"""

import json
from pathlib import Path

import cv2
import numpy as np
from cv_bridge import CvBridge
from sensor_msgs.msg import CompressedImage, Image

WIDTH, HEIGHT = 6, 4
BYTES_PER_PIXEL = {
    **{"rgb8": 3, "bgr8": 3, "rgba8": 4, "bgra8": 4, "mono8": 1, "yuv422": 2},
    **{"rgb16": 6, "bgr16": 6, "rgba16": 8, "bgra16": 8, "mono16": 2, "16UC1": 2, "32FC1": 4},
    **{f"bayer_{pattern}{bits}": bits // 8 for pattern in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)},
}
random, bridge, cases = np.random.default_rng(0), CvBridge(), []

for encoding, size in BYTES_PER_PIXEL.items():
    is_depth = encoding in ("16UC1", "32FC1")
    for big_endian in (0, 1) if encoding in ("mono16", "bgr16", "16UC1", "32FC1") else (0,):
        step = WIDTH * size
        data = random.integers(0, 256, step * HEIGHT, dtype=np.uint8).tobytes()
        if encoding == "32FC1":
            data = random.uniform(0.2, 9, len(data) // 4).astype(">f4" if big_endian else "<f4").tobytes()
        fields = {"width": WIDTH, "height": HEIGHT, "encoding": encoding, "is_bigendian": big_endian, "step": step}
        pixels = bridge.imgmsg_to_cv2(Image(**fields, data=data), "passthrough" if is_depth else "rgb8")
        cases.append({"fields": fields, "data": data.hex(), "expected": pixels.ravel().tolist()})

for form, suffix, channels in [("jpeg", ".jpg", 3), ("png", ".png", 3), ("bgr8; png compressed bgr8", ".png", 3)]:
    data = cv2.imencode(suffix, random.integers(0, 256, (HEIGHT, WIDTH, channels), dtype=np.uint8))[1].tobytes()
    pixels = bridge.compressed_imgmsg_to_cv2(CompressedImage(format=form, data=data), "rgb8")
    cases.append({"fields": {"format": form}, "data": data.hex(), "expected": pixels.ravel().tolist()})

lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
Path(__file__).with_name("cv_bridge_values.json").write_text(f"[\n{lines}\n]\n")
