"""One camera image with what is known about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth, Image, Pose
from dmt_loc_ros.core.camera import CalibrationSource, Camera
from dmt_loc_ros.core.errors import ImageError, SettingsError
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.core.transforms import turn_by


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
    at_offset: "Callable[[float], Frame | None] | None" = None
    """The frame with the poses of that many seconds after its stamp, if known. Call it before reading on."""
    time_offset_s: float = 0.0
    """From the stamp to the exposure, once a correction has moved the poses there."""
    mask: Mask | None = None
    session: int = 0
    """In a journal, how often the recording had been stopped and started again by then."""
    in_collection: bool = False
    """It is one of many photos, each perhaps from a camera of its own. No motion leads from one to the next."""
    file: str = ""
    """The image's name, where it has one."""
    focal_in_diagonals: float | None = None
    """What a photo without a calibration says of its own lens."""
    quarter_turns: int = 0
    """How often the calibration was turned anticlockwise to fit the upright image, whose axes the poses have."""
    calibration_source: CalibrationSource = CalibrationSource.GIVEN
    read_scan: Callable[[], Array] | None = None
    """A laser's position and then the ends of its beams (n, 3), in the camera's frame as recorded."""

    @property
    def calibrated_from_camera(self) -> Pose:
        """The upright image's axes in those of the calibration as it was given, which a trajectory has too."""
        return turn_by(np.array([0.0, 0.0, self.quarter_turns * np.pi / 2]))

    def checked_image(self) -> Image:
        """Raises ImageError unless it is RGB, and of its camera's size."""
        image, camera = self.read_image(), self.camera
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or image.size == 0:
            raise ImageError(f"an image must be height x width x 3 uint8 (RGB), not {image.shape} {image.dtype}")
        if camera and (camera.height, camera.width) != image.shape[:2]:
            sizes = f"the image is {image.shape[1]}x{image.shape[0]}, but its camera is {camera.width}x{camera.height}"
            raise ImageError(f"{sizes}: use Camera.resized if the image was scaled")
        return image

    def moved(self, step: Pose) -> "Frame":
        """With the camera at `step` from where its poses in the map and in odometry put it."""
        in_map, in_odom = (None if p is None else p @ step for p in (self.map_from_camera, self.odom_from_camera))
        return replace(self, map_from_camera=in_map, odom_from_camera=in_odom)

    def standing_for(self, name: str) -> "Frame":
        """`name` is 'camera', 'base', the name of either, or 'auto'. A frame without a mount stands for the camera."""
        if name in ("camera", self.names.camera):
            return replace(self, base_from_camera=None)
        if name != "auto" and self.base_from_camera is None:
            raise SettingsError(f"--frame {name}: the source has no robot base, only the camera '{self.names.camera}'")
        if name not in ("auto", "base", self.names.base):
            raise SettingsError(f"--frame {name}: choose 'camera' or 'base', and name another with --base-frame-id")
        return self
