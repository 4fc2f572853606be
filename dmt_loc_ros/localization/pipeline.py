"""The path of a query: tokens propose, geometry solves, and one score decides."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.estimate import Anchor, Estimate, Hypothesis, Reason
from dmt_loc_ros.core.settings import QuerySettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.core.view import View
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.localization.correspondence import ViewMatcher, view_matchers
from dmt_loc_ros.localization.covariance import anchor_mixture, calibrated, off_route
from dmt_loc_ros.localization.decision import CHANCE_EVIDENCE, Decision, decide
from dmt_loc_ros.localization.lens_check import check_lens
from dmt_loc_ros.localization.look_alikes import LookAlikes
from dmt_loc_ros.localization.places import Place, PlaceSolver
from dmt_loc_ros.localization.scene import Keyframes, Scene
from dmt_loc_ros.localization.search import NO_OBJECT_EVIDENCE, find_places, interleaved
from dmt_loc_ros.localization.token_pose import token_pose
from dmt_loc_ros.networks.layout import LAYOUT_BYTES
from dmt_loc_ros.networks.network import Description, TokenNetwork

CANDIDATES = 200
"""Keyframes to retrieve for each view. The k best may all show one place, which may be the wrong one of two."""

MIN_FEATURES = 18
_MIN_CONTRAST = 2.0
_FORMAT_1_MIN_INLIERS = 18


@dataclass(frozen=True)
class DescribedView:
    view: View
    description: Description
    features: Callable[[], Features] | None
    """Waits for them. None without a calibration, and for a tokens-only map."""

    def through(self, camera: Camera) -> "DescribedView":
        assert self.features is not None
        features = self.features().through(camera).with_rays(camera)
        return DescribedView(replace(self.view, camera=camera), self.description, lambda: features)


@dataclass(frozen=True)
class Answer:
    """An estimate, with what a validation needs to know of how it came about."""

    estimate: Estimate
    places: Sequence[Place] = ()
    """All that the search found."""
    raw_covariance: Covariance | None = None
    """Of the best place, before the map's error model."""
    strongest: Place | None = None
    """Of the best place and its rivals, the one with the most evidence."""


