"""One image of a query."""

from dataclasses import dataclass, field

import numpy as np

from dmt_loc_ros.core.arrays import Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.core.transforms import invert


@dataclass(frozen=True)
class View:
    """A query is one or more views, whose cameras have known poses in one body frame. It gives that frame's pose."""

    image: Image
    camera: Camera | None
    body_from_camera: Pose = field(default_factory=lambda: np.eye(4))
    mask: Mask | None = None
    mapped_lens: bool = True
    """Whether the map was built with this calibration."""
    known_centre: bool = True
    """False where the principal point is a guess, which one image cannot check."""
    ground_from_camera: Pose | None = None
    """The mount, if the camera rides on a ground robot. The ground is the map's z = 0."""

    @property
    def ground_from_body(self) -> Pose | None:
        return None if self.ground_from_camera is None else self.ground_from_camera @ invert(self.body_from_camera)
