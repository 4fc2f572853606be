"""The features of one view of a query, paired with the landmarks of the map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.features.matching import Neighbours
from dmt_loc_ros.geometry.pnp import Matches
from dmt_loc_ros.localization.scene import Scene

NEARBY_SIGMAS = 8.0
NEARBY_SHARE = 0.017
"""Of the view's side, at most. In a small image a sigma spans more, and any feature would be near by chance."""
STYLE_RATE = 0.2
"""The share of tested features that may agree in another room of the same plan and style."""
SCREEN_FEATURES = 400
RECOGNISABLE_DEG, RECOGNISABLE_ZOOM = 35.0, 2.0
_FAMILY_GAP = 10.0
"""A fourth coordinate that keeps the families apart in the tree of bearings."""


@dataclass(frozen=True)
class Check:
    """What the landmarks found where a pose puts them."""

    guided: Matches
    """Each landmark with a feature there that resembles it."""
    agreed: Matches
    """The landmarks whose feature there is the most similar in the whole image."""
    tested: Array
    """The features that lie where a recognisable landmark should be."""

    @property
    def agreement(self) -> float:
        """The share of the tested features that agree."""
        return self.agreed.distinct() / max(len(np.union1d(self.tested, self.agreed.features)), 1)

    @classmethod
    def join(cls, parts: list["Check"]) -> "Check":
        guided, agreed = Matches.join([one.guided for one in parts]), Matches.join([one.agreed for one in parts])
        return cls(guided, agreed, np.concatenate([one.tested for one in parts]))


