"""A place is one pose that may explain the query. Every place is solved and tallied alike, however it was proposed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.fix import SAME_PLACE_M, same_place
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.features.features import FLOOR
from dmt_loc_ros.geometry import pnp
from dmt_loc_ros.geometry.planar import is_level, planar_ransac
from dmt_loc_ros.geometry.pnp import MIN_MATCHES, ROUGH_SIGMAS, Matches
from dmt_loc_ros.localization.correspondence import Check, ViewMatcher
from dmt_loc_ros.localization.covisibility import covering, in_view
from dmt_loc_ros.localization.fit import AGREEING, Fit
from dmt_loc_ros.localization.scene import Scene
from dmt_loc_ros.localization.tally import CELLS, Tally, bin_of, binned

INLIER_SIGMAS = 5.0
FINE_SIGMAS = 1.0
"""The scale of the last fit's loss. It is tight, since a feature near a landmark is often the one beside it."""
ENOUGH_INLIERS, SURE_OF_A_RIVAL = 50, 5
PLAY_M, PLAY_DEG = 0.25, 5.0
"""By how much two cameras of a rig may disagree. They see parts of the map that were recorded with other errors."""
MOST_ANCHORS, QUICK_ANCHORS = 7, 5
"""For each view. Twice as many are compared where all that these confirm might be one small object."""
ONE_OBJECT = 7.0
"""It may be, with fewer nats of evidence around that object."""
SAME_PLACE_RANGES = 0.15
"""Poses are one place too within this share of the range of what they see."""
FITTING_SHARE = 0.8
"""A pose fits a place's matches if this share of them are its inliers."""

Pairing = dict[ViewMatcher, Sequence[int]]
"""The keyframes that each view is matched to."""


@dataclass(frozen=True)
class Place:
    pose: Pose
    anchors: list[int]
    """The keyframes that it was compared with."""
    support: Matches
    """Everything that agrees with the pose, matches found with its help included."""
    fit: Fit
    """Of the upright features."""
    floor: Fit | None = None
    """Of those on the floor. They are kept apart, since a floor repeats where other things do not, and the reverse."""
    original: "Place | None" = None
    """For a look-alike that no keyframe has seen, the place that it is a copy of."""

    @property
    def floor_evidence(self) -> float:
        return self.floor.spread_evidence if self.floor else 0.0

    @property
    def evidence(self) -> float:
        return self.fit.evidence + self.floor_evidence

    @property
    def agrees(self) -> bool:
        """With a pose that was known beforehand, even if most of the view is hidden."""
        return _support(self) > AGREEING

    @cached_property
    def reach_m(self) -> float:
        return max(SAME_PLACE_M, SAME_PLACE_RANGES * float(np.median(self.support.ranges)) if len(self.support) else 0)

    def holds(self, pose: Pose) -> bool:
        """Whether that pose is this same place."""
        return same_place(self.pose, pose, self.reach_m)

    def may_be_at(self, pose: Pose) -> bool:
        """Whether it holds the pose, or rests on one small part of the view, which fits that pose too."""
        fitting = len(_inliers(pose, self.support)) > FITTING_SHARE * len(self.support)
        return self.holds(pose) or bool(fitting and self.fit.against_objects[0] < 0)


