"""The features of one view of a query, paired with the landmarks of the map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.features.features import FLOOR, Features
from dmt_loc_ros.features.matching import Neighbours
from dmt_loc_ros.geometry.pnp import Matches
from dmt_loc_ros.localization.recognisability import FAINT, recognisability
from dmt_loc_ros.localization.scene import MapLandmarks, Scene

NEARBY_SIGMAS = 8.0
NEARBY_SHARE = 0.017
"""Of the view's side, at most. In a small image a sigma spans more, and any feature would be near by chance."""
STYLE_RATE = 0.2
"""The share of tested features that may agree in another room of the same plan and style."""
SCREEN_FEATURES, SCREEN_LANDMARKS = 400, 450
"""A keyframe has its best landmarks first."""
FLOOR_PLAY = 1.5
"""The floor is close by, so its blobs may lie that many times further from their landmarks."""
MISSABLE = 0.12
"""A landmark that is less recognisable than this is not missed."""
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
    """The features that lie where a recognisable landmark should be, once for each such landmark."""
    recognisability: Array
    """Of each of those landmarks."""

    @property
    def agreement(self) -> float:
        """The share of the tested features that agree."""
        return self.agreed.distinct() / max(len(np.union1d(self.tested, self.agreed.features)), 1)

    @classmethod
    def join(cls, parts: list["Check"]) -> "Check":
        guided, agreed = Matches.join([one.guided for one in parts]), Matches.join([one.agreed for one in parts])
        tested = np.concatenate([one.tested for one in parts]), np.concatenate([one.recognisability for one in parts])
        return cls(guided, agreed, *tested)


