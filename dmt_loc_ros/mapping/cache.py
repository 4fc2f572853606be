"""The keyframe cache of a build in progress. Images and arrays wait on disk, so memory stays flat."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file, save

from dmt_loc_ros.core.arrays import Array, Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.core.motion import Motion
from dmt_loc_ros.core.view import View

_LONGEST_SIDE = 1280
_DEPTH_SIDE = 320


@dataclass
class CachedKeyframe:
    file: Path
    stamp: float
    recorded_pose: Pose
    given_pose: Pose
    """The recorded one, after the run's correction."""
    pose: Pose
    odom_from_camera: Pose | None
    camera: Camera | None
    """Of the cached image, which may be smaller than the recorded one."""
    size: tuple[int, int]
    has_depth: bool
    motion: Motion
    mask: Mask | None = None
    landmark_count: int = 0
    disagreement_deg: float = 0.0
    """Between the images and the given poses, around here."""

    @classmethod
    def create(cls, file: Path, frame: Frame, image: Image, depth: Depth | None) -> "CachedKeyframe":
        assert frame.map_from_camera is not None
        size = _fitted(image, _LONGEST_SIDE)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 97])[1]
        file.with_suffix(".jpg").write_bytes(jpeg.tobytes())
        if depth is not None:
            coarse = cv2.resize(depth, _fitted(depth, _DEPTH_SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
            np.save(file.with_suffix(".npy"), np.minimum(coarse, 1e4).astype(np.float16))
        camera = frame.camera and frame.camera.resized(*size)
        pose, odometry = frame.map_from_camera, frame.odom_from_camera
        return cls(file, frame.stamp, pose, pose, pose, odometry, camera, size, depth is not None, Motion.around(frame))

    def correct(self, correction: Correction) -> None:
        step = self.motion.at(correction.time_offset_s) @ correction.turn
        self.pose = self.given_pose = self.recorded_pose @ step
        self.odom_from_camera = None if self.odom_from_camera is None else self.odom_from_camera @ step
        self.camera, self.mask = correction.calibration(self.camera), correction.mask

    def view(self) -> View:
        return View(self.read_image(), self.camera, mask=self.mask)

    def read_image(self) -> Image:
        """With the mask's part painted out."""
        bgr = cv2.imdecode(np.fromfile(self.file.with_suffix(".jpg"), np.uint8), cv2.IMREAD_COLOR)
        assert bgr is not None
        image = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        return image if self.mask is None else self.mask.painted_out(image)

    def read_depth(self) -> Depth:
        coarse = np.load(self.file.with_suffix(".npy")).astype(np.float32)
        return cv2.resize(coarse, self.size, interpolation=cv2.INTER_NEAREST_EXACT)

    def arrays(self) -> dict[str, Array]:
        """Those that the map will store, as far as the build has made them."""
        file = self.file.with_suffix(".arrays")
        return load_file(file) if file.exists() else {}

    def store(self, arrays: dict[str, Array]) -> None:
        self.file.with_suffix(".arrays").write_bytes(save(self.arrays() | arrays))


def _fitted(image: Array, longest: int) -> tuple[int, int]:
    shrink = min(1.0, longest / max(image.shape[:2]))
    return max(round(image.shape[1] * shrink), 1), max(round(image.shape[0] * shrink), 1)
