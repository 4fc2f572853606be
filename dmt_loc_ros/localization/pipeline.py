"""The path of a query: tokens propose, geometry solves, and each pose is measured for the belief."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.estimate import Anchor, Estimate, Reason
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.core.settings import QuerySettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.core.view import View
from dmt_loc_ros.features.features import FLOOR, MIN_FEATURES, Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.localization.answer import Answer, Reporting
from dmt_loc_ros.localization.brief_look import BriefLook
from dmt_loc_ros.localization.correspondence import view_matchers
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.lens_check import check_lens
from dmt_loc_ros.localization.look_alikes import LookAlikes
from dmt_loc_ros.localization.patches import Patches
from dmt_loc_ros.localization.places import PlaceSolver
from dmt_loc_ros.localization.repeats import site_repeats
from dmt_loc_ros.localization.scene import Keyframes, Scene, read_layout
from dmt_loc_ros.localization.search import CANDIDATES, find_places, interleaved
from dmt_loc_ros.localization.terms import terms_of
from dmt_loc_ros.localization.token_pose import token_pose
from dmt_loc_ros.networks.network import Description, TokenNetwork


@dataclass(frozen=True)
class DescribedView:
    view: View
    description: Description
    features: Callable[[], Features] | None
    """Waits for them. None without a calibration, and for a tokens-only map."""
    kind: str = ""
    detected: Callable[[], Features] | None = None
    """The upright features of that kind, before this map described them."""
    floor: Features | None = None
    """The others."""
    drawn: bool = False
    """Only its features were kept, and its image is a drawing of those."""

    @functools.cached_property
    def glance(self) -> Glance:
        return Glance.at(self.view.image)

    @property
    def telling(self) -> bool:
        return (
            self.features is not None and (self.drawn or not self.glance.flat) and len(self.features()) >= MIN_FEATURES
        )

    def through(self, camera: Camera) -> "DescribedView":
        assert self.features is not None
        features = self.features().through(camera).with_rays(camera)
        return DescribedView(replace(self.view, camera=camera), self.description, lambda: features)


class Pipeline:
    def __init__(
        self,
        keyframes: Keyframes,
        network: TokenNetwork,
        kind: FeatureKind | None,
        settings: QuerySettings,
        beside: Executor | None = None,
        *,
        remeasure: bool = False,
    ) -> None:
        """A tokens-only map has no `kind`. Features are detected on `beside` while the backbone runs.

        The site's repeats are measured where the map has not stored them, and with `remeasure`.
        """
        self._keyframes, self._network, self._settings, self._beside = keyframes, network, settings, beside
        self.k = settings.anchors or network.config.anchors
        self._layout = functools.lru_cache(256)(functools.partial(read_layout, keyframes))
        self._scene = None if kind is None else Scene(keyframes, kind)
        self._index = None if self._scene is None else LandmarkIndex(self._scene)
        self._look_alikes = None if self._scene is None else LookAlikes(keyframes.info.look_alikes, self._scene)
        self.repeats = keyframes.info.calibration.gate.get("repeat_share", 0.0)
        if self._scene and self._index and (remeasure or "repeat_share" not in keyframes.info.calibration.gate):
            self.repeats = site_repeats(keyframes, self._scene, self._index)

    def describe(self, view: View, like: DescribedView | None = None) -> DescribedView:
        """`like` is the same view as another map has it, whose backbone is this one's. Its work is not repeated."""
        view = like.view if like else _painted_out(view)
        kind = self._scene.kind if self._scene and view.camera else None
        same = like if like and kind and like.kind == kind.name else None
        detected = same.detected if same else self._detection(view, kind)
        description = self._network.describe(view.image, view.camera, like.description.feature_map if like else None)
        if kind is None or detected is None:
            return DescribedView(view, description, None)
        floor = same.floor if same and same.floor is not None else self._on_the_floor(view, kind)

        @functools.cache
        def features() -> Features:
            return kind.describe(detected().joined(floor).outside(view.mask), description.feature_map)

        return DescribedView(view, description, features, kind.name, detected, floor)

    def answer(
        self,
        views: Sequence[DescribedView],
        stamp: float = 0.0,
        usable: Array | None = None,
        followed: Sequence[Pose] = (),
        priors: Sequence[Pose] = (),
        *,
        search: bool = True,
    ) -> Answer:
        """The body's pose. Validation masks a part of the map: only `usable` keyframes take part.

        `followed` and `priors` are poses to examine, as in `find_places`. Without `search`, retrieval adds none.
        """
        if not views:
            return Answer(Estimate(stamp, Reason.BAD_IMAGE))
        usable = np.ones(len(self._keyframes.poses), dtype=bool) if usable is None else usable
        proposals = [self._propose(view, stamp, usable) for view in views]
        guesses = [guess for guess, _ in proposals]
        guess = max(guesses, key=lambda estimate: (estimate.accepted, estimate.reason is not Reason.FEATURELESS))
        if self._scene is None:
            return Answer(guess)
        guess = Estimate(stamp, Reason.NO_CALIBRATION, pose=guess.pose, anchors=_merged(guesses))
        if all(view.features is None for view in views):
            return Answer(guess)
        telling = [i for i, view in enumerate(views) if view.telling]
        if not telling:
            return Answer(replace(guess, reason=Reason.FEATURELESS, probability=0.0, detail=_why_featureless(views)))

        views, ranked = [views[i] for i in telling], interleaved([proposals[i][1] for i in telling if search])
        find = functools.partial(self._search, guess, ranked, usable, followed, priors)
        answer, solver = find(views)
        if (place := answer.strongest) is None:
            return answer
        error_model, pairing = self._keyframes.info.calibration, solver.overlapping(place.pose, place.anchors)
        lenses = [
            check_lens(v.view, own, place.pose, pairing.get(own, ()), error_model)
            for v, own in zip(views, solver.views, strict=True)
        ]
        if mended := next((lens.mended for lens in lenses if lens.mended), None):
            if any(lens.out_of_reach for lens in lenses):
                return Answer(guess, reporting=answer.reporting, mended=mended, accepted_unmended=True)
            views = [v.through(lens.mended) if lens.mended else v for v, lens in zip(views, lenses, strict=True)]
            again = replace(find(views)[0], mended=mended, accepted_unmended=answer.estimate.accepted)
            whole = again.fills_the_view
            # The map has vouched for its own lens. A part of the view that refutes it may be a picture.
            pictured = again.accepted_unmended and not whole and all(v.view.mapped_lens for v in views)
            if pictured or _strays(again, answer):  # The alternative counts as a place that was not ruled out.
                answer = replace(answer, unexamined=answer.unexamined + 1)
            elif whole or again.accepted_unmended:
                answer = again
        return replace(answer, lens_doubt=np.sum([lens.covariance for lens in lenses], axis=0))

    def confirm(self, view: View, stamp: float, pose: Pose, *, tracking: bool) -> Answer | None:
        """By a brief look."""
        if self._scene is None or self._look_alikes is None or view.camera is None:
            return None
        look = BriefLook(self._keyframes, self._scene, view := _painted_out(view), stamp, pose)
        if tracking:
            return look.tracking(self._on_the_floor(view, self._scene.kind))
        return look.confirmation(self._look_alikes)

    def _detection(self, view: View, kind: FeatureKind | None) -> Callable[[], Features] | None:
        if kind is None or view.camera is None:
            return None
        detect = functools.partial(kind.detect, view.image, view.camera)
        return self._beside.submit(detect).result if self._beside else functools.cache(detect)

    def _on_the_floor(self, view: View, kind: FeatureKind) -> Features | None:
        if view.camera is None or view.ground_from_camera is None or FLOOR not in (self._index or ()):
            return None
        return kind.detect_floor(view.image, view.camera, view.ground_from_camera[2, :3])

    def _search(
        self,
        guess: Estimate,
        ranked: list[int],
        usable: Array,
        followed: Sequence[Pose],
        priors: Sequence[Pose],
        views: Sequence[DescribedView],
    ) -> tuple[Answer, PlaceSolver]:
        assert self._scene is not None and self._look_alikes is not None
        matchers = view_matchers([(v.features(), v.view.body_from_camera) for v in views if v.features], self._scene)
        solver = PlaceSolver(matchers, self._scene, usable, _mount(views), self._settings.mode == "multi-view")
        found = find_places(solver, ranked, self._look_alikes, followed, priors, self._index)
        patches = [Patches.of(view.view, view.description.layout) for view in views]
        terms = [terms_of(place, solver, patches, self.repeats, self._index) for place in found.places]
        confidences = {anchor.keyframe: anchor.confidence for anchor in guess.anchors}
        reporting = Reporting(solver, self._keyframes.info.calibration, confidences)
        return Answer(guess, found.places, terms, found.unexamined, reporting), solver

    def _propose(self, view: DescribedView, stamp: float, usable: Array) -> tuple[Estimate, list[int]]:
        """The paper's estimate from one view, and the retrieved keyframes with the most confident first."""
        k, stored = self.k, self._keyframes
        candidates, similarities = self._retrieve(
            view.description.token, max(k, CANDIDATES if self._scene else 0), usable
        )
        ids = candidates[:k]
        layouts = np.stack([self._layout(keyframe) for keyframe in ids.tolist()])
        pointing = self._network.point(view.description, stored.tokens(ids), layouts)
        shares = pointing.reference_shares(stored.poses[ids])
        order = np.argsort(-shares, kind="stable")
        anchors = tuple(Anchor(int(ids[i]), float(stored.stamps[ids[i]]), float(shares[i])) for i in order)
        coarse = token_pose(stored.poses[ids], pointing, similarities[:k], stored.info.calibration, self._settings.mode)
        reason = Reason.FEATURELESS if view.glance.flat else coarse.reason
        estimate = Estimate(stamp, reason, "camera", coarse.pose, coarse.covariance, anchors, tuple(coarse.rivals))
        ranked = ids[order].tolist() + candidates[k:].tolist()
        return estimate.moved("camera", invert(view.view.body_from_camera)), ranked

    def _retrieve(self, token: Array, count: int, usable: Array) -> tuple[Array, Array]:
        ids, similarities = self._keyframes.nearest(token, count + int(np.count_nonzero(~usable)))
        return ids[usable[ids]][:count], similarities[usable[ids]][:count]


