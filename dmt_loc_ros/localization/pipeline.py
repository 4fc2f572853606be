"""The path of a query: tokens propose, geometry solves, and each pose is measured for the belief."""

import functools
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.estimate import Estimate, Reason
from dmt_loc_ros.core.settings import QuerySettings
from dmt_loc_ros.core.view import View
from dmt_loc_ros.features.features import FLOOR, Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.localization.answer import Answer, Reporting
from dmt_loc_ros.localization.brief_look import BriefLook
from dmt_loc_ros.localization.correspondence import SCREEN_LANDMARKS, view_matchers
from dmt_loc_ros.localization.described import DescribedView, Detection, on_the_floor
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.lens_check import LensVerdict, check_lens
from dmt_loc_ros.localization.look_alikes import LookAlikes
from dmt_loc_ros.localization.patches import Patches
from dmt_loc_ros.localization.places import MOST_ANCHORS, QUICK_ANCHORS, Place, PlaceSolver
from dmt_loc_ros.localization.proposal import Proposal, anchors_by_support, merged_anchors
from dmt_loc_ros.localization.repeats import site_repeats
from dmt_loc_ros.localization.scene import Keyframes, Scene, read_layout
from dmt_loc_ros.localization.search import CANDIDATES, find_places, interleaved
from dmt_loc_ros.localization.terms import terms_of
from dmt_loc_ros.networks.network import TokenNetwork

