"""The keyframe cache of a build in progress. Images and arrays wait on disk, so memory stays flat."""

import os
import tempfile
import threading
import weakref
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.core.motion import Motion
from dmt_loc_ros.core.transforms import invert, transform_points
from dmt_loc_ros.maps.blocks import pack, unpack
from dmt_loc_ros.maps.files import write_all

_LONGEST_SIDE = 1280
_DEPTH_SIDE = 320


class KeyframeCache:
    """One file without a name, so that not even a kill leaves camera images behind."""

    def __init__(self, folder: Path, require_room: Callable[[int], None] = lambda count: None) -> None:
        """`require_room` may refuse that many keyframes."""
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._require_room, self._count = require_room, 0
        self._writing = threading.Lock()

    def add(self, frame: Frame, image: Image, depth: Depth | None) -> "CachedKeyframe":
        self._count += 1
        self._require_room(self._count)
        size, pose = _fitted(image, _LONGEST_SIDE), frame.map_from_camera
        assert pose is not None
        camera, motion = frame.camera and frame.camera.resized(*size), Motion.around(frame)
        scan = frame.read_scan() if frame.read_scan else None
        keyframe = CachedKeyframe(
            self, frame.stamp, pose, pose, frame.odom_from_camera, camera, size, motion, frame.mask, scan
        )
        bgr = cv2.cvtColor(cv2.resize(image, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
        keyframe.blocks["image"] = self.put({"jpeg": cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 97])[1]})
        if depth is not None:
            coarse = cv2.resize(depth, _fitted(depth, _DEPTH_SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
            keyframe.blocks["depth"] = self.put({"metres": np.minimum(coarse, 1e4).astype(np.float16)})
        return keyframe

    def put(self, arrays: dict[str, Array]) -> Callable[[], dict[str, Array]]:
        """Returns what reads them back."""
        size = len(block := pack(arrays))
        with self._writing:
            offset = self._file.tell()
            write_all(self._file, block)
        return lambda: unpack(os.pread(self._file.fileno(), size, offset))


@dataclass(frozen=True, eq=False)
class CachedKeyframe:
    cache: KeyframeCache
    stamp: float
    recorded_pose: Pose
    given_pose: Pose
    """The recorded one, after the run's correction."""
    odom_from_camera: Pose | None
    camera: Camera | None
    """Of the cached image, which may be smaller than the recorded one."""
    size: tuple[int, int]
    motion: Motion
    mask: Mask | None = None
    scan: Array | None = None
    """As `Frame.read_scan` gives it."""
    interpolated: bool = False
    """The given pose was not measured, but filled in between others."""
    camera_number: int = 0
    """Among those of its run."""
    blocks: dict[str, Callable[[], dict[str, Array]]] = field(default_factory=dict)

    @property
    def has_depth(self) -> bool:
        return "depth" in self.blocks

    def corrected(self, correction: Correction) -> "CachedKeyframe":
        step = self.motion.at(correction.time_offset_s) @ correction.turn
        return replace(
            self,
            given_pose=self.recorded_pose @ step,
            odom_from_camera=None if self.odom_from_camera is None else self.odom_from_camera @ step,
            camera=correction.calibration(self.camera),
            mask=correction.mask,
            scan=None if self.scan is None else transform_points(invert(step), self.scan),
        )

    def read_image(self) -> Image:
        """With the mask's part painted out."""
        bgr = cv2.imdecode(self.blocks["image"]()["jpeg"], cv2.IMREAD_COLOR)
        assert bgr is not None
        image = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        return image if self.mask is None else self.mask.painted_out(image)

    def feature_map(self, backbone: Callable[[Image], Array]) -> Array:
        """The backbone runs only the first time."""
        if "feature_map" not in self.blocks:
            self.blocks["feature_map"] = self.cache.put({"values": backbone(self.read_image()).astype(np.float16)})
        return self.blocks["feature_map"]()["values"].astype(np.float32)

    def read_depth(self) -> Depth:
        coarse = self.blocks["depth"]()["metres"].astype(np.float32)
        return cv2.resize(coarse, self.size, interpolation=cv2.INTER_NEAREST_EXACT)

    def fingerprint(self) -> str:
        """Of all that a stage may start from."""
        pixels = [self.blocks["image"]()["jpeg"], *([self.blocks["depth"]()["metres"]] if self.has_depth else [])]
        arrays = *pixels, self.mask.hidden if self.mask else None, self.given_pose, self.odom_from_camera
        sums = [None if array is None else zlib.crc32(array.tobytes()) for array in arrays]
        return f"{sums} {self.camera}"


def _fitted(image: Array, longest: int) -> tuple[int, int]:
    shrink = min(1.0, longest / max(image.shape[:2]))
    return max(round(image.shape[1] * shrink), 1), max(round(image.shape[0] * shrink), 1)