def _mount(views: Sequence[DescribedView]) -> Pose | None:
    """`ground_from_body`, by the first view that knows its own."""
    return next((mount for one in views if (mount := one.view.ground_from_body) is not None), None)


def _painted_out(view: View) -> View:
    return view if view.mask is None else replace(view, image=view.mask.painted_out(view.image))


def _strays(mended: Answer, given: Answer) -> bool:
    """Moved furniture can pass for a wrong lens. The mended one then leads to another place, and explains less."""
    after, before = (max(one.places, key=lambda place: place.fit.evidence, default=None) for one in (mended, given))
    if after is None or before is None or not after.fit.conclusive:
        return False
    return after.fit.evidence < before.fit.evidence and not before.holds(after.pose)


def _why_featureless(views: Sequence[DescribedView]) -> str:
    if all(view.glance.dark for view in views):
        return "the image is dark; the lens may be covered, or the lights off"
    return "the camera sees a bare surface, such as a wall; turn the robot, or name this place as a dock"


def _merged(guesses: Sequence[Estimate]) -> tuple[Anchor, ...]:
    """The anchors of all views, with confidences that still sum to one."""
    merged: dict[int, Anchor] = {}
    for anchor in (anchor for guess in guesses for anchor in guess.anchors):
        before = merged[anchor.keyframe].confidence if anchor.keyframe in merged else 0.0
        merged[anchor.keyframe] = replace(anchor, confidence=before + anchor.confidence / len(guesses))
    return tuple(sorted(merged.values(), key=lambda anchor: -anchor.confidence))
