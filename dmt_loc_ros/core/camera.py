"""Camera models."""

from enum import Enum
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, model_validator

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import unit

_MOST_COEFFICIENTS = {"plumb_bob": 12, "rational_polynomial": 12, "equidistant": 4}
_NEWTON_STEPS = 20
_TOLERANCE = 1e-9
_WIDEST_RAY_RAD = np.radians(89.0)


class CalibrationSource(str, Enum):
    """Where a query's calibration comes from."""

    GIVEN = "given"
    MAP = "map"
    """It had none, and is taken to be from one of the map's cameras."""
    ESTIMATED = "estimated"
    """It had none, and its lens was fitted to the map's landmarks."""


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
    """In OpenCV's order. Missing coefficients are zero."""

    @model_validator(mode="after")
    def _check(self) -> "Camera":
        if min(self.fx, self.fy) < 1:
            raise ValueError("a focal length is under one pixel: give fx and fy in pixels")
        most = _MOST_COEFFICIENTS[self.model]
        if any(self.distortion[most:]):
            raise ValueError(f"the {self.model} model takes at most {most} distortion coefficients")
        return self

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    @property
    def is_pinhole(self) -> bool:
        return self.model != "equidistant" and not any(self.distortion)

    def normalize(self, pixels: Array) -> Array:
        """Pixels (n, 2) to undistorted points (n, 2) on the plane z = 1.

        The result is always finite. It means nothing for the pixels that `has_ray` rules out.
        """
        distorted = (np.asarray(pixels, dtype=np.float64).reshape(-1, 2) - [self.cx, self.cy]) / [self.fx, self.fy]
        if self.is_pinhole:
            return distorted
        with np.errstate(all="ignore"):
            points = self._undo_fisheye(distorted) if self.model == "equidistant" else self._undo_polynomial(distorted)
        return np.where(np.isfinite(points), points, distorted)

    def project(self, points: Array) -> Array:
        """The inverse of `normalize`. Takes points on z = 1 (n, 2), or in front of the camera (n, 3)."""
        points = np.asarray(points, dtype=np.float64)
        if points.shape[-1] == 3:
            points = points[..., :2] / points[..., 2:]
        if self.model == "equidistant":
            radius = np.maximum(np.linalg.norm(points, axis=-1, keepdims=True), 1e-12)
            points = points * self._fisheye(np.arctan(radius)) / radius
        elif not self.is_pinhole:
            points = self._polynomial(points)
        return points * [self.fx, self.fy] + [self.cx, self.cy]

    def has_ray(self, pixels: Array) -> Array:
        """Which pixels look forward. A fisheye's rim does not, nor do corners that a calibration never reaches."""
        with np.errstate(all="ignore"):
            return np.linalg.norm(self.project(self.normalize(pixels)) - pixels, axis=-1) < 0.01

    def bearings(self, pixels: Array) -> Array:
        """Pixels (n, 2) to unit vectors (n, 3)."""
        points = self.normalize(pixels)
        return unit(np.column_stack([points, np.ones(len(points))]))

    def pixel_jacobians(self, bearings: Array) -> Array:
        """(n, 2, 3): how far the pixel moves as each bearing changes."""
        step = 1e-6
        moved = self.project(bearings[:, None] + step * np.eye(3))
        return (moved - self.project(bearings)[:, None]).transpose(0, 2, 1) / step

    def resized(self, width: int, height: int) -> "Camera":
        """The camera of the same view, resampled to another size."""
        sx, sy = width / self.width, height / self.height
        size = {"width": width, "height": height, "fx": self.fx * sx, "fy": self.fy * sy}
        return self.model_copy(update=size | {"cx": (self.cx + 0.5) * sx - 0.5, "cy": (self.cy + 0.5) * sy - 0.5})

    def _coefficients(self, count: int) -> tuple[float, ...]:
        return (*self.distortion, *[0.0] * count)[:count]

    def _polynomial(self, points: Array) -> Array:
        k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = self._coefficients(12)
        x, y = points[..., 0], points[..., 1]
        r2 = x * x + y * y
        radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        u = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + r2 * s2)
        v = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (s3 + r2 * s4)
        return np.stack([u, v], axis=-1)

    def _undo_polynomial(self, distorted: Array) -> Array:
        """Newton's method. OpenCV's five fixed-point steps can miss a wide lens's corners by many pixels."""
        points, step = distorted.copy(), 1e-7
        for _ in range(_NEWTON_STEPS):
            reached = self._polynomial(points)
            miss = distorted - reached
            if not (np.abs(miss) > _TOLERANCE).any():
                break
            a, c = ((self._polynomial(points + np.array([step, 0.0])) - reached) / step).T
            b, d = ((self._polynomial(points + np.array([0.0, step])) - reached) / step).T
            update = np.stack([d * miss[:, 0] - b * miss[:, 1], a * miss[:, 1] - c * miss[:, 0]], axis=-1)
            unfolded = (a * d - b * c > 0) & (a + d > 0)  # Past its fold, the polynomial describes no lens.
            update /= (a * d - b * c)[:, None]
            update /= np.maximum(np.hypot(*update.T) / (0.1 + 0.3 * np.hypot(*points.T)), 1.0)[:, None]
            points += np.where(unfolded[:, None], update, -points / 8)
        return points

    def _fisheye(self, angle: Array) -> Array:
        k1, k2, k3, k4 = self._coefficients(4)
        a2 = angle * angle
        return angle * (1 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4))))

    def _undo_fisheye(self, distorted: Array) -> Array:
        """Interpolates the lens's curve backwards, as far as it rises."""
        angles = np.linspace(0.0, _WIDEST_RAY_RAD, 4096)
        radii = self._fisheye(angles)
        rising = np.concatenate([[True], np.logical_and.accumulate(np.diff(radii) > 0)])
        radius = np.maximum(np.linalg.norm(distorted, axis=-1, keepdims=True), 1e-12)
        return distorted * np.tan(np.interp(radius, radii[rising], angles[rising])) / radius


def centred_pinhole(width: int, height: int, focal: float) -> Camera:
    """With square pixels, and a focal length of at least one of them."""
    focal = max(focal, 1.0)
    return Camera(width=width, height=height, fx=focal, fy=focal, cx=(width - 1) / 2, cy=(height - 1) / 2)
