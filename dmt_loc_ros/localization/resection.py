"""A camera's pose from rays to known points."""

from dataclasses import dataclass

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.transforms import compose, invert, perturb

MIN_MATCHES = 6
ROUGH_SIGMAS = 8.0
ROBUST_SIGMAS = 2.5
MAX_ZOOM = 6.0
"""No descriptor matches across a larger change of scale."""


@dataclass(frozen=True)
class Matches:
    """One row for each feature of the query that is paired with a landmark of an anchor."""

    features: Array
    anchors: Array
    rays: Array
    sigmas: Array
    points: Array
    ranges: Array
    """Each point's depth in its anchor."""
    slides: Array
    """(n, 3), one sigma of each point's uncertainty along its anchor's line of sight."""

    def __len__(self) -> int:
        return len(self.features)

    def where(self, keep: Array) -> "Matches":
        return Matches(*(column[keep] for column in vars(self).values()))

    def distinct(self) -> int:
        """The number of places in the image. SIFT puts several features on one where its orientation is unclear."""
        return len(np.unique(self.rays[:, 0] + 1j * self.rays[:, 1]))

    @classmethod
    def join(cls, parts: list["Matches"]) -> "Matches":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def search(matches: Matches) -> Pose | None:
    """RANSAC over minimal samples. The result is rough, and may be wrong."""
    if len(matches) < MIN_MATCHES:
        return None
    # A virtual camera on which a typical sigma is one pixel.
    focal = 1 / float(np.median(matches.sigmas))
    options = cv2.UsacParams()
    options.threshold, options.confidence, options.maxIterations = ROUGH_SIGMAS, 0.999, 1500
    options.loMethod = cv2.LOCAL_OPTIM_NULL
    origin = np.median(matches.points, axis=0)  # OpenCV solves in single precision.
    found, _, turn, shift, _ = cv2.solvePnPRansac(
        matches.points - origin, matches.rays * focal, np.diag([focal, focal, 1.0]), None, params=options
    )
    if not found or not np.isfinite([turn, shift]).all():
        return None
    return compose(np.eye(3), origin) @ invert(compose(cv2.Rodrigues(turn)[0], shift.ravel()))


def misfit(pose: Pose, matches: Matches) -> Array:
    """The size of each reprojection error, in sigmas."""
    return np.hypot(*_reproject(pose, matches)[0])


def refine(pose: Pose, matches: Matches, iterations: int) -> Pose:
    """Gauss-Newton, in which a feature counts once however many anchors saw it."""
    for _ in range(iterations):
        pose = solve_step(pose, linearize(pose, matches, 1 / np.bincount(matches.features)[matches.features]))[0]
    return pose


def linearize(pose: Pose, matches: Matches, weights: Array | float = 1.0) -> Array:
    """(7, 2, n): the errors' Jacobian by the pose's offset, and then the errors, all weighted for a Cauchy loss."""
    errors, by_point = _reproject(pose, matches)
    offsets = (matches.points - pose[:3, 3]).T[:, None]
    by_turn = by_point[[1, 2, 0]] * offsets[[2, 0, 1]] - by_point[[2, 0, 1]] * offsets[[1, 2, 0]]
    roots = np.sqrt(weights / (1 + np.sum(errors**2, axis=0) / ROBUST_SIGMAS**2))
    return np.concatenate([-by_point, by_turn, errors[None]]) * roots


def solve_step(pose: Pose, system: Array) -> tuple[Pose, Covariance]:
    """The pose that fits a linearized system best, and its covariance."""
    rows = system.reshape(7, -1)
    products = np.einsum("in,jn->ij", rows, rows)
    covariance = np.linalg.inv(products[:6, :6] + 1e-2 * np.eye(6))
    return perturb(pose, -covariance @ products[:6, 6]), covariance


def _reproject(pose: Pose, matches: Matches) -> tuple[Array, Array]:
    """Errors (2, n) in sigmas, and their Jacobian (3, 2, n) by the point."""
    sights = matches.points - pose[:3, 3]
    local = pose[:3, :3].T @ sights.T
    z = np.maximum(local[2], 1e-3)
    projected = local[:2] / z
    # From closer than the anchor was, the anchor's own noise is magnified.
    zoom = matches.ranges / z
    sigmas = matches.sigmas * np.sqrt((1 + np.minimum(zoom, MAX_ZOOM) ** 2) / 2)
    errors = (projected - matches.rays.T) / sigmas
    by_point = (pose[:3, :2, None] - pose[:3, 2, None, None] * projected) / (z * sigmas)

    # An uncertain range blurs the projection along one line: whiten with (I + s sᵀ)^-½.
    smear = np.einsum("ijn,ni->jn", by_point, matches.slides)
    root = np.sqrt(1 + np.sum(smear**2, axis=0))
    shrink = smear / (root * (1 + root))
    errors -= shrink * np.sum(smear * errors, axis=0)
    by_point -= shrink * np.sum(smear * by_point, axis=1, keepdims=True)

    # A wall in a mirror fits a camera behind that wall.
    same_side = np.einsum("ni,ni->n", sights, matches.slides) >= 0
    return np.where(same_side & (zoom < MAX_ZOOM), errors, 1e6), by_point
