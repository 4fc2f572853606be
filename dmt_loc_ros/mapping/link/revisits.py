"""Where earlier keyframes put a later one that shows the same place. It takes only landmarks, and no images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.estimate import Estimate, Reason
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.geometry.pose_graph import Edges
from dmt_loc_ros.localization.answer import Answer, Reporting, Sighting
from dmt_loc_ros.localization.correspondence import view_matchers
from dmt_loc_ros.localization.covariance import calibrated
from dmt_loc_ros.localization.covisibility import around
from dmt_loc_ros.localization.look_alikes import LookAlikes
from dmt_loc_ros.localization.patches import Patches
from dmt_loc_ros.localization.places import PlaceSolver
from dmt_loc_ros.localization.scene import Scene, read_layout
from dmt_loc_ros.localization.search import CANDIDATES, find_places
from dmt_loc_ros.localization.terms import terms_of
from dmt_loc_ros.mapping.draft import Draft, Drive
from dmt_loc_ros.mapping.ingest.jumps import LOST_DEG, LOST_M, distance_m
from dmt_loc_ros.mapping.validate.findings import WEAK_LANDMARKS
from dmt_loc_ros.maps.contents import ErrorModel, LookAlike
from dmt_loc_ros.maps.pose_vectors import pose_vector

TRIALS, KEYFRAMES_PER_TRIAL = 20, 5
"""A drive is compared at every fifth keyframe, or more often if it is short."""
AWAY_M = 3.0
"""The travel after which coming back to a place is a revisit."""
REACH_M, REACH_DEG = 1.5, 45.0
CLEAR_M, CLEAR_DEG, CLEAR_SIGMAS = 0.15, 4.0, 3.0
"""A smaller disagreement is the noise of ordinary poses, which the map's covariance covers."""
_ERRORS = ErrorModel(position_floor_m=0.01, rotation_floor_deg=0.3)


@dataclass(frozen=True, eq=False)
class Revisit:
    keyframe: int
    anchor: int
    """The earlier keyframe that supports `pose` most."""
    pose: Pose
    in_anchor: Pose
    """The same from that keyframe, which holds however the route is adjusted."""
    covariance: Covariance
    gap: tuple[float, float]
    """The metres and degrees from the keyframe's own pose."""
    whole_view: bool
    """More of the view fits than one object could fill."""

    @property
    def elsewhere(self) -> bool:
        """Too far for an error of the poses: this is a look-alike, or the poses have another origin."""
        return self.gap[0] > LOST_M or self.gap[1] > LOST_DEG

    @property
    def disagrees(self) -> bool:
        metres, radians = CLEAR_SIGMAS * np.sqrt(np.diag(self.covariance).reshape(2, 3).sum(axis=1))
        return bool(self.gap[0] > max(CLEAR_M, metres) or self.gap[1] > max(CLEAR_DEG, np.degrees(radians)))

    @property
    def look_alike(self) -> LookAlike:
        return LookAlike(keyframe=self.keyframe, other=self.anchor, pose=tuple(pose_vector(self.pose)))