class PlaceSolver:
    def __init__(
        self,
        views: Sequence[ViewMatcher],
        scene: Scene,
        usable: Array,
        mount: Pose | None = None,
        most_anchors: int = MOST_ANCHORS,
        *,
        expand: bool = True,
    ) -> None:
        """Only `usable` keyframes take part. `mount` is `ground_from_body`, if that is known.

        Without `expand`, a place rests on the one anchor that proposed it.
        """
        self.views, self.scene, self.usable, self.mount = views, scene, usable, mount
        self._expand, self._most_anchors = expand, most_anchors
        self._chance = np.array(scene.kind.chance_rates)

    def solve(self, anchors: Sequence[int], features: Array, known: Sequence[Place]) -> Place | None:
        """The place that these keyframes propose from the features that the mask marks, if they give a pose.

        They propose nothing where a `known` place already has more matches, and beside one they need sure matches.
        """
        pairing = self._most_alike(anchors if self._expand else anchors[:1], features)
        pose, inliers = self._ransac(pairing, features, next((place.pose for place in known), None))
        if pose is None or inliers.distinct() <= MIN_MATCHES:
            return None
        if known and _inliers(pose, _matched(pairing).upright.surest).distinct() < SURE_OF_A_RIVAL:
            return None
        if any(place.holds(pose) and place.fit.tally.agreed.sum() > inliers.distinct() for place in known):
            return None
        anchors = np.unique(inliers.anchors).tolist()
        if not self._expand:
            return self._examined(pose, anchors)
        anchors = self._expanded(pose, anchors)
        # A weak pose is only a lead to the keyframes that see more.
        weak = inliers.distinct() < ENOUGH_INLIERS
        place = self._examined(self._improved(pose, anchors, features) if weak else pose, anchors)
        # Distant points can give a first pose that is metres off, and so the wrong keyframes.
        moved = separation(place.pose, pose)[0] > self.scene.spacing_m + SAME_PLACE_M
        if place.fit.conclusive and (moved or place.fit.against_objects[0] < ONE_OBJECT):
            wider = self.examine(place.pose, 2 * self._most_anchors)
            return wider if wider and wider.fit.evidence > place.fit.evidence else place
        return place

    def examine(self, pose: Pose, most_anchors: int | None = None) -> Place | None:
        """The place at about this pose, if any keyframe sees what the query would there."""
        anchors = self._expanded(pose, [], most_anchors)
        return self._examined(pose, anchors) if anchors else None

    def near(self, pose: Pose) -> Place | None:
        """The same, for a pose that may be some decimetres off. The place that it gives always holds that pose."""
        if (place := self.examine(pose)) is None:
            return None
        if not place.fit.conclusive:
            everything = np.ones(sum(len(view.features) for view in self.views), dtype=bool)
            better = self._ransac(self.overlapping(pose, place.anchors), everything, pose, near=place.pose)[0]
            if better is not None and place.holds(better):
                place = max(place, self._examined(better, place.anchors), key=_support)
        # A fit that has slid to another place says nothing for this one.
        return place if place.holds(pose) else self._examined(pose, place.anchors, refine=False)

    def features_in(self, cells: Array | None) -> Array:
        """A mask over the features of all views: the upright ones in these cells (views, rows, columns), or in any."""
        cells = np.ones((len(self.views), *CELLS), dtype=bool) if cells is None else cells
        features = (view.features for view in self.views)
        return np.concatenate(
            [own[bin_of(one.places, CELLS)] & (one.families != FLOOR) for one, own in zip(features, cells, strict=True)]
        )

    def counted(self, features: Array, recognisability: Array | None = None) -> Array:
        """These features of the query, as a tally counts them. Each further landmark on one adds less."""
        sums = np.bincount(features, recognisability, sum(len(view.features) for view in self.views))
        weights = 1.0 * (sums > 0) if recognisability is None else -np.expm1(-sums)
        parts = np.split(weights, [view.first_id for view in self.views[1:]])
        views = zip(self.views, parts, strict=True)
        return np.stack([binned(view.features, own, len(self._chance)) for view, own in views], axis=1)

    def mount_at(self, pose: Pose | None) -> Pose | None:
        """None unless that pose bears it out."""
        return self.mount if pose is not None and self.mount is not None and is_level(pose, self.mount) else None

    def _most_alike(self, anchors: Sequence[int], features: Array) -> Pairing:
        """Keyframes of one viewpoint, with the view that resembles them most."""
        if len(self.views) == 1:
            return {self.views[0]: anchors}
        return {max(self.views, key=lambda view: len(view.screen(features)(anchors[:1])[0])): anchors}

    def overlapping(self, pose: Pose, anchors: Sequence[int]) -> Pairing:
        """Spares a rig's camera the keyframes that another has chosen, unless it sees a good part of them too."""
        if len(self.views) == 1:
            return {self.views[0]: anchors}
        seen = np.array([in_view(view, self.scene, pose, np.array(anchors)).sum(axis=1) for view in self.views])
        paired = seen >= seen.max(axis=0) / 5
        return {
            view: np.compress(own, anchors).tolist() for view, own in zip(self.views, paired, strict=True) if own.any()
        }

    def _improved(self, pose: Pose, anchors: Sequence[int], features: Array) -> Pose:
        pairing = self.overlapping(pose, anchors)
        better, inliers = self._ransac(pairing, features, pose)
        gain = inliers.distinct() - _inliers(pose, _matched(pairing).upright).distinct()
        return better if better is not None and gain > 0 else pose

    def _ransac(
        self, pairing: Pairing, features: Array, earlier: Pose | None, near: Pose | None = None
    ) -> tuple[Pose | None, Matches]:
        """The pose with the most inliers in all views, and those inliers. The planar one may have to lie `near` a pose.

        With a known mount, two matches give a pose. That fails on a ramp and in a person's hand, so the full solver
        follows a weak result, unless an `earlier` pose of this query is on the ground.
        """
        per_view = [view.matched(anchors) for view, anchors in pairing.items()]
        per_view = [own.where(features[own.features]) for own in per_view]
        matches = Matches.join(per_view)
        best: tuple[Pose | None, Matches] = None, matches.taken(np.empty(0, int))

        def offer(rough: Pose | None) -> None:
            nonlocal best
            if rough is not None:
                pose = self._fitted(rough, matches)
                best = max(best, (pose, _inliers(pose, matches)), key=lambda solution: solution[1].distinct())

        if self.mount is not None:
            offer(planar_ransac(matches, self.mount, near))
        for sure in (True, False):  # The sure matches take far fewer samples.
            if best[1].distinct() < ENOUGH_INLIERS and self.mount_at(earlier) is None:
                for view, own in zip(pairing, per_view, strict=True):
                    if not sure or len(own := _sampled(own.surest)) >= ENOUGH_INLIERS / 2:
                        offer(pnp.ransac(own, view.body_from_camera, view.sigma_rad))
        return best

    def _fitted(self, pose: Pose, matches: Matches) -> Pose:
        near = matches.where(pnp.misfit(pose, matches) < 2 * ROUGH_SIGMAS)
        return pnp.refine(pose, near, 2, mount=self.mount_at(pose)) if near.distinct() >= MIN_MATCHES else pose

    def _expanded(self, pose: Pose, anchors: Sequence[int], most: int | None = None) -> list[int]:
        """Built and learned keyframes each fill the view, since only one of the two may show it in today's light."""
        chosen: list[int] = []
        layers = [layer for layer in (~self.scene.learned, self.scene.learned) if layer.any()]
        pairing = self.overlapping(pose, anchors) if anchors else {}
        for view, layer in product(self.views, layers):
            own = [anchor for anchor in pairing.get(view, []) if layer[anchor]]
            chosen += covering(view, self.scene, pose, own, self.usable & layer, most or self._most_anchors)
        return list(dict.fromkeys(chosen))

    def _examined(self, pose: Pose, anchors: list[int], *, refine: bool = True) -> Place:
        pairing = self.overlapping(pose, anchors)
        matches = {view: view.matched(own) for view, own in pairing.items()}
        pose = self._fitted(pose, Matches.join(list(matches.values()))) if refine else pose
        apart = {v: own for v in pairing if len(pairing) > 1 and (own := _apart(pose, v, matches[v])) is not None}
        checks = {view: view.check(own, apart.get(view, pose)) for view, own in pairing.items()}
        guided = Matches.join([check.guided for check in checks.values()])
        if refine and guided.distinct() >= MIN_MATCHES:
            pose = pnp.refine(pose, guided, 3, FINE_SIGMAS, self.mount_at(pose))
        agreed = np.concatenate([_inliers(apart.get(view, pose), own.agreed).features for view, own in checks.items()])
        tested = Check.join(list(checks.values()))
        counts = (
            self.counted(np.concatenate([agreed, tested.tested])),
            self.counted(tested.tested, tested.recognisability),
        )
        tally = Tally(*counts, self.counted(agreed), self._chance)
        floor = Fit(tally.of(np.s_[FLOOR:])) if tally.tested[FLOOR:].any() else None
        return Place(pose, anchors, _inliers(pose, guided), Fit(tally.of(np.s_[:FLOOR])), floor)


