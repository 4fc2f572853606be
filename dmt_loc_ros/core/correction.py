"""What is to be put right in every frame of one camera."""

from dataclasses import dataclass, field, replace

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.mask import Mask


@dataclass(frozen=True, eq=False)
class Correction:
    camera: Camera | None = None
    """Replaces the given calibration."""
    turn: Pose = field(default_factory=lambda: np.eye(4))
    """The camera's true axes, in those that its poses and its mount give it."""
    time_offset_s: float = 0.0
    """From an image's stamp to its exposure."""
    mask: Mask | None = None

    @property
    def turned(self) -> bool:
        return not np.allclose(self.turn, np.eye(4))

    def calibration(self, given: Camera | None) -> Camera | None:
        return self.camera.resized(given.width, given.height) if self.camera and given else given

    def applied(self, frame: Frame) -> Frame:
        """Where the source has no poses for the time of the exposure, those of the stamp stay."""
        exposed = frame.at_offset(self.time_offset_s) if self.time_offset_s and frame.at_offset else None
        frame = (exposed or frame).moved(self.turn)
        return replace(
            frame,
            camera=self.calibration(frame.camera),
            base_from_camera=None if frame.base_from_camera is None else frame.base_from_camera @ self.turn,
            at_offset=None,
            time_offset_s=self.time_offset_s,
            mask=self.mask,
        )