class Revisits:
    def __init__(self, draft: Draft, drives: Sequence[Drive] = ()) -> None:
        """`drives` are those that have their place in the map's frame, in order."""
        assert draft.kind is not None
        self.draft, self.scene = draft, Scene(draft, draft.kind)
        self._no_look_alikes = LookAlikes((), self.scene)
        self._drives = np.where(np.arange(len(draft.poses)) < draft.first_new, -1, len(drives))
        self._travel_m = np.zeros(len(draft.poses))
        for number, drive in enumerate(drives):
            self._drives[drive.keyframes], self._travel_m[drive.keyframes] = number, drive.travel_m

    def before(self, drive: Drive) -> Array:
        """A mask of the map's keyframes and those of earlier drives."""
        return self.draft.kept & (self._drives < self._drives[drive.keyframes[0]])

    def earlier(self, keyframe: int, away_m: float = AWAY_M) -> Array:
        """A mask of the keyframes that the robot has since been away from."""
        away = self._travel_m < self._travel_m[keyframe] - max(away_m, 10 * self.scene.spacing_m)
        return self.draft.kept & (self._drives < self._drives[keyframe] + away)

    def nearby(self, keyframe: int, usable: Array) -> list[int]:
        """Those of the `usable` keyframes that look at about the same things, going by their poses."""
        poses = self.draft.poses
        if not usable.any():
            return []
        near = np.array(around(poses, poses[keyframe], usable))
        metres, degrees = separation(poses[near], poses[keyframe])
        return near[(metres < REACH_M + self.scene.spacing_m) & (degrees < REACH_DEG)].tolist()

    def overlapping(self, keyframe: int, usable: Array) -> list[int]:
        """The same, nearest first, and with every keyframe of a viewpoint: each may show it on another day."""
        candidates = np.flatnonzero(usable)
        distances = distance_m(self.draft.poses[candidates], self.draft.poses[keyframe])
        return candidates[np.argsort(distances)[: np.sum(distances < 2 * REACH_M + self.scene.spacing_m)]].tolist()

    def ranked(self, keyframe: int, usable: Array) -> list[int]:
        """The `usable` keyframes that look most like it."""
        ranked = self.draft.nearest(self.draft.tokens(keyframe), len(usable))[0]
        return ranked[usable[ranked]][:CANDIDATES].tolist()

    def near_own_pose(self, keyframe: int) -> Revisit | None:
        usable = self.earlier(keyframe)
        found = self._located(keyframe, self.nearby(keyframe, usable), usable)
        return found if found and not found.elsewhere else None

    def anywhere(self, keyframes: Array, usable: Array) -> dict[int, Revisit | None]:
        """Where the `usable` keyframes put a sample of these, which are in the order of their route.

        If they recognise few, the neighbours of those are tried too: the overlap may be short.
        """

        def located(place: int) -> Revisit | None:
            return self._located(int(keyframes[place]), self.ranked(keyframes[place], usable), usable)

        found = {place: located(place) for place in sample(len(keyframes))}
        if len(recognised := [place for place, one in found.items() if one]) < TRIALS:
            near = np.arange(1 - KEYFRAMES_PER_TRIAL, KEYFRAMES_PER_TRIAL) + np.array(recognised, int)[:, None]
            found |= {place: located(place) for place in np.setdiff1d(near.clip(0, len(keyframes) - 1), list(found))}
        return {int(keyframes[place]): one for place, one in found.items()}

    def answer(
        self, keyframe: int, ranked: list[int], usable: Array, followed: Sequence[Pose], repeats: float
    ) -> Answer:
        """The keyframe's landmarks and layout as a query."""
        guess = Estimate(self.draft.stamps[keyframe], Reason.UNCONFIRMED)
        if not usable.any() or len(self.scene.landmarks(keyframe).points) < WEAK_LANDMARKS:
            return Answer(guess)
        features, patches = self.scene.as_features(keyframe), Patches.of_keyframe(read_layout(self.draft, keyframe))
        solver = PlaceSolver(view_matchers([(features, np.eye(4))], self.scene), self.scene, usable)
        found = find_places(solver, ranked, self._no_look_alikes, followed)
        terms = [terms_of(place, solver, [patches], repeats) for place in found.places]
        return Answer(guess, found.places, terms, found.unexamined, Reporting(solver, _ERRORS, {}))

    def at(self, keyframe: int, sighting: Sighting) -> Revisit:
        place, covariance = sighting.place, calibrated(sighting.raw_covariance, _ERRORS)
        metres, degrees = separation(place.pose, self.draft.poses[keyframe])
        in_anchor = invert(self.draft.poses[anchor := int(np.bincount(place.support.anchors).argmax())]) @ place.pose
        return Revisit(
            keyframe,
            anchor,
            place.pose,
            in_anchor,
            covariance,
            (float(metres), float(degrees)),
            place.fit.reaches_the_rim,
        )

    def _located(self, keyframe: int, ranked: list[int], usable: Array) -> Revisit | None:
        """As a query would be, so that a moved object closes no loop. Repeats are for the caller to tell."""
        verdict = self.answer(keyframe, ranked, usable, [self.draft.poses[keyframe]], 0.0).alone if ranked else None
        return self.at(keyframe, verdict.standing[0]) if verdict and verdict.estimate.accepted else None


def edges_of(revisits: Sequence[Revisit]) -> Edges:
    columns = zip(*((one.anchor, one.keyframe, one.in_anchor, one.covariance) for one in revisits), strict=True)
    return Edges(*map(np.array, columns))


def sample(keyframes: int) -> list[int]:
    """The places along a route of that many at which it is compared."""
    count = min(keyframes, max(TRIALS, keyframes // KEYFRAMES_PER_TRIAL))
    return np.linspace(0, keyframes - 1, count).round().astype(int).tolist()