class ViewMatcher:
    """It matches a keyframe only when that is needed, and only once."""

    def __init__(self, features: Features, body_from_camera: Pose, first_id: int, scene: Scene) -> None:
        """`first_id` numbers the first feature, so that those of all views differ."""
        self.features, self.body_from_camera, self.first_id = features, body_from_camera, first_id
        self.sigma_rad = features.sigma_rad
        self._nearby_rad = min(NEARBY_SIGMAS * self.sigma_rad, NEARBY_SHARE * features.side_rad)
        self._scene = scene
        self._bearings = features.bearings @ body_from_camera[:3, :3].T
        self._whiteners = features.whiteners @ body_from_camera[:3, :3].T
        self._tree = cKDTree(np.column_stack([features.bearings, _FAMILY_GAP * features.families]), balanced_tree=False)
        self._neighbours: dict[int, Neighbours] = {}

    def matched(self, anchor: int, *, sure: bool = False) -> Matches:
        """By appearance alone."""
        found = self._nearest(anchor)
        return self._pair(anchor, *(found.sure_pairs if sure else found.pairs).T)

    def screen(self, usable: Array) -> Callable[[int], Matches]:
        """What gives a keyframe's sure matches with a sample of the usable features. Much cheaper than a pose."""
        ids = np.flatnonzero(usable[self.first_id : self.first_id + len(self.features)])
        ids = ids[:: len(ids) // SCREEN_FEATURES + 1]
        sample = self.features.where(ids)

        def votes(keyframe: int) -> Matches:
            features, landmarks = self._scene.kind.match(sample, self._scene.landmarks(keyframe)).sure_pairs.T
            return self._pair(keyframe, landmarks, ids[features])

        return votes

    def check(self, anchors: Sequence[int], pose: Pose) -> Check:
        """Built and learned keyframes may show a place on different days. Where one kind clearly fits, what is
        missing of the other does not count: that shows another light, or what has gone."""
        layers = [[anchor for anchor in anchors if self._scene.learned[anchor] == learned] for learned in (False, True)]
        checks = [Check.join([self._check(anchor, pose) for anchor in layer]) for layer in layers if layer]
        first, both = max(checks, key=lambda check: check.agreed.distinct()), Check.join(checks)
        return replace(both, tested=first.tested) if first.agreement > max(both.agreement, STYLE_RATE) else both

    def expected(self, anchor: int, pose: Pose) -> tuple[Array, Array, Array]:
        """Its landmarks that should be in view: their indices, about where in the image, and whether each was found."""
        bearings, recognisable = self._expected(anchor, pose)
        low, high = self.features.bearings[:, :2].min(axis=0), self.features.bearings[:, :2].max(axis=0) + 1e-6
        places = (bearings[:, :2] - low) / (high - low)
        rows = np.flatnonzero(recognisable & (bearings[:, 2] > 0) & ((places >= 0) & (places < 1)).all(axis=1))
        return rows, places[rows], self._in_place(anchor, bearings)[rows]

    def _check(self, anchor: int, pose: Pose) -> Check:
        landmarks, found = self._scene.landmarks(anchor), self._nearest(anchor)
        bearings, recognisable = self._expected(anchor, pose)
        where = np.column_stack([bearings, _FAMILY_GAP * landmarks.families])
        near = self._tree.query(where, k=2, distance_upper_bound=self._nearby_rad)[1]
        rows, columns = np.nonzero(near < len(self.features))
        features = near[rows, columns]
        distance = 2 - 2 * np.einsum("ij,ij->i", landmarks.descriptors[rows], self.features.descriptors[features])
        similar = distance <= found.runner_up[rows] + 1e-4
        agreeing = np.flatnonzero(self._in_place(anchor, bearings) & (recognisable | found.sure))
        return Check(
            self._pair(anchor, rows[similar], features[similar]),
            self._pair(anchor, agreeing, found.nearest[agreeing]),
            features[(columns == 0) & recognisable[rows]] + self.first_id,
        )

    def _in_place(self, anchor: int, bearings: Array) -> Array:
        """For each landmark, whether the feature that is most like it lies on its bearing."""
        nearest = self._nearest(anchor).nearest
        return (np.linalg.norm(self.features.bearings[nearest] - bearings, axis=1) < self._nearby_rad) & (nearest >= 0)

    def recognisable(self, keyframes: Sequence[int], pose: Pose) -> tuple[Array, Array]:
        """The bearings of the landmarks that these saw from about here, and for each the index of its keyframe."""
        own = [bearings[usable] for bearings, usable in (self._expected(keyframe, pose) for keyframe in keyframes)]
        return np.concatenate(own), np.repeat(np.arange(len(own)), [len(bearings) for bearings in own])

    def _expected(self, anchor: int, pose: Pose) -> tuple[Array, Array]:
        """The bearings of its landmarks in this camera, and which of them it saw from about here."""
        camera, landmarks = pose @ self.body_from_camera, self._scene.landmarks(anchor)
        ours, theirs = landmarks.points - camera[:3, 3], landmarks.points - self._scene.poses[anchor, :3, 3]
        ranges = np.sqrt(np.einsum("ij,ij->i", ours, ours))
        aligned = np.einsum("ij,ij->i", ours, theirs) > np.cos(np.radians(RECOGNISABLE_DEG)) * ranges * landmarks.ranges
        in_scale = (ranges < RECOGNISABLE_ZOOM * landmarks.ranges) & (landmarks.ranges < RECOGNISABLE_ZOOM * ranges)
        return unit(ours @ camera[:3, :3]), aligned & in_scale

    def _nearest(self, anchor: int) -> Neighbours:
        if anchor not in self._neighbours:
            self._neighbours[anchor] = self._scene.kind.match(self._scene.landmarks(anchor), self.features)
        return self._neighbours[anchor]

    def _pair(self, anchor: int, landmarks: Array, features: Array) -> Matches:
        theirs, count = self._scene.landmarks(anchor), len(features)
        return Matches(
            features + self.first_id,
            np.full(count, anchor),
            self.body_from_camera[None, :3, 3].repeat(count, axis=0),
            *(column.take(features, axis=0) for column in (self._bearings, self._whiteners)),
            *(column.take(landmarks, axis=0) for column in (theirs.points, theirs.ranges, theirs.slides)),
        )


def view_matchers(views: Sequence[tuple[Features, Pose]], scene: Scene) -> list[ViewMatcher]:
    """From each view's features and `body_from_camera`."""
    first_ids = np.cumsum([0, *(len(features) for features, _ in views)]).tolist()
    return [ViewMatcher(*view, first_id, scene) for view, first_id in zip(views, first_ids, strict=False)]
