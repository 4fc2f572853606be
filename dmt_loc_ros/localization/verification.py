"""Geometric confirmation: which poses the anchors' landmarks support, and how strongly."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.features.matching import best_of_each, match
from dmt_loc_ros.features.sift import Features
from dmt_loc_ros.localization import resection
from dmt_loc_ros.localization.keyframe_choice import around, covering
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
AROUND_ANCHORS = 8
RECOGNISABLE_DEG, RECOGNISABLE_ZOOM = 35.0, 2.0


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
    """One query against a map's keyframes. It reads and matches a keyframe only when that is needed."""

    def __init__(
        self,
        query: Features,
        poses: Pose,
        read_landmarks: Callable[[int], Landmarks],
        confidences: Mapping[int, float] | None = None,
    ) -> None:
        """`confidences` holds η for the keyframes that have one."""
        self.poses = poses
        self._query = query
        self._read_landmarks = read_landmarks
        self._confidences = confidences or {}
        self._landmarks: dict[int, _Placed] = {}
        self._matches: dict[int, Matches] = {}
        self._tree = cKDTree(query.rays)
        self._radius = GUIDED_SIGMAS * float(np.median(query.sigmas))

    def confirm(self, anchors: Sequence[int]) -> Confirmation | None:
        """The best pose from these keyframes, tried in the order given."""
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
        covariance = _mixed_covariance(pose, support, self._confidences)
        expected = self._expected(pose, support)
        return Confirmation(pose, covariance, inliers, self._coverage(expected, support), support, expected)

    def confirm_around(self, pose: Pose, first: Sequence[int] = ()) -> Confirmation | None:
        """The same, from `first` and the keyframes that together show most of what a camera there would see."""
        detailed = self._cells(self._query.rays) > 0
        rays = {keyframe: self._recognisable(keyframe, pose) for keyframe in around(self.poses, pose)}
        anchors = covering({keyframe: self._cells(rays[keyframe]) * detailed for keyframe in rays}, AROUND_ANCHORS)
        anchors = list(dict.fromkeys([*first, *anchors]))
        found = self.confirm(anchors) if anchors else None
        return found and replace(found, expected=np.concatenate([self._recognisable(a, found.pose) for a in anchors]))

    def unexplained(self, found: Confirmation, anchors: Sequence[int]) -> list[int]:
        """Those of the anchors that, from the confirmed pose, show some other place than the query does."""
        supporting, counts = np.unique(found.support.anchors, return_counts=True)
        supporting = supporting[counts >= MIN_ANCHOR_SUPPORT]
        metres, degrees = separation(self.poses[list(anchors), None], self.poses[supporting])
        return [anchors[i] for i in np.flatnonzero(~((metres < 0.5) & (degrees < 20)).any(axis=1)).tolist()]

    def breadth(self, found: Confirmation) -> float:
        """The share of the query's features that lie between the left and right ends of the support."""
        left, right = np.quantile(found.support.rays[:, 0], [0.02, 0.98])
        return float(np.mean((self._query.rays[:, 0] >= left) & (self._query.rays[:, 0] <= right)))

    def votes(self, anchor: int) -> int:
        """How many of its landmarks clearly match a feature of the query."""
        return len(match(self._placed(anchor).descriptors, self._query.descriptors, SCREEN_RATIO))

    def twin_votes(self, found: Confirmation, anchors: Sequence[int]) -> Counter[int]:
        """By anchor, how many of the confirmed features it has too, but somewhere else. Cheaper than a pose."""
        features = np.unique(found.support.features)
        features = features[:: len(features) // SCREEN_FEATURES + 1]
        descriptors, parts = self._query.descriptors[features], []
        for anchor in anchors:
            pairs = match(descriptors, self._placed(anchor).descriptors, SCREEN_RATIO)
            parts.append(self._pair(anchor, pairs[:, 1], features[pairs[:, 0]]))
        matches = Matches.join([found.support.where(np.arange(0)), *parts])
        elsewhere = resection.misfit(found.pose, matches) > 4 * ROUGH_SIGMAS
        return Counter(matches.anchors[elsewhere].tolist())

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
        return np.concatenate([self._projected(a, pose)[1] for a in best_anchors(support)] or [np.empty((0, 2))])

    def _recognisable(self, anchor: int, pose: Pose) -> Array:
        """The rays of the landmarks in view that the anchor saw from about this direction and distance."""
        visible, rays = self._projected(anchor, pose)
        sights = self._placed(anchor).points[visible] - np.array([pose, self.poses[anchor]])[:, None, :3, 3]
        ours, theirs = np.linalg.norm(sights, axis=2)
        aligned = np.einsum("ij,ij->i", *sights) > np.cos(np.radians(RECOGNISABLE_DEG)) * ours * theirs
        return rays[aligned & (ours < RECOGNISABLE_ZOOM * theirs) & (theirs < RECOGNISABLE_ZOOM * ours)]

    def _coverage(self, expected: Array, support: Matches) -> float:
        """Of the parts of the image where both the query and the anchors have detail, the share that agrees."""
        agreeing = self._cells(support.rays) > 0
        detailed = (self._cells(expected) >= 6) & (self._cells(self._query.rays) >= 4)
        return float(agreeing.sum() / max((detailed | agreeing).sum(), 1))

    def _cells(self, rays: Array) -> Array:
        """How many of the rays fall in each cell of a grid over the query's features."""
        cells = np.floor((rays - self._tree.mins) / (self._tree.maxes + 1e-6 - self._tree.mins) * COVERAGE_GRID)
        cells = cells[((cells >= 0) & (cells < COVERAGE_GRID)).all(axis=1)].astype(np.intp)
        return np.bincount(np.ravel_multi_index(tuple(cells.T), COVERAGE_GRID), minlength=np.prod(COVERAGE_GRID))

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
            landmarks, pose = self._read_landmarks(anchor), self.poses[anchor]
            sights = landmarks.points @ pose[:3, :3].T
            points, slides = sights + pose[:3, 3], sights * landmarks.range_sigmas[:, None]
            self._landmarks[anchor] = _Placed(points, landmarks.points[:, 2], slides, landmarks.descriptors)
        return self._landmarks[anchor]


def best_anchors(support: Matches) -> list[int]:
    return [anchor for anchor, _ in Counter(support.anchors.tolist()).most_common(BATCH)]


def _mixed_covariance(pose: Pose, support: Matches, confidences: Mapping[int, float]) -> Covariance:
    """The η-weighted mixture of the poses that each supporting anchor gives on its own."""
    anchors, counts = np.unique(support.anchors, return_counts=True)
    anchors = anchors[counts >= max(MIN_MATCHES + 2, counts.max(initial=0) / 3)]
    system = resection.linearize(pose, support)
    if len(anchors) == 0:
        return resection.solve_step(pose, system)[1]
    alone = [resection.solve_step(pose, system[:, :, support.anchors == anchor]) for anchor in anchors]
    poses, covariances = map(np.array, zip(*alone, strict=True))
    return mixture(poses, covariances, np.array([confidences.get(anchor, 0.0) for anchor in anchors]) + 1e-9, pose)