def _support(place: Place) -> float:
    return place.fit.support + (place.floor.support if place.floor else 0.0)


def _sampled(matches: Matches) -> Matches:
    return matches.taken(np.arange(0, len(matches), len(matches) // (2 * ENOUGH_INLIERS) + 1))


def _matched(pairing: Pairing) -> Matches:
    return Matches.join([view.matched(anchors) for view, anchors in pairing.items()])


def _apart(pose: Pose, view: ViewMatcher, matches: Matches) -> Pose | None:
    """The body's pose according to one view of a rig, if that is near the rig's pose and fits the view far better."""
    misfits = pnp.misfit(pose, matches)
    near = matches.where(misfits * view.sigma_rad < 1.5 * np.radians(PLAY_DEG))
    wanted = 2 * max(matches.where(misfits < INLIER_SIGMAS).distinct(), MIN_MATCHES)
    if near.distinct() < 2 * wanted or (own := pnp.ransac(near.surest, view.body_from_camera, view.sigma_rad)) is None:
        return None
    own = pnp.refine(own, near.where(pnp.misfit(own, near) < 2 * ROUGH_SIGMAS), 2)
    return own if same_place(own, pose, PLAY_M, PLAY_DEG) and _inliers(own, near).distinct() >= wanted else None


def _inliers(pose: Pose, matches: Matches) -> Matches:
    return matches.where(pnp.misfit(pose, matches) < INLIER_SIGMAS)
