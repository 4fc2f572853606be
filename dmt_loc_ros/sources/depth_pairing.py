"""Finds the depth image that belongs to a colour image."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dmt_loc_ros.core.arrays import Depth
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.sources.images import decode_depth, image_size
from dmt_loc_ros.sources.messages import frame_of
from dmt_loc_ros.sources.pictures import fit_depth, same_shape
from dmt_loc_ros.sources.transform_buffer import TransformBuffer

PAIRING_S = 0.02
"""Depth and colour further apart in time show different views."""

ALIGN = "use a topic that is registered to the colour image (aligned_depth_to_color, or depth_image_proc's register)"

_KEPT = 45


def same_viewpoint(transforms: TransformBuffer, depth: Any, camera_frames: Sequence[str]) -> bool:
    """`camera_frames` are the camera's frame in TF and the one that its images name, which may be another."""
    return any(_coincide(transforms, frame, frame_of(depth) or frame) for frame in camera_frames)


def _coincide(transforms: TransformBuffer, a: str, b: str) -> bool:
    try:
        metres, degrees = separation(transforms.lookup(a, b), np.eye(4))
    except SourceError:
        return False
    return bool(metres < 0.001 and degrees < 0.05)


class DepthPairing:
    def __init__(self, transforms: TransformBuffer) -> None:
        self._transforms = transforms
        self._recent: deque[tuple[float, Any]] = deque(maxlen=_KEPT)

    def add(self, message: Any, stamp: float) -> None:
        self._recent.append((stamp, message))

    def clear(self) -> None:
        self._recent.clear()

    def reader(self, stamp: float, camera_frames: Sequence[str], size: tuple[int, int]) -> Callable[[], Depth] | None:
        """None if no depth was taken at this time. Raises ImageError if there is some that does not fit."""
        taken, message = min(self._recent, key=lambda entry: abs(entry[0] - stamp), default=(np.inf, None))
        if abs(taken - stamp) > PAIRING_S:
            return None
        if not same_viewpoint(self._transforms, message, camera_frames):
            raise ImageError(f"it is seen from {frame_of(message)}, not from {camera_frames[0]}; {ALIGN}")
        width, height = image_size(message)
        if not same_shape((width, height), size):
            raise ImageError(f"it is {width}x{height} and the image {size[0]}x{size[1]}; {ALIGN}")
        return lambda: fit_depth(decode_depth(message), size)