PROMISING_MATCHES = 12
"""With fewer that are sure, the quick stage would seldom settle a query."""
_MOST_SIMILAR = 3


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

    def describe(self, view: View, like: DescribedView | None = None, *, quick: bool = False) -> DescribedView:
        """`like` is the same view as another map has it, whose backbone is this one's. Its work is not repeated.

        With `quick`, that stage is asked first.
        """
        view = like.view if like else _painted_out(view)
        kind, detection = self._scene.kind if self._scene and view.camera else None, like and like.detection
        if kind and not (detection and detection.kind_name == kind.name):
            detection = Detection(view, kind, self._beside)
        quick = quick and bool(kind and kind.has_quick_stage) and self._settings.mode == "multi-view"
        if kind and detection:
            detection.upright(quick)
        description = self._network.describe(view.image, view.camera, like.description.feature_map if like else None)
        if not (kind and detection):
            return DescribedView(view, description, None)
        floor = detection.floor if FLOOR in (self._index or ()) else None

        @functools.cache
        def features(quick: bool) -> Features:
            return kind.describe(detection.upright(quick)().joined(floor).outside(view.mask), description.feature_map)

        fewer = DescribedView(view, description, functools.partial(features, True)) if quick else None
        return DescribedView(view, description, functools.partial(features, False), fewer, detection)

    def promise(self, views: Sequence[DescribedView], usable: Array | None = None) -> int:
        """The most sure matches of the quick stage with one of the most similar keyframes, or enough of them."""
        most = 0
        for view in filter(None, (one.quick for one in views)):
            for keyframe in self._retrieved(view, self._or_all(usable), _MOST_SIMILAR)[0].tolist():
                if most < PROMISING_MATCHES and self._scene and view.features and view.telling:
                    landmarks = self._scene.landmarks(keyframe).first(SCREEN_LANDMARKS)
                    sure = self._scene.kind.match(landmarks, view.features()).sure & (landmarks.families != FLOOR)
                    most = max(most, int(sure.sum()))
        return most

    def quick_answer(
        self,
        views: Sequence[DescribedView],
        stamp: float = 0.0,
        usable: Array | None = None,
        followed: Sequence[Pose] = (),
        priors: Sequence[Pose] = (),
        *,
        search: bool = True,
    ) -> Answer:
        """As `answer`, from fewer features and without the pointer. It finds no place through a lens that is wrong."""
        guess, usable = Estimate(stamp, Reason.UNKNOWN_PLACE), self._or_all(usable)
        if not (views := [one.quick for one in views if one.quick and one.quick.telling]):
            return Answer(guess)
        ranked = interleaved([self._retrieved(view, usable, CANDIDATES)[0].tolist() for view in views if search])
        answer, solver = self._search(guess, ranked, usable, followed, priors, views, quick=True)
        if (place := answer.strongest) is None:
            return answer
        lenses = self._lenses(views, solver, place)
        if mended := next((lens.mended for lens in lenses if lens.mended), None):
            return Answer(guess, mended=mended)
        guess = replace(guess, anchors=anchors_by_support(place.support, self._keyframes.stamps))
        return replace(answer, guess=guess, lens_doubt=np.sum([lens.covariance for lens in lenses], axis=0))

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
        for detection in filter(None, (view.detection for view in views)):
            detection.upright(quick=False)
        usable = self._or_all(usable)
        proposals = [self._proposal(view, usable) for view in views]
        guess = self._guess(views, proposals, stamp)
        if self._scene is None:
            return Answer(guess)
        guess = Estimate(stamp, Reason.NO_CALIBRATION, pose=guess.pose, anchors=merged_anchors(proposals))
        if all(view.features is None for view in views):
            return Answer(guess)
        telling = [i for i, view in enumerate(views) if view.telling]
        if not telling:
            return Answer(replace(guess, reason=Reason.FEATURELESS, probability=0.0, detail=_why_featureless(views)))

        views, ranked = [views[i] for i in telling], interleaved([proposals[i].ranked for i in telling if search])
        find = functools.partial(self._search, guess, ranked, usable, followed, priors)
        answer, solver = find(views)
        if (place := answer.strongest) is None:
            return answer
        lenses = self._lenses(views, solver, place)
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
            return look.tracking(on_the_floor(view, self._scene.kind) if FLOOR in (self._index or ()) else None)
        return look.confirmation(self._look_alikes)

    def _search(
        self,
        guess: Estimate,
        ranked: list[int],
        usable: Array,
        followed: Sequence[Pose],
        priors: Sequence[Pose],
        views: Sequence[DescribedView],
        quick: bool = False,
    ) -> tuple[Answer, PlaceSolver]:
        assert self._scene is not None and self._look_alikes is not None
        matchers = view_matchers([(v.features(), v.view.body_from_camera) for v in views if v.features], self._scene)
        most_anchors, expand = QUICK_ANCHORS if quick else MOST_ANCHORS, self._settings.mode == "multi-view"
        solver = PlaceSolver(matchers, self._scene, usable, _mount(views), most_anchors, expand=expand)
        found = find_places(solver, ranked, self._look_alikes, followed, priors, self._index)
        patches = [Patches.of(view.view, view.description.layout) for view in views]
        terms = [terms_of(place, solver, patches, self.repeats, self._index) for place in found.places]
        confidences = {anchor.keyframe: anchor.confidence for anchor in guess.anchors}
        reporting = Reporting(solver, self._keyframes.info.calibration, confidences)
        return Answer(guess, found.places, terms, found.unexamined, reporting, quick=quick), solver

    def _lenses(self, views: Sequence[DescribedView], solver: PlaceSolver, place: Place) -> list[LensVerdict]:
        error_model, pairing = self._keyframes.info.calibration, solver.overlapping(place.pose, place.anchors)
        pairs = zip(views, solver.views, strict=True)
        return [check_lens(one.view, own, place.pose, pairing.get(own, ()), error_model) for one, own in pairs]

    def _or_all(self, usable: Array | None) -> Array:
        return np.ones(len(self._keyframes.poses), dtype=bool) if usable is None else usable

    def _retrieved(self, view: DescribedView, usable: Array, count: int) -> tuple[Array, Array]:
        ids, similarities = self._keyframes.nearest(view.description.token, count + int(np.count_nonzero(~usable)))
        return ids[usable[ids]][:count], similarities[usable[ids]][:count]

    def _proposal(self, view: DescribedView, usable: Array) -> Proposal:
        ids, similarities = self._retrieved(view, usable, max(self.k, CANDIDATES if self._scene else 0))
        layouts = np.stack([self._layout(keyframe) for keyframe in ids[: self.k].tolist()])
        pointing = self._network.point(view.description, self._keyframes.tokens(ids[: self.k]), layouts)
        return Proposal.of(self._keyframes, ids, similarities, pointing)

    def _guess(self, views: Sequence[DescribedView], proposals: Sequence[Proposal], stamp: float) -> Estimate:
        """The paper's estimate, from the view that gives the best."""
        guesses = []
        for one, proposal in zip(views, proposals, strict=True):
            guess = proposal.estimate(stamp, one.view.body_from_camera, self._settings.mode)
            guesses.append(replace(guess, reason=Reason.FEATURELESS) if one.glance.flat else guess)
        return max(guesses, key=lambda estimate: (estimate.accepted, estimate.reason is not Reason.FEATURELESS))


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
