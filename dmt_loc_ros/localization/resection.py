"""A camera's pose from rays to known points."""

from dataclasses import dataclass

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import compose, invert, perturb, skew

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
    found, _, turn, shift, _ = cv2.solvePnPRansac(
        matches.points, matches.rays * focal, np.diag([focal, focal, 1.0]), None, params=options
    )
    if not found or not np.isfinite([turn, shift]).all():
        return None
    return invert(compose(cv2.Rodrigues(turn)[0], shift.ravel()))


def linearize(pose: Pose, matches: Matches) -> tuple[Array, Array]:
    """Reprojection errors (n, 2) in sigmas, and their Jacobians (n, 2, 6) by the pose's offset."""
    offsets = matches.points - pose[:3, 3]
    local = offsets @ pose[:3, :3]
    z = np.maximum(local[:, 2:], 1e-3)
    projected = local[:, :2] / z
    # From closer than the anchor was, the anchor's own noise is magnified.
    zoom = matches.ranges[:, None] / z
    sigmas = matches.sigmas[:, None] * np.sqrt((1 + np.minimum(zoom, MAX_ZOOM) ** 2) / 2)
    errors = np.where(zoom < MAX_ZOOM, (projected - matches.rays) / sigmas, 1e6)
    by_point = pose[:3, :2].T - projected[:, :, None] * pose[:3, 2]
    by_point /= (z * sigmas)[:, :, None]

    # An uncertain range blurs the projection along one line: whiten with (I + s sᵀ)^-½.
    smear = np.einsum("nij,nj->ni", by_point, matches.slides)
    root = np.sqrt(1 + np.sum(smear**2, axis=1))
    whiten = np.eye(2) - smear[:, :, None] * smear[:, None, :] / (root * (1 + root))[:, None, None]
    by_point = whiten @ by_point
    return np.einsum("nij,nj->ni", whiten, errors), np.concatenate([-by_point, by_point @ skew(offsets)], axis=2)


def misfit(pose: Pose, matches: Matches) -> Array:
    """The size of each reprojection error, in sigmas."""
    return np.linalg.norm(linearize(pose, matches)[0], axis=1)


def refine(pose: Pose, matches: Matches, iterations: int) -> tuple[Pose, Array]:
    """Gauss-Newton under a Cauchy loss, in which a feature counts once however many anchors saw it.

    Returns the pose and its covariance.
    """
    shares = 1 / np.bincount(matches.features)[matches.features]
    for _ in range(iterations):
        errors, jacobians = linearize(pose, matches)
        roots = np.sqrt(shares / (1 + np.sum(errors**2, axis=1) / ROBUST_SIGMAS**2))
        rows = (jacobians * roots[:, None, None]).reshape(-1, 6)
        covariance = np.linalg.inv(np.einsum("ni,nj->ij", rows, rows) + 1e-2 * np.eye(6))
        pose = perturb(pose, -covariance @ np.einsum("ni,n->i", rows, (errors * roots[:, None]).ravel()))
    return pose, covariance
