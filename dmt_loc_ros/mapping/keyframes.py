"""Which frames a map keeps."""

from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import separation


class KeyframeSelector:
    """Takes a frame once the camera has moved or turned enough. Feeding it its own choice takes every frame."""

    def __init__(self, settings: BuildSettings) -> None:
        self._settings = settings
        self._last: Frame | None = None

    def take(self, frame: Frame) -> bool:
        if not self.wants(frame):
            return False
        self._last = frame
        return True

    def wants(self, frame: Frame) -> bool:
        """Whether `take` would take the frame, without remembering it."""
        if frame.map_from_camera is None:
            return False
        if self._last is None or self._last.map_from_camera is None:
            return True
        metres, degrees = separation(frame.map_from_camera, self._last.map_from_camera)
        return bool(metres >= self._settings.keyframe_distance_m or degrees >= self._settings.keyframe_angle_deg)
