"""Camera models."""

from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

from dmt_loc_ros.core.arrays import Array


class Camera(BaseModel):
    """The intrinsics of an image, with ROS's distortion models. Pixel centres lie on integers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    width: PositiveInt
    height: PositiveInt
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    model: Literal["plumb_bob", "rational_polynomial", "equidistant"] = "plumb_bob"
    distortion: tuple[float, ...] = ()

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    def normalize(self, pixels: Array) -> Array:
        """Pixels (n, 2) to undistorted points (n, 2) on the plane z = 1."""
        pixels = np.asarray(pixels, dtype=np.float64)
        if len(pixels) == 0 or (self.model != "equidistant" and not any(self.distortion)):
            return (pixels - [self.cx, self.cy]) / [self.fx, self.fy]
        undistort = cv2.fisheye.undistortPoints if self.model == "equidistant" else cv2.undistortPoints
        return undistort(pixels[:, None], self.matrix, np.array(self.distortion)).reshape(-1, 2)

    def resized(self, width: int, height: int) -> "Camera":
        """The camera of the same view, resampled to another size."""
        sx, sy = width / self.width, height / self.height
        centre = {"cx": (self.cx + 0.5) * sx - 0.5, "cy": (self.cy + 0.5) * sy - 0.5}
        return self.model_copy(update={"width": width, "height": height, "fx": self.fx * sx, "fy": self.fy * sy} | centre)
