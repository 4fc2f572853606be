"""NV12, NV21 and NV24 images: a plane of luma, then a plane of interleaved chroma."""

from typing import Any

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.core.errors import ImageError

_SUBSAMPLED = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
SEMI_PLANAR = (*_SUBSAMPLED, "nv24")

# ITU-R BT.601 with limited range, as OpenCV has it for the subsampled forms.
_RGB_FROM_YUV = np.array([[1.164, 0.0, 1.596], [1.164, -0.391, -0.813], [1.164, 2.018, 0.0]])
_BLACK_YUV = np.array([16.0, 128.0, 128.0])


def luma_plane(message: Any) -> tuple[int, int]:
    """Its rows, and the bytes in each.

    As a rule these are `height` and `step`. A publisher that keeps to `step * height` bytes, as other encodings do,
    counts the chroma in one of the two.
    """
    width, height, step = int(message.width), int(message.height), int(message.step or message.width)
    if message.encoding.lower() in _SUBSAMPLED and len(message.data) == step * height:
        if 2 * step >= 3 * width and step % 3 == 0:
            return height, step * 2 // 3
        if height % 3 == 0:
            return height * 2 // 3, step
    return height, step


def decode_semi_planar(message: Any) -> Image:
    encoding, width, (height, step) = message.encoding.lower(), int(message.width), luma_plane(message)
    subsampled = encoding in _SUBSAMPLED
    if subsampled and (width % 2 or height % 2):
        raise ImageError(f"a {encoding} image cannot be {width}x{height}")
    data = np.frombuffer(message.data, dtype=np.uint8)
    if step < width or len(data) != step * (height * 3 // 2 if subsampled else height * 3):
        raise ImageError(
            f"a {width}x{message.height} {message.encoding} image with a step of {message.step} cannot have "
            f"{len(data)} bytes: the publisher fills in the message wrongly"
        )
    if subsampled:
        return cv2.cvtColor(np.ascontiguousarray(data.reshape(-1, step)[:, :width]), _SUBSAMPLED[encoding])
    luma, chroma = data[: step * height].reshape(height, step), data[step * height :].reshape(height, step, 2)
    yuv = np.dstack([luma[:, :width], chroma[:, :width]])
    return cv2.transform(yuv, np.column_stack([_RGB_FROM_YUV, -_RGB_FROM_YUV @ _BLACK_YUV]))
