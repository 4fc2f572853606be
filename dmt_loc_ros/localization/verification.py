"""Geometric confirmation: which poses the anchors' landmarks support, and how strongly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.features.matching import best_of_each, match
from dmt_loc_ros.features.sift import Features
from dmt_loc_ros.localization import resection
from dmt_loc_ros.localization.resection import MIN_MATCHES, ROUGH_SIGMAS, Matches
from dmt_loc_ros.localization.uncertainty import mixture

RATIO = 0.85
INLIER_SIGMAS = 5.0
GUIDED_SIGMAS = 12.0
GUIDED_SIMILARITY = 0.86
BATCH = 3
ENOUGH_INLIERS = 50
MIN_ANCHOR_SUPPORT = 12


@dataclass(frozen=True)
class Confirmation:
    pose: Pose
    covariance: Covariance
    """Not yet calibrated."""
    inliers: int
    """Places in the image that were matched with no knowledge of the pose, and agree with it."""
    support: Matches
    """Everything that agrees with the pose, matches found with its help included."""


class Verifier:
    """One query against a list of anchors. It reads and matches an anchor only when that is needed."""

    def __init__(self, query: Features, anchor_poses: Pose, read_landmarks: Callable[[int], Landmarks]) -> None:
        self._query = query
        self._anchor_poses = anchor_poses
        self._read_landmarks = read_landmarks
        self._origin = anchor_poses[0, :3, 3].copy()  # OpenCV solves in single precision.
        self._landmarks: dict[int, tuple[Array, Array, Array]] = {}
        self._matches: dict[int, Matches] = {}
        self._tree = cKDTree(query.rays)

    def confirm(self, anchors: Sequence[int], confidences: Array) -> Confirmation | None:
        """The best pose from these anchors, tried in the order given. `confidences` holds η for every anchor."""
        best: tuple[int, Pose, Matches] | None = None
        for count in sorted({min(BATCH, len(anchors)), len(anchors)}):
            matches = Matches.join([self._matched(anchor) for anchor in anchors[:count]])
            found = self._solve(matches)
            if found and (best is None or found[0] > best[0]):
                best = *found, matches
            if best and best[0] >= ENOUGH_INLIERS:
                break
        if best is None:
            return None

        _, pose, matches = best
        support = Matches.join([self._guided(anchor, pose) for anchor in anchors])
        if len(support) < MIN_MATCHES:
            return None
        pose, covariance = resection.refine(pose, support, 4)
        support = support.where(resection.misfit(pose, support) < INLIER_SIGMAS)
        inliers = matches.where(resection.misfit(pose, matches) < INLIER_SIGMAS).distinct()
        covariance = _mixed_covariance(pose, covariance, support, confidences)
        pose[:3, 3] += self._origin
        return Confirmation(pose, covariance, inliers, support)

    def unexplained(self, found: Confirmation, anchors: Sequence[int]) -> list[int]:
        """Those of the anchors that, from the confirmed pose, show some other place than the query does."""
        pose = found.pose.copy()
        pose[:3, 3] -= self._origin
        counts = np.bincount(found.support.anchors, minlength=len(self._anchor_poses))
        metres, degrees = separation(self._anchor_poses[:, None], self._anchor_poses[counts >= MIN_ANCHOR_SUPPORT])
        beside_support = ((metres < 0.5) & (degrees < 20)).any(axis=1)
        return [a for a in anchors if not beside_support[a]]

    def _solve(self, matches: Matches) -> tuple[int, Pose] | None:
        pose = resection.search(matches)
        if pose is None:
            return None
        near = matches.where(resection.misfit(pose, matches) < 2 * ROUGH_SIGMAS)
        if len(near) < MIN_MATCHES:
            return None
        pose = resection.refine(pose, near, 3)[0]
        return matches.where(resection.misfit(pose, matches) < INLIER_SIGMAS).distinct(), pose

    def _matched(self, anchor: int) -> Matches:
        """By appearance alone."""
        if anchor not in self._matches:
            pairs = match(self._placed(anchor)[2], self._query.descriptors, RATIO)
            self._matches[anchor] = self._pair(anchor, pairs[:, 0], pairs[:, 1])
        return self._matches[anchor]

    def _guided(self, anchor: int, pose: Pose) -> Matches:
        """Each landmark with the most similar feature near where the pose puts it."""
        points, _, descriptors = self._placed(anchor)
        local = (points - pose[:3, 3]) @ pose[:3, :3]
        ahead = np.flatnonzero(local[:, 2] > 0.05)
        radius = GUIDED_SIGMAS * float(np.median(self._query.sigmas))
        near = self._tree.query(local[ahead, :2] / local[ahead, 2:], k=4, distance_upper_bound=radius)[1]
        rows, columns = np.nonzero(near < len(self._query))
        landmarks, features = ahead[rows], near[rows, columns]
        similarity = np.einsum("ij,ij->i", descriptors[landmarks], self._query.descriptors[features])
        best = best_of_each(landmarks, similarity)
        best = best[similarity[best] > GUIDED_SIMILARITY]
        return self._pair(anchor, landmarks[best], features[best])

    def _pair(self, anchor: int, landmarks: Array, features: Array) -> Matches:
        points, slides, _ = self._placed(anchor)
        rays, sigmas = self._query.rays[features], self._query.sigmas[features]
        return Matches(features, np.full(len(features), anchor), rays, sigmas, points[landmarks], slides[landmarks])

    def _placed(self, anchor: int) -> tuple[Array, Array, Array]:
        """An anchor's points about the origin, their uncertainty, and their descriptors."""
        if anchor not in self._landmarks:
            landmarks, pose = self._read_landmarks(anchor), self._anchor_poses[anchor]
            sights = landmarks.points @ pose[:3, :3].T
            points = sights + (pose[:3, 3] - self._origin)
            self._landmarks[anchor] = points, sights * landmarks.range_sigmas[:, None], landmarks.descriptors
        return self._landmarks[anchor]


def _mixed_covariance(pose: Pose, joint: Covariance, support: Matches, confidences: Array) -> Covariance:
    """The η-weighted mixture of the poses that each supporting anchor gives on its own."""
    counts = np.bincount(support.anchors, minlength=1)
    anchors = np.flatnonzero(counts >= max(MIN_ANCHOR_SUPPORT, counts.max() / 3))
    if len(anchors) == 0:
        return joint
    alone = [resection.refine(pose, support.where(support.anchors == anchor), 1) for anchor in anchors]
    poses, covariances = map(np.array, zip(*alone, strict=True))
    return mixture(poses, covariances, confidences[anchors] + 1e-9, pose)
