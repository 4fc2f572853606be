"""One camera image with what is known about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from dmt_loc_ros.core.arrays import Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import SettingsError


@dataclass(frozen=True)
class FrameNames:
    """The coordinate frames of a recording. A folder has no base."""

    map: str = "map"
    camera: str = "camera"
    base: str | None = None


@dataclass(frozen=True)
class Frame:
    """Pixels are decoded on demand, since mapping skips most frames. Reading may raise `ImageError`."""

    stamp: float
    read_image: Callable[[], Image]
    camera: Camera | None = None
    read_depth: Callable[[], Depth] | None = None
    map_from_camera: Pose | None = None
    base_from_camera: Pose | None = None
    odom_from_camera: Pose | None = None
    position_sigma_m: float | None = None
    """What the robot's own localizer claimed at the time, where it said so."""
    names: FrameNames = FrameNames()

    def standing_for(self, name: str) -> "Frame":
        """`name` is 'camera', 'base', the name of either, or 'auto'. A frame without a mount stands for the camera."""
        if name in ("camera", self.names.camera):
            return replace(self, base_from_camera=None)
        if name != "auto" and self.base_from_camera is None:
            raise SettingsError(f"--frame {name}: the source has no robot base, only the camera '{self.names.camera}'")
        if name not in ("auto", "base", self.names.base):
            raise SettingsError(f"--frame {name}: choose 'camera' or 'base', and name another with --base-frame-id")
        return self
