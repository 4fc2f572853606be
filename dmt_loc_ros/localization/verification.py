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
COVERAGE_GRID = 8, 6
SCREEN_FEATURES = 128
SCREEN_RATIO = 0.7


@dataclass(frozen=True)
class Confirmation:
    pose: Pose
    covariance: Covariance
    """Not yet calibrated."""
    inliers: int
    """Places in the image that were matched with no knowledge of the pose, and agree with it."""
    coverage: float
    """The share of the view that agrees. It is small where only one object matches, which may have been moved."""
    support: Matches
    """Everything that agrees with the pose, matches found with its help included."""
    expected: Array
    """The rays on which the best anchors' landmarks should appear."""


@dataclass(frozen=True)
class _Placed:
    """An anchor's landmarks, with the columns that `Matches` takes from them."""

    points: Array
    ranges: Array
    slides: Array
    descriptors: Array


class Verifier:
    """One query against a list of anchors. It reads and matches an anchor only when that is needed."""

    def __init__(self, query: Features, anchor_poses: Pose, read_landmarks: Callable[[int], Landmarks]) -> None:
        self._query = query
        self._anchor_poses = anchor_poses
        self._read_landmarks = read_landmarks
        self._origin = anchor_poses[0, :3, 3].copy()  # OpenCV solves in single precision.
        self._landmarks: dict[int, _Placed] = {}
        self._matches: dict[int, Matches] = {}
        self._tree = cKDTree(query.rays)
        self._radius = GUIDED_SIGMAS * float(np.median(query.sigmas))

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
        pose = resection.refine(pose, support, 4)
        support = support.where(resection.misfit(pose, support) < INLIER_SIGMAS)
        inliers = matches.where(resection.misfit(pose, matches) < INLIER_SIGMAS).distinct()
        covariance = _mixed_covariance(pose, support, confidences)
        expected = self._expected(pose, support)
        pose[:3, 3] += self._origin
        return Confirmation(pose, covariance, inliers, self._coverage(expected, support), support, expected)

    def unexplained(self, found: Confirmation, anchors: Sequence[int]) -> list[int]:
        """Those of the anchors that, from the confirmed pose, show some other place than the query does."""
        counts = np.bincount(found.support.anchors, minlength=len(self._anchor_poses))
        metres, degrees = separation(self._anchor_poses[:, None], self._anchor_poses[counts >= MIN_ANCHOR_SUPPORT])
        beside_support = np.count_nonzero((metres < 0.5) & (degrees < 20), axis=1)
        return [a for a in anchors if not beside_support[a]]

    def nearest_to(self, pose: Pose) -> list[int]:
        """The anchors that should see most nearly what a camera there does."""
        metres, degrees = separation(self._anchor_poses, pose)
        return np.argsort(metres + degrees / 30)[:BATCH].tolist()

    def different_views(self, tried: int, count: int) -> list[int]:
        """After the first `tried` anchors, the next `count` that are unlike those and each other."""
        chosen: list[int] = []
        left = np.arange(len(self._anchor_poses))
        while len(left) and len(chosen) < count:
            if left[0] >= tried:
                chosen.append(int(left[0]))
            metres, degrees = separation(self._anchor_poses[left[1:]], self._anchor_poses[left[0]])
            left = left[1:][(metres > 0.7) | (degrees > 20)]
        return chosen

    def breadth(self, found: Confirmation) -> float:
        """The share of the query's features that lie between the left and right ends of the support."""
        left, right = np.quantile(found.support.rays[:, 0], [0.02, 0.98])
        return float(np.mean((self._query.rays[:, 0] >= left) & (self._query.rays[:, 0] <= right)))

    def in_map(self, matches: Matches) -> Array:
        """Their points in the map's frame."""
        return matches.points + self._origin

    def votes(self, anchor: int) -> int:
        """How many of its landmarks clearly match a feature of the query."""
        return len(match(self._placed(anchor).descriptors, self._query.descriptors, SCREEN_RATIO))

    def twin_votes(self, found: Confirmation, anchors: Sequence[int]) -> Array:
        """By anchor, how many of the confirmed features it has too, but somewhere else. Cheaper than a pose."""
        pose = found.pose.copy()
        pose[:3, 3] -= self._origin
        features = np.unique(found.support.features)
        features = features[:: len(features) // SCREEN_FEATURES + 1]
        descriptors, parts = self._query.descriptors[features], []
        for anchor in anchors:
            pairs = match(descriptors, self._placed(anchor).descriptors, SCREEN_RATIO)
            parts.append(self._pair(anchor, pairs[:, 1], features[pairs[:, 0]]))
        matches = Matches.join([found.support.where(np.arange(0)), *parts])
        elsewhere = resection.misfit(pose, matches) > 4 * ROUGH_SIGMAS
        return np.bincount(matches.anchors[elsewhere], minlength=len(self._anchor_poses))

    def _solve(self, matches: Matches) -> tuple[int, Pose] | None:
        pose = resection.search(matches)
        if pose is None:
            return None
        near = matches.where(resection.misfit(pose, matches) < 2 * ROUGH_SIGMAS)
        if len(near) < MIN_MATCHES:
            return None
        pose = resection.refine(pose, near, 3)
        return matches.where(resection.misfit(pose, matches) < INLIER_SIGMAS).distinct(), pose

    def _matched(self, anchor: int) -> Matches:
        """By appearance alone."""
        if anchor not in self._matches:
            pairs = match(self._placed(anchor).descriptors, self._query.descriptors, RATIO)
            self._matches[anchor] = self._pair(anchor, pairs[:, 0], pairs[:, 1])
        return self._matches[anchor]

    def _guided(self, anchor: int, pose: Pose) -> Matches:
        """Each landmark with the most similar feature near where the pose puts it."""
        visible, rays = self._projected(anchor, pose)
        near = self._tree.query(rays, k=4, distance_upper_bound=self._radius)[1]
        rows, columns = np.nonzero(near < len(self._query))
        landmarks, features = visible[rows], near[rows, columns]
        descriptors = self._placed(anchor).descriptors[landmarks], self._query.descriptors[features]
        similarity = np.einsum("ij,ij->i", *descriptors)
        best = best_of_each(landmarks, similarity)
        best = best[similarity[best] > GUIDED_SIMILARITY]
        return self._pair(anchor, landmarks[best], features[best])

    def _expected(self, pose: Pose, support: Matches) -> Array:
        counts = np.bincount(support.anchors, minlength=1)
        anchors = np.argsort(-counts)[:BATCH]
        return np.concatenate([self._projected(a, pose)[1] for a in anchors if counts[a]] or [np.empty((0, 2))])

    def _coverage(self, expected: Array, support: Matches) -> float:
        """Of the parts of the image where both the query and the anchors have detail, the share that agrees."""
        low, high = self._tree.mins, self._tree.maxes + 1e-6

        def cells(rays: Array) -> Array:
            return np.histogram2d(rays[:, 0], rays[:, 1], bins=COVERAGE_GRID, range=np.column_stack([low, high]))[0]

        agreeing = cells(support.rays) > 0
        detailed = (cells(expected) >= 6) & (cells(self._query.rays) >= 4)
        return float(agreeing.sum() / max((detailed | agreeing).sum(), 1))

    def _projected(self, anchor: int, pose: Pose) -> tuple[Array, Array]:
        """The anchor's landmarks that lie in the query's view, and their rays."""
        local = (self._placed(anchor).points - pose[:3, 3]) @ pose[:3, :3]
        rays = local[:, :2] / np.maximum(local[:, 2:], 1e-6)
        inside = (rays > self._tree.mins - self._radius) & (rays < self._tree.maxes + self._radius)
        visible = np.flatnonzero(inside.all(axis=1))
        return visible, rays[visible]

    def _pair(self, anchor: int, landmarks: Array, features: Array) -> Matches:
        placed, query = self._placed(anchor), self._query
        theirs = placed.points[landmarks], placed.ranges[landmarks], placed.slides[landmarks]
        return Matches(features, np.full(len(features), anchor), query.rays[features], query.sigmas[features], *theirs)

    def _placed(self, anchor: int) -> _Placed:
        if anchor not in self._landmarks:
            landmarks, pose = self._read_landmarks(anchor), self._anchor_poses[anchor]
            sights = landmarks.points @ pose[:3, :3].T
            points, slides = sights + (pose[:3, 3] - self._origin), sights * landmarks.range_sigmas[:, None]
            self._landmarks[anchor] = _Placed(points, landmarks.points[:, 2], slides, landmarks.descriptors)
        return self._landmarks[anchor]


def _mixed_covariance(pose: Pose, support: Matches, confidences: Array) -> Covariance:
    """The η-weighted mixture of the poses that each supporting anchor gives on its own."""
    counts = np.bincount(support.anchors, minlength=1)
    anchors = np.flatnonzero(counts >= max(MIN_MATCHES + 2, counts.max() / 3))
    system = resection.linearize(pose, support)
    if len(anchors) == 0:
        return resection.solve_step(pose, system)[1]
    alone = [resection.solve_step(pose, system[:, :, support.anchors == anchor]) for anchor in anchors]
    poses, covariances = map(np.array, zip(*alone, strict=True))
    return mixture(poses, covariances, confidences[anchors] + 1e-9, pose)
