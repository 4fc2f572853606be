"""PnP: a body's pose from the bearings on which its cameras see known points."""

from dataclasses import dataclass

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.transforms import compose, invert

MIN_MATCHES = 6
ROUGH_SIGMAS = 8.0
ROBUST_SIGMAS = 2.5
MAX_ZOOM = 6.0
"""No descriptor matches across a larger change of scale."""
MOUNT_SIGMAS = np.array([0.02, 0.01, 0.01])
"""The metres and radians by which a robot's height and tilt vary, with those of the map's poses."""


@dataclass(frozen=True)
class Matches:
    """One row for each feature of the query that is paired with a landmark of an anchor."""

    features: Array
    anchors: Array
    origins: Array
    """(n, 3), of each feature's camera. These, the bearings and the whiteners are in the body frame."""
    bearings: Array
    whiteners: Array
    """(n, 2, 3): each turns a change of its bearing into sigmas."""
    points: Array
    ranges: Array
    """Each point's distance from its anchor."""
    slides: Array
    """(n, 3), one sigma of each point's uncertainty along its anchor's line of sight."""
    on_floor: Array
    sure: Array
    """Whether its appearance alone makes each seldom wrong."""

    def __len__(self) -> int:
        return len(self.features)

    def where(self, keep: Array) -> "Matches":
        """`keep` is a mask."""
        return Matches(*(column.compress(keep, axis=0) for column in vars(self).values()))

    def taken(self, rows: Array) -> "Matches":
        return Matches(*(column.take(rows, axis=0) for column in vars(self).values()))

    @property
    def upright(self) -> "Matches":
        return self.where(~self.on_floor) if self.on_floor.any() else self

    @property
    def surest(self) -> "Matches":
        return self.where(self.sure)

    def distinct(self) -> int:
        return int(np.count_nonzero(np.bincount(self.features)))

    @classmethod
    def join(cls, parts: list["Matches"]) -> "Matches":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def ransac(matches: Matches, body_from_camera: Pose, sigma_rad: float) -> Pose | None:
    """The body's pose from minimal samples of one camera's matches. It is rough, and may be wrong."""
    if len(matches) < MIN_MATCHES:
        return None
    bearings = matches.bearings @ body_from_camera[:3, :3]
    focal = 1 / sigma_rad  # A virtual camera on which a typical sigma is one pixel.
    options = cv2.UsacParams()
    options.threshold, options.confidence, options.maxIterations = ROUGH_SIGMAS, 0.999, 1500
    options.loMethod = cv2.LOCAL_OPTIM_NULL
    origin = np.median(matches.points, axis=0)  # OpenCV solves in single precision.
    pixels = focal * bearings[:, :2] / bearings[:, 2:]
    found, _, turn, shift, _ = cv2.solvePnPRansac(
        matches.points - origin, pixels, np.diag([focal, focal, 1.0]), None, params=options
    )
    if not found or not np.isfinite([turn, shift]).all():
        return None
    camera_from_points = compose(cv2.Rodrigues(turn)[0], shift.ravel())
    return compose(np.eye(3), origin) @ invert(body_from_camera @ camera_from_points)


def misfit(pose: Pose, matches: Matches) -> Array:
    """The size of each reprojection error, in sigmas."""
    return np.hypot(*_Reprojection(pose, matches).errors)


def refine(
    pose: Pose, matches: Matches, iterations: int, robust_sigmas: float = ROBUST_SIGMAS, mount: Pose | None = None
) -> Pose:
    """Gauss-Newton, in which a feature counts once however many anchors saw it. `mount` is as in `solve_step`."""
    weights = 1 / np.bincount(matches.features)[matches.features]
    for _ in range(iterations):
        pose = solve_step(pose, linearize(pose, matches, weights, robust_sigmas), mount)[0]
    return pose


def _on_the_ground(pose: Pose, mount: Pose) -> Array:
    """(7, 3), as `linearize` gives it: for the height, and for the tilt about the map's x and y."""
    up, system = pose[:3, :3] @ mount[2, :3], np.eye(7, 3, -2)
    system[6] = pose[2, 3] - mount[2, 3], -up[1], up[0]
    return system / MOUNT_SIGMAS


def linearize(
    pose: Pose, matches: Matches, weights: Array | float = 1.0, robust_sigmas: float = ROBUST_SIGMAS
) -> Array:
    """(7, 2, n): the errors' Jacobian by the pose's offset, and then the errors, all weighted for a Cauchy loss."""
    seen = _Reprojection(pose, matches)
    roots = np.sqrt(weights / (1 + _dot(seen.errors, seen.errors) / robust_sigmas**2))
    x, y, z = (pose[:3, :3] @ (seen.jacobian() * roots).reshape(3, -1)).reshape(3, 2, len(matches))
    u, v, w = seen.offsets
    return np.array([-x, -y, -z, y * w - z * v, z * u - x * w, x * v - y * u, seen.errors * roots])


def solve_step(pose: Pose, system: Array, mount: Pose | None = None) -> tuple[Pose, Covariance]:
    """The pose that fits a linearized system best, and its covariance.

    With `mount`, which is `ground_from_body`, the height and the tilt stay near to those unless the matches insist.
    """
    rows = system.reshape(7, -1)
    rows = rows if mount is None else np.hstack([rows, _on_the_ground(pose, mount)])
    products = rows @ rows.T
    covariance = np.linalg.inv(products[:6, :6] + 1e-2 * np.eye(6))
    step = -covariance @ products[:6, 6]  # As `perturb` would apply it, in a tenth of the time.
    return compose(cv2.Rodrigues(step[3:])[0] @ pose[:3, :3], pose[:3, 3] + step[:3]), covariance


class _Reprojection:
    """Arrays have the matches along their last axis, where NumPy is quickest."""

    def __init__(self, pose: Pose, matches: Matches) -> None:
        self.offsets = np.subtract(matches.points.T, pose[:3, 3:], order="C")
        local, slides = pose[:3, :3].T @ self.offsets - matches.origins.T, pose[:3, :3].T @ matches.slides.T
        self._bearings, self._whiteners = map(np.ascontiguousarray, (matches.bearings.T, matches.whiteners.T))
        along = np.maximum(_dot(self._bearings, local), 1e-3)
        # From closer than the anchor was, the anchor's own noise is magnified.
        zoom = matches.ranges / along
        self._scale = 1 / (along * np.sqrt((1 + np.minimum(zoom, MAX_ZOOM) ** 2) / 2))
        errors = self._scale * _dot(self._whiteners, local)
        self._by_range = errors / along

        # An uncertain range blurs the projection along one line: whiten with (I + s sᵀ)^-½.
        self._smear = self._scale * _dot(self._whiteners, slides) - self._by_range * _dot(self._bearings, slides)
        root = np.sqrt(1 + _dot(self._smear, self._smear))
        self._shrink = self._smear / (root * (1 + root))
        errors -= self._shrink * _dot(self._smear, errors)

        # A wall in a mirror fits a camera behind that wall. The floor is seen from all sides.
        same_side = (_dot(local, slides) >= 0) | matches.on_floor
        self.errors = np.where(same_side & (zoom < MAX_ZOOM), errors, 1e6)
        """(2, n), in sigmas."""

    def jacobian(self) -> Array:
        """(3, 2, n), by the point in the body frame."""
        plain = self._scale * self._whiteners - self._bearings[:, None] * self._by_range
        return plain - self._shrink * _dot(plain.swapaxes(0, 1), self._smear)[:, None]


def _dot(a: Array, b: Array) -> Array:
    """Over the first axis."""
    return np.einsum("i...,i...->...", a, b)
