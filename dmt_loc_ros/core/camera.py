"""Camera models."""

from enum import Enum
from itertools import zip_longest
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, model_validator

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import turn_by, unit

_MOST_COEFFICIENTS = {"plumb_bob": 14, "rational_polynomial": 14, "equidistant": 4}
_NEWTON_STEPS = 20
_TOLERANCE = 1e-9
_WIDEST_RAY_RAD = np.radians(89.0)
_FOCUS_SCALES, _FOCUS_SHIFTS = 0.01, 0.003
"""How far focusing may change the focal length and move the principal point, as shares of the focal length."""
_ROUNDING = 1e-4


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

    def turned(self, quarter_turns: int) -> "Camera":
        """The camera of the same image, turned anticlockwise as by `np.rot90`. Its axes turn with the image."""
        if quarter_turns % 4 == 0:
            return self
        distortion = self.distortion
        if self.model != "equidistant" and any(distortion):
            k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, tilt_x, tilt_y = self._coefficients(14)
            count = next(count for count in (4, 5, 8, 12, 14) if not any(distortion[count:]))
            distortion = (k1, k2, -p2, p1, k3, k4, k5, k6, s3, s4, -s1, -s2, tilt_y, -tilt_x)[:count]
        size = {"width": self.height, "height": self.width, "fx": self.fy, "fy": self.fx}
        turned = self.model_copy(
            update=size | {"cx": self.cy, "cy": self.width - 1 - self.cx, "distortion": distortion}
        )
        return turned.turned(quarter_turns - 1)

    def has_focal_length_of(self, other: "Camera") -> bool:
        """In pixels, as a crop keeps it, and apart from what focusing changes."""
        return abs(self.fx / other.fx - 1) < _FOCUS_SCALES

    def has_lens_of(self, other: "Camera") -> bool:
        """Whether both are one calibration, at any resolution and apart from what focusing changes.

        Two cameras of one make are told apart by their distortion or their principal points.
        """
        across, down = other.width / self.width, other.height / self.height
        return (
            abs(self.fx * across / other.fx - 1) < _FOCUS_SCALES
            and abs(self.fy * down / other.fy - 1) < _FOCUS_SCALES
            and abs((self.cx + 0.5) * across - 0.5 - other.cx) < _FOCUS_SHIFTS * other.fx
            and abs((self.cy + 0.5) * down - 0.5 - other.cy) < _FOCUS_SHIFTS * other.fy
            and (self.model == "equidistant") == (other.model == "equidistant")
            and all(abs(a - b) < _ROUNDING for a, b in zip_longest(self.distortion, other.distortion, fillvalue=0.0))
        )

    def _coefficients(self, count: int) -> tuple[float, ...]:
        return (*self.distortion, *[0.0] * count)[:count]

    def _polynomial(self, points: Array) -> Array:
        k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, tilt_x, tilt_y = self._coefficients(14)
        x, y = points[..., 0], points[..., 1]
        r2 = x * x + y * y
        radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        u = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + r2 * s2)
        v = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (s3 + r2 * s4)
        points = np.stack([u, v], axis=-1)
        return _on_tilted_sensor(points, tilt_x, tilt_y) if tilt_x or tilt_y else points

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


def _on_tilted_sensor(points: Array, tilt_x: float, tilt_y: float) -> Array:
    """Where rays meet a sensor that is tilted about its x and y axes, as in OpenCV's model."""
    turn = (turn_by(np.array([0.0, -tilt_y, 0.0])) @ turn_by(np.array([-tilt_x, 0.0, 0.0])))[:3, :3]
    rays = points @ turn[:, :2].T + turn[:, 2]
    return turn[2, 2] * rays[..., :2] / rays[..., 2:] - turn[:2, 2]


def same_camera(a: Camera | None, b: Camera | None) -> bool:
    """Whether two frames have one size and one lens, or both no calibration."""
    if a is None or b is None:
        return a is b
    return (a.width, a.height) == (b.width, b.height) and a.has_lens_of(b)


def centred_pinhole(width: int, height: int, focal: float) -> Camera:
    """With square pixels, and a focal length of at least one of them."""
    focal = max(focal, 1.0)
    return Camera(width=width, height=height, fx=focal, fy=focal, cx=(width - 1) / 2, cy=(height - 1) / 2)
