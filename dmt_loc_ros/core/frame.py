"""One camera image with what is known about it."""

from collections.abc import Callable
from dataclasses import dataclass

from dmt_loc_ros.core.arrays import Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera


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
