"""Which frames a map may keep, going by their poses."""

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import separation

LEAST_TRAVEL_M = 0.1
"""Unless the settings give a distance."""
UPDATE_SPACING = BuildSettings(keyframe_distance_m=0.2, keyframe_angle_deg=10.0)
"""Between the views that an update looks at."""


class KeyframeSelector:
    """Takes a frame once the camera has moved or turned enough. Feeding it its own choice takes every frame.

    Each camera of a rig is judged on its own.
    """

    def __init__(self, settings: BuildSettings) -> None:
        self._settings = settings
        self._last: dict[str, Pose | None] = {}

    def take(self, frame: Frame) -> bool:
        if not self.wants(frame):
            return False
        self._last[frame.names.camera] = frame.map_from_camera
        return True

    def wants(self, frame: Frame) -> bool:
        """Whether `take` would take the frame, without remembering it."""
        if frame.map_from_camera is None:
            return False
        return far_enough(self._last.get(frame.names.camera), frame.map_from_camera, self._settings)


def far_enough(last: Pose | None, pose: Pose, settings: BuildSettings) -> bool:
    if last is None:
        return True
    metres, degrees = separation(pose, last)
    return bool(metres >= (settings.keyframe_distance_m or LEAST_TRAVEL_M) or degrees >= settings.keyframe_angle_deg)