@dataclass(frozen=True)
class _Compared:
    """The landmarks of some anchors in one table, with the features that are most like each."""

    anchors: Array
    landmarks: MapLandmarks
    found: Neighbours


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
        self._tree = cKDTree(_in_the_tree(features.bearings, features.families), balanced_tree=False)
        self._has_floor = bool(np.any(features.families == FLOOR))
        self._neighbours: dict[int, Neighbours] = {}
        self._tables: dict[tuple[int, ...], _Compared] = {}

    def matched(self, anchors: Sequence[int]) -> Matches:
        """By appearance alone."""
        table = self._compared(anchors)
        return self._pair(table, rows := table.found.clear.nonzero()[0], table.found.nearest[rows])

    def screen(self, usable: Array) -> Callable[[Sequence[int]], list[Matches]]:
        """What gives each keyframe's sure matches with a sample of the usable features. Much cheaper than a pose."""
        ids = np.flatnonzero(usable[self.first_id : self.first_id + len(self.features)])
        ids = ids[:: len(ids) // SCREEN_FEATURES + 1]
        sample = self.features.where(ids)

        def votes(keyframes: Sequence[int]) -> list[Matches]:
            best = [self._scene.landmarks(keyframe).first(SCREEN_LANDMARKS) for keyframe in keyframes]
            pairs = [one.sure_pairs.T for one in self._scene.kind.match_each(best, sample)]
            return [
                self.paired(ids[features], np.full(len(features), keyframe), own.taken(landmarks), sure=True)
                for keyframe, own, (landmarks, features) in zip(keyframes, best, pairs, strict=True)
            ]

        return votes

    def check(self, anchors: Sequence[int], pose: Pose) -> Check:
        """Built and learned keyframes may show a place on different days. Where one kind clearly fits, what is
        missing of the other does not count: that shows another light, or what has gone."""
        layers = [[anchor for anchor in anchors if self._scene.learned[anchor] == learned] for learned in (False, True)]
        checks = [self._check(self._compared(layer), pose) for layer in layers if layer]
        first, both = max(checks, key=lambda check: check.agreed.distinct()), Check.join(checks)
        clear = len(checks) > 1 and first.agreement > max(both.agreement, STYLE_RATE)
        return replace(first, guided=both.guided, agreed=both.agreed) if clear else both

    def expected(self, anchor: int, pose: Pose) -> tuple[Array, Array, Array]:
        """Its upright landmarks that should be seen: their indices, about where, and whether each was found."""
        bearings, chances = self._expected(landmarks := self._scene.landmarks(anchor), pose)
        places, inside = self.in_image(bearings)
        rows = np.flatnonzero(inside & (chances > MISSABLE) & (landmarks.families != FLOOR))
        return rows, places[rows], self.in_place(anchor, bearings)[rows]

    def in_image(self, bearings: Array) -> tuple[Array, Array]:
        """About where those (..., 3) lie, as fractions of the image's sides, and whether they lie in it."""
        low, high = self._bounds
        places = (bearings[..., :2] - low) / (high - low)
        inside = np.abs(places - 0.5) < 0.5
        return places, inside[..., 0] & inside[..., 1] & (bearings[..., 2] > 0)

    def recognisable(self, anchors: Sequence[int], pose: Pose) -> tuple[Array, Array, Array]:
        """Of their upright landmarks: the bearings, how recognisable each is from here, and its anchor."""
        table = self._compared(anchors)
        bearings, chances = self._expected(table.landmarks, pose)
        rows = np.flatnonzero((chances > FAINT) & (table.landmarks.families != FLOOR))
        return bearings.take(rows, axis=0), chances[rows], table.anchors[rows]

    def chances(self, families: Array, ours: Array, theirs: Array) -> Array:
        """The recognisability of landmarks on these lines of sight. It is zero for a family that the view lacks."""
        return recognisability(families, ours, theirs) * (self._has_floor or families != FLOOR)

    def paired(
        self, features: Array, anchors: Array, landmarks: MapLandmarks, *, sure: Array | bool = False
    ) -> Matches:
        """From one row for each match."""
        return Matches(
            features + self.first_id,
            anchors,
            self.body_from_camera[None, :3, 3].repeat(len(features), axis=0),
            self._bearings.take(features, axis=0),
            self._whiteners.take(features, axis=0),
            landmarks.points,
            landmarks.ranges,
            landmarks.slides,
            landmarks.families == FLOOR,
            np.full(len(features), sure),
        )

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        return self.features.bearings[:, :2].min(axis=0), self.features.bearings[:, :2].max(axis=0) + 1e-6

    def _check(self, table: _Compared, pose: Pose) -> Check:
        bearings, chances = self._expected(table.landmarks, pose)
        found, families, inside = table.found, table.landmarks.families, self.in_image(bearings)[1]
        first, second = (self._lie_on(own, bearings, families) for own in (found.nearest, found.runner_up))
        agrees = first & ((chances > FAINT) | found.sure)
        others = np.flatnonzero(inside & (chances > FAINT) & ~agrees)
        where = _in_the_tree(bearings.take(others, axis=0), families[others])
        there = self._tree.query(where, distance_upper_bound=self._nearby_rad)[1]
        agreeing, first, second = map(np.flatnonzero, (agrees, first & inside, second & inside))
        tested = there < len(self.features)
        return Check(
            self._pair(table, np.append(first, second), np.append(found.nearest[first], found.runner_up[second])),
            self._pair(table, agreeing, found.nearest[agreeing]),
            np.append(there[tested], found.nearest[agreeing]) + self.first_id,
            chances[np.append(others[tested], agreeing)],
        )

    def in_place(self, anchor: int, bearings: Array) -> Array:
        """For each landmark, whether the feature that is most like it lies on its bearing."""
        return self._lie_on(self._nearest([anchor])[0].nearest, bearings, self._scene.landmarks(anchor).families)

    def _lie_on(self, features: Array, bearings: Array, families: Array) -> Array:
        gaps = self.features.bearings.take(features, axis=0) - bearings
        reach = self._nearby_rad * np.where(families == FLOOR, FLOOR_PLAY, 1)
        return (np.einsum("ij,ij->i", gaps, gaps) < reach**2) & (features >= 0)

    def _expected(self, landmarks: MapLandmarks, pose: Pose) -> tuple[Array, Array]:
        """Their bearings in this camera, and how recognisable each is from here."""
        camera = pose @ self.body_from_camera
        ours = landmarks.points - camera[:3, 3]
        return unit(ours @ camera[:3, :3]), self.chances(landmarks.families, ours, landmarks.sights)

    def _nearest(self, anchors: Sequence[int]) -> list[Neighbours]:
        new = [anchor for anchor in anchors if anchor not in self._neighbours]
        found = self._scene.kind.match_each(list(map(self._scene.landmarks, new)), self.features) if new else []
        self._neighbours.update(zip(new, found, strict=True))
        return [self._neighbours[anchor] for anchor in anchors]

    def _compared(self, anchors: Sequence[int]) -> _Compared:
        if (key := tuple(anchors)) not in self._tables:
            parts = list(map(self._scene.landmarks, anchors))
            columns = zip(*(vars(one).values() for one in self._nearest(anchors)), strict=True)
            owners = np.repeat(key, [len(one.points) for one in parts])
            self._tables[key] = _Compared(owners, MapLandmarks.join(parts), Neighbours(*map(np.concatenate, columns)))
        return self._tables[key]

    def _pair(self, table: _Compared, rows: Array, features: Array) -> Matches:
        return self.paired(features, table.anchors[rows], table.landmarks.taken(rows), sure=table.found.sure[rows])


def _in_the_tree(bearings: Array, families: Array) -> Array:
    return np.column_stack([bearings / np.where(families == FLOOR, FLOOR_PLAY, 1)[:, None], _FAMILY_GAP * families])


def view_matchers(views: Sequence[tuple[Features, Pose]], scene: Scene) -> list[ViewMatcher]:
    """From each view's features and `body_from_camera`."""
    first_ids = np.cumsum([0, *(len(features) for features, _ in views)]).tolist()
    return [ViewMatcher(*view, first_id, scene) for view, first_id in zip(views, first_ids, strict=False)]