class Pipeline:
    def __init__(
        self,
        keyframes: Keyframes,
        network: TokenNetwork,
        kind: FeatureKind | None,
        settings: QuerySettings,
        beside: Executor | None = None,
    ) -> None:
        """A tokens-only map has no `kind`. Features are detected on `beside` while the backbone runs."""
        self._keyframes, self._network, self._settings, self._beside = keyframes, network, settings, beside
        self.k = settings.anchors or network.config.anchors
        self._layout = functools.lru_cache(256)(functools.partial(_read_layout, keyframes))
        self._scene = None if kind is None else Scene(keyframes, kind)
        self._look_alikes = None if self._scene is None else LookAlikes(keyframes.info.look_alikes, self._scene)

    def describe(self, view: View) -> DescribedView:
        if view.mask is not None:
            view = replace(view, image=view.mask.painted_out(view.image))
        if self._scene is None or view.camera is None:
            return DescribedView(view, self._network.describe(view.image, view.camera), None)
        kind = self._scene.kind
        detect = functools.partial(kind.detect, view.image, view.camera)
        detected = self._beside.submit(detect).result if self._beside else detect
        description = self._network.describe(view.image, view.camera)
        features = functools.cache(lambda: kind.describe(detected().outside(view.mask), description.feature_map))
        return DescribedView(view, description, features)

    def answer(self, views: Sequence[DescribedView], stamp: float = 0.0, usable: Array | None = None) -> Answer:
        """The body's pose. Validation masks a part of the map: only `usable` keyframes take part."""
        usable = np.ones(len(self._keyframes.poses), dtype=bool) if usable is None else usable
        guesses, rankings = zip(*(self._propose(view, stamp, usable) for view in views), strict=True)
        guess = max(guesses, key=lambda estimate: estimate.accepted)
        if self._scene is None:
            return Answer(guess)
        guess = Estimate(stamp, Reason.NO_CALIBRATION, pose=guess.pose, anchors=_merged(guesses))
        if all(view.features is None for view in views):
            return Answer(guess)
        views = [view for view in views if view.features is not None and len(view.features()) >= MIN_FEATURES]
        if not views:
            return Answer(replace(guess, reason=Reason.FEATURELESS, probability=0.0))

        confirm = functools.partial(self._confirm, guess=guess, ranked=interleaved(rankings), usable=usable)
        answer, matchers = confirm(views)
        if (place := answer.strongest) is None or not place.anchors:
            return answer
        error_model = self._keyframes.info.calibration
        lenses = [check_lens(v.view, own, place, error_model) for v, own in zip(views, matchers, strict=True)]
        if mended := next((lens.mended for lens in lenses if lens.mended), None):
            again = confirm(
                [v.through(lens.mended) if lens.mended else v for v, lens in zip(views, lenses, strict=True)]
            )[0]
            if answer.estimate.accepted or _fills_the_view(again.strongest):
                answer = replace(again, estimate=_after_mending(answer.estimate, again.estimate, mended))
        if (covariance := answer.estimate.covariance) is None:
            return answer
        return replace(
            answer, estimate=replace(answer.estimate, covariance=covariance + sum(lens.covariance for lens in lenses))
        )

    def _confirm(
        self, views: Sequence[DescribedView], guess: Estimate, ranked: list[int], usable: Array
    ) -> tuple[Answer, list[ViewMatcher]]:
        assert self._scene is not None and self._look_alikes is not None
        matchers = view_matchers([(v.features(), v.view.body_from_camera) for v in views if v.features], self._scene)
        solver = PlaceSolver(matchers, self._scene, usable, expand=self._settings.mode == "multi-view")
        retrieve_from = functools.partial(self._retrieve_from, views, usable)
        found = find_places(solver, ranked, retrieve_from, self._look_alikes)
        confidences = {anchor.keyframe: anchor.confidence for anchor in guess.anchors}
        chance_evidence = _chance_evidence(self._keyframes.info.calibration.gate)
        decision = decide(found.candidates(confidences), found.unexamined, chance_evidence)
        guess = replace(guess, reason=decision.reason, probability=decision.probability)
        return self._report(guess, decision, found.places, solver, confidences), matchers

    def _propose(self, view: DescribedView, stamp: float, usable: Array) -> tuple[Estimate, list[int]]:
        """The paper's estimate from one view, and the retrieved keyframes with the most confident first."""
        k, stored = self.k, self._keyframes
        candidates, similarities = self._retrieve(
            view.description.token, max(k, CANDIDATES if self._scene else 0), usable
        )
        ids = candidates[:k]
        layouts = np.stack([self._layout(keyframe) for keyframe in ids.tolist()])
        pointing = self._network.point(view.description, stored.tokens(ids), layouts)
        order = np.argsort(-pointing.confidences, kind="stable")
        anchors = tuple(
            Anchor(int(ids[i]), float(stored.stamps[ids[i]]), float(pointing.confidences[i])) for i in order
        )
        coarse = token_pose(stored.poses[ids], pointing, similarities[:k], stored.info.calibration, self._settings.mode)
        reason = Reason.FEATURELESS if _blank(view.view.image) else coarse.reason
        estimate = Estimate(stamp, reason, "camera", coarse.pose, coarse.covariance, anchors, tuple(coarse.rivals))
        ranked = ids[order].tolist() + candidates[k:].tolist()
        return estimate.moved("camera", invert(view.view.body_from_camera)), ranked

    def _retrieve(self, token: Array, count: int, usable: Array) -> tuple[Array, Array]:
        ids, similarities = self._keyframes.nearest(token, count + int(np.count_nonzero(~usable)))
        return ids[usable[ids]][:count], similarities[usable[ids]][:count]

    def _retrieve_from(self, views: Sequence[DescribedView], usable: Array, cells: Array) -> list[int]:
        rankings = []
        for view, wanted in zip(views, cells, strict=True):
            feature_map = view.description.feature_map
            part = cv2.resize(wanted.astype(np.uint8), feature_map.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            if part.any():
                rankings.append(
                    self._retrieve(self._network.token_of_part(feature_map, part), CANDIDATES, usable)[0].tolist()
                )
        return interleaved(rankings)

    def _report(
        self,
        guess: Estimate,
        decision: Decision,
        places: list[Place],
        solver: PlaceSolver,
        confidences: dict[int, float],
    ) -> Answer:
        if not decision.standing or self._look_alikes is None:
            return Answer(guess, places)
        standing = [places[index] for index in decision.standing]
        raw = [anchor_mixture(place.pose, place.support, confidences) for place in standing]
        scene, error_model = solver.scene, self._keyframes.info.calibration
        best, *rivals = (
            Hypothesis(
                place.pose,
                calibrated(own, error_model)
                + off_route(place.pose, scene.poses[place.anchors or slice(None)], scene.spacing_m),
            )
            for place, own in zip(standing, raw, strict=True)
        )
        first = solver.views[0]
        inliers = np.unique(standing[0].support.features)
        estimate = replace(
            guess,
            pose=best.pose,
            covariance=best.covariance,
            rivals=tuple(rivals),
            inlier_pixels=first.features.pixels[inliers[inliers < len(first.features)]],
            explained=float(np.mean(standing[0].fit.cells > 0)),
            among_look_alikes=self._look_alikes.surround(standing[0]),
        )
        return Answer(
            estimate, places, raw[0], max(standing, key=lambda place: bool(place.anchors) * place.fit.evidence)
        )


def _fills_the_view(place: Place | None) -> bool:
    """A picture of a place also fits that place through another lens, but only within its own frame."""
    return place is not None and place.fit.against_objects.min() > NO_OBJECT_EVIDENCE


def _after_mending(before: Estimate, after: Estimate, mended: Camera) -> Estimate:
    """A pose that only the wrong calibration supports is rejected for that."""
    if before.accepted and after.reason in (Reason.UNKNOWN_PLACE, Reason.UNCONFIRMED):
        return replace(after, reason=Reason.WRONG_CALIBRATION, calibration=mended)
    return replace(after, calibration=mended if before.accepted or after.accepted else None)


def _merged(guesses: Sequence[Estimate]) -> tuple[Anchor, ...]:
    """The anchors of all views, with confidences that still sum to one."""
    merged: dict[int, Anchor] = {}
    for anchor in (anchor for guess in guesses for anchor in guess.anchors):
        before = merged[anchor.keyframe].confidence if anchor.keyframe in merged else 0.0
        merged[anchor.keyframe] = replace(anchor, confidence=before + anchor.confidence / len(guesses))
    return tuple(sorted(merged.values(), key=lambda anchor: -anchor.confidence))


def _chance_evidence(gate: dict[str, float]) -> float:
    """A map of format 1 measured chance in inliers. Where it raised their number, the evidence rises in proportion."""
    by_inliers = CHANCE_EVIDENCE * gate.get("min_inliers", 0.0) / _FORMAT_1_MIN_INLIERS
    return max(gate.get("chance_evidence", CHANCE_EVIDENCE), by_inliers)


def _read_layout(keyframes: Keyframes, keyframe: int) -> Array:
    layout = keyframes.arrays(keyframe).get("layout")
    if layout is None or layout.shape != (LAYOUT_BYTES,):
        raise MapError(f"keyframe {keyframe} of the map has no usable layout: build the map again")
    return layout


def _blank(image: Image) -> bool:
    return bool(cv2.meanStdDev(image[::8, ::8])[1].max() < _MIN_CONTRAST)
