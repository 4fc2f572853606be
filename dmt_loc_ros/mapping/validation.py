"""Hold-out validation: a draft map answers its own keyframes by the query that users get, with parts of it masked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.parallel import in_parallel
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.transforms import pose_error, separation
from dmt_loc_ros.localization.answer import Answer
from dmt_loc_ros.localization.covariance import fit_error_model
from dmt_loc_ros.localization.fit import CHANCE_EVIDENCE
from dmt_loc_ros.localization.pipeline import Pipeline
from dmt_loc_ros.mapping.cache import CachedKeyframe
from dmt_loc_ros.mapping.draft import DraftMap
from dmt_loc_ros.mapping.findings import LOST_DEG, LOST_M
from dmt_loc_ros.maps.contents import ErrorModel, LookAlike
from dmt_loc_ros.maps.pose_vectors import pose_vector

MARGIN = 1.4
"""Held-out keyframes share the map's light, and helped to place its points. Real queries do neither."""

LEAST_CHANCE_EVIDENCE = CHANCE_EVIDENCE + 4
"""A few dozen trials miss the rare room that is not in the map, but is furnished like one that is."""
LOOK_ALIKE_EVIDENCE = 3 * CHANCE_EVIDENCE
"""A wrong place with less counts as chance."""

_TRIALS = 40
_KEYFRAMES_PER_TRIAL = 5


@dataclass(frozen=True)
class Validation:
    error_model: ErrorModel
    look_alikes: list[LookAlike]
    trials: int
    placed: int
    """The trials that were accepted at their own place."""


def validate(draft: DraftMap, pipeline: Pipeline, threads: int, progress: Progress) -> Validation:
    """Each trial hides a keyframe with a few neighbours, which shows the error of a pose and any rival to it."""
    route = draft.route
    count = min(len(route), max(_TRIALS, len(route) // _KEYFRAMES_PER_TRIAL))
    indices = np.linspace(0, len(route) - 1, count).round().astype(int).tolist()

    def trial(number: int) -> Answer | None:
        index, hidden = indices[number], min((number + 1) % 3, len(route) // 10)
        usable = np.abs(np.arange(len(draft.poses)) - draft.first_new - index) > hidden
        return pipeline.answer([pipeline.describe(route[index].view())], usable=usable) if usable.any() else None

    errors, covariances, chance, look_alikes = [], [], [], []
    for done, (index, answer) in enumerate(zip(indices, in_parallel(trial, range(count), threads), strict=True), 1):
        if answer is not None:
            keyframe, estimate = route[index], answer.estimate
            if estimate.accepted and estimate.pose is not None and not elsewhere(estimate.pose, keyframe):
                errors.append(pose_error(estimate.pose, keyframe.given_pose))
                covariances.append(answer.raw_covariance(answer.decision.standing[0]))
            look_alikes += _look_alikes(answer, keyframe, draft.first_new + index)
            wrong = [place.fit for place in answer.places if elsewhere(place.pose, keyframe)]
            chance.append(max((fit.spread_evidence for fit in wrong if fit.evidence < LOOK_ALIKE_EVIDENCE), default=0))
        progress("Validating", done, count)

    model = fit_error_model(np.array(errors), np.array(covariances), MARGIN, _disagreement_floors(route))
    gate = {"chance_evidence": max(float(np.quantile(chance or [0.0], 0.98)), LEAST_CHANCE_EVIDENCE)}
    return Validation(model.model_copy(update={"gate": gate}), look_alikes, len(chance), len(errors))


def elsewhere(pose: Pose, keyframe: CachedKeyframe) -> bool:
    metres, degrees = separation(pose, keyframe.pose)
    return bool(metres > LOST_M or degrees > LOST_DEG)


def _look_alikes(answer: Answer, keyframe: CachedKeyframe, own: int) -> list[LookAlike]:
    """The other places that the decision could not rule out, beside the keyframe's own."""
    estimate = answer.estimate
    standing = [estimate.pose, *(rival.pose for rival in estimate.rivals)] if estimate.rivals else []
    places = [place for place in answer.places if any(place.pose is pose for pose in standing)]
    places = [place for place in places if place.fit.evidence > LOOK_ALIKE_EVIDENCE]
    others = [place for place in places if not place.holds(keyframe.pose) and elsewhere(place.pose, keyframe)]
    if len(others) == len(places):
        return []
    return [
        LookAlike(
            keyframe=own, other=int(np.bincount(place.support.anchors).argmax()), pose=tuple(pose_vector(place.pose))
        )
        for place in others
    ]


def _disagreement_floors(route: Sequence[CachedKeyframe]) -> tuple[float, float]:
    """The metres and degrees by which a view from off the route errs, where images and given poses disagree.

    Held-out keyframes do not show this: they lie on the route, where the structure was bent to fit.
    """
    sample = [keyframe for keyframe in route[:: len(route) // _TRIALS + 1] if keyframe.landmark_count]
    nearest_m = [np.quantile(keyframe.arrays()["points"][:, 2].astype(float), 0.1) for keyframe in sample]
    degrees = float(np.median([keyframe.disagreement_deg for keyframe in route]))
    return np.radians(degrees) * float(np.median(nearest_m or [0.0])), degrees
