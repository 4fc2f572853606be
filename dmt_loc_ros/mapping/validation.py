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
from dmt_loc_ros.localization.places import Place
from dmt_loc_ros.mapping.cache import CachedKeyframe
from dmt_loc_ros.mapping.draft import DraftMap
from dmt_loc_ros.mapping.findings import LOST_DEG, LOST_M
from dmt_loc_ros.maps.contents import ErrorModel, LookAlike
from dmt_loc_ros.maps.pose_vectors import pose_vector

MARGIN = 1.4
"""Held-out keyframes share the map's light, and helped to place its points. Real queries do neither."""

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

    errors, covariances, look_alikes, accepted = [], [], [], []
    for done, (index, answer) in enumerate(zip(indices, in_parallel(trial, range(count), threads), strict=True), 1):
        if answer is not None:
            keyframe, standing = route[index], answer.alone.standing
            own = next((one for one in standing if not elsewhere(one.place.pose, keyframe)), None)
            if own:
                errors.append(pose_error(own.place.pose, keyframe.given_pose))
                covariances.append(own.raw_covariance)
            accepted.append(own is not None and answer.estimate.accepted)
            look_alikes += _look_alikes([one.place for one in standing], keyframe, draft.first_new + index)
        progress("Validating", done, count)

    model = fit_error_model(np.array(errors), np.array(covariances), MARGIN, _disagreement_floors(route))
    model = model.model_copy(update={"gate": {"repeat_share": pipeline.repeats}})
    return Validation(model, look_alikes, len(accepted), sum(accepted))


def elsewhere(pose: Pose, keyframe: CachedKeyframe) -> bool:
    metres, degrees = separation(pose, keyframe.pose)
    return bool(metres > LOST_M or degrees > LOST_DEG)


def _look_alikes(standing: list[Place], keyframe: CachedKeyframe, own: int) -> list[LookAlike]:
    """The other places that the belief could not rule out, beside the keyframe's own."""
    places = [place for place in standing if place.fit.evidence > LOOK_ALIKE_EVIDENCE]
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
