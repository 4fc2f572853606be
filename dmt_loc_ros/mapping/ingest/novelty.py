"""Whether a frame shows enough that its camera's last keyframe does not."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image, Pose
from dmt_loc_ros.core.camera import Camera, same_camera
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import separation

MOST_TRAVEL_M = 0.5
PARALLAX_DEG, SHIFTED_SHARE = 6.0, 0.3
"""A view has changed once this share of its corners has shifted that far, or is lost. The others may be far away, or
on the robot itself."""
ALWAYS_TAKEN = 40
"""Each camera's first keyframes. Even a short drive must give enough of them to check the camera and validate."""
_WIDTH = 240
_CORNERS, _FEWEST_CORNERS = 150, 30
_ROUND_TRIP_PX = 1.0


class Novelty:
    """Thins out what `KeyframeSelector` takes. A tokens-only map keeps all, since its error grows with their gaps."""

    def __init__(self, settings: BuildSettings) -> None:
        self._settings = settings
        self._last: dict[str, Outlook] = {}
        self._taken = Counter[str]()

    def take(self, frame: Frame, image: Image) -> bool:
        if self._settings.keyframe_distance_m or self._settings.tokens_only or frame.camera is None:
            return True
        assert frame.map_from_camera is not None
        name, outlook = frame.names.camera, Outlook.of(image, frame.camera, frame.map_from_camera)
        if self._taken[name] >= ALWAYS_TAKEN and not outlook.adds_to(self._last[name], self._settings):
            return False
        self._last[name] = outlook
        self._taken[name] += 1
        return True


@dataclass(frozen=True)
class Outlook:
    """What a camera saw from one pose, in small."""

    grey: Array
    camera: Camera
    pose: Pose

    @classmethod
    def of(cls, image: Image, camera: Camera, pose: Pose) -> "Outlook":
        size = _WIDTH, max(round(_WIDTH * image.shape[0] / image.shape[1]), 1)
        grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
        return cls(grey, camera.resized(*size), pose)

    def adds_to(self, last: "Outlook", settings: BuildSettings) -> bool:
        """A bare view always does: it has few landmarks, and needs every sighting of them."""
        metres, degrees = separation(self.pose, last.pose)
        if (
            metres >= MOST_TRAVEL_M
            or degrees >= settings.keyframe_angle_deg
            or not same_camera(self.camera, last.camera)
        ):
            return True
        return self.differs_from(last, PARALLAX_DEG)

    def differs_from(self, last: "Outlook", degrees: float) -> bool:
        if len(last.corners) < _FEWEST_CORNERS or self.grey.shape != last.grey.shape:
            return True
        return self._shifted_share(last, degrees) >= SHIFTED_SHARE

    @cached_property
    def corners(self) -> Array:
        found = cv2.goodFeaturesToTrack(self.grey, _CORNERS, 0.02, 8)
        return np.empty((0, 2), np.float32) if found is None else found[:, 0]

    def _shifted_share(self, last: "Outlook", degrees: float) -> float:
        there = _followed(last.grey, self.grey, last.corners)
        found = np.linalg.norm(_followed(self.grey, last.grey, there) - last.corners, axis=1) < _ROUND_TRIP_PX
        there[~found] = last.corners[~found]  # A lost one may be far outside the image, where a lens has no bearing.
        before, after = (self.camera.bearings(pixels.astype(float)) for pixels in (last.corners, there))
        return 1 - float(np.mean(found & (np.sum(before * after, axis=1) > np.cos(np.radians(degrees)))))


def _followed(first: Array, second: Array, pixels: Array) -> Array:
    return cv2.calcOpticalFlowPyrLK(first, second, pixels, np.empty(0), winSize=(11, 11), maxLevel=3)[0]
