"""Hold-out validation: a draft map answers its own keyframes by the query that users get, with parts of it masked."""

from collections.abc import Callable

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.fix import same_place
from dmt_loc_ros.core.parallel import in_parallel
from dmt_loc_ros.core.settings import QuerySettings
from dmt_loc_ros.core.transforms import pose_error
from dmt_loc_ros.core.view import View
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.localization.answer import Answer
from dmt_loc_ros.localization.covariance import fit_error_model
from dmt_loc_ros.localization.fit import CHANCE_EVIDENCE
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.pipeline import Pipeline
from dmt_loc_ros.localization.places import Place
from dmt_loc_ros.localization.repeats import site_repeats
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.ingest.jumps import LOST_DEG, LOST_M
from dmt_loc_ros.mapping.link.revisits import Revisits
from dmt_loc_ros.mapping.reconstruct.reconstruction import ground_from_camera
from dmt_loc_ros.mapping.validate import findings
from dmt_loc_ros.maps.contents import LookAlike
from dmt_loc_ros.maps.pose_vectors import pose_vector

MARGIN = 1.4
"""Held-out keyframes share the map's light, and helped to place its points. Real queries do neither."""

LOOK_ALIKE_EVIDENCE = 3 * CHANCE_EVIDENCE
"""A wrong place with less counts as chance."""

_TRIALS = 40
_KEYFRAMES_PER_TRIAL = 5


def validate(draft: Draft) -> None:
    """Each trial hides a new keyframe with a few neighbours, which shows the error of a pose and any rival to it."""
    for run in draft.runs:
        run.notes.extend(findings.of_route(draft, run))
    if not (draft.kind and (route := draft.kept_of(draft.runs))):
        return
    repeats, ask = _query(draft, draft.kind)
    count = min(len(route), max(_TRIALS, len(route) // _KEYFRAMES_PER_TRIAL))
    tried = [route[place] for place in np.linspace(0, len(route) - 1, count).round().astype(int)]

    def trial(number: int) -> Answer | None:
        hidden = min((number + 1) % 3, len(route) // 10)
        usable = draft.kept & (np.abs(np.arange(len(draft.poses)) - tried[number]) > hidden)
        return ask(tried[number], usable) if usable.any() else None

    errors, covariances, look_alikes, accepted = [], [], [], []
    for number, answer in enumerate(in_parallel(trial, range(count), draft.workshop.threads)):
        if answer is not None:
            keyframe, standing = tried[number], answer.alone.standing
            look_alikes += _look_alikes([one.place for one in standing], keyframe, draft.poses[keyframe])
            own = next((one for one in standing if not _elsewhere(one.place.pose, draft.poses[keyframe])), None)
            accepted += [] if draft.learned[keyframe] else [own is not None and answer.estimate.accepted]
            if own and not draft.learned[keyframe]:
                errors.append(pose_error(own.place.pose, draft.given[keyframe]))
                covariances.append(own.raw_covariance)
        draft.workshop.progress("Validating", number + 1, count)

    # A learned keyframe has its pose from the map, so it says nothing of the map's errors.
    model = draft.info.calibration.model_copy(update={"held_out": 0})
    if not draft.learned[route].all():
        model = fit_error_model(np.array(errors), np.array(covariances), MARGIN, _disagreement_floors(draft, route))
    model = model.model_copy(update={"gate": {"repeat_share": repeats}})
    draft.describe(calibration=draft.info.calibration.covering(model) if draft.old else model)
    draft.add_look_alikes(look_alikes)
    found = findings.look_alike_places(look_alikes), findings.self_rejection(sum(accepted), len(accepted))
    next(run for run in draft.runs if route[-1] in run.keyframes).notes.extend(filter(None, found))


def _query(draft: Draft, kind: FeatureKind) -> tuple[float, Callable[[int, Array], Answer]]:
    """The site's repeats, and what asks the usable keyframes for another. Those of another map have only landmarks."""
    if not draft.images:
        revisits = Revisits(draft)
        repeats = site_repeats(draft, revisits.scene, LandmarkIndex(revisits.scene))
        return repeats, lambda one, usable: revisits.answer(one, revisits.ranked(one, usable), usable, [], repeats)
    pipeline = Pipeline(draft, draft.workshop.network, kind, QuerySettings(), remeasure=True)
    mounts = {one: mount for run in draft.runs for mount in [ground_from_camera(draft, run)] for one in run.keyframes}

    def ask(index: int, usable: Array) -> Answer:
        keyframe = draft.images[index]
        view = View(keyframe.read_image(), keyframe.camera, mask=keyframe.mask, ground_from_camera=mounts[index])
        return pipeline.answer([pipeline.describe(view)], usable=usable)

    return pipeline.repeats, ask


def _elsewhere(pose: Pose, own: Pose) -> bool:
    return not same_place(pose, own, LOST_M, LOST_DEG)


def _look_alikes(standing: list[Place], own: int, pose: Pose) -> list[LookAlike]:
    """The other places that the belief could not rule out, beside the keyframe's own."""
    places = [place for place in standing if place.fit.evidence > LOOK_ALIKE_EVIDENCE]
    others = [place for place in places if not place.holds(pose) and _elsewhere(place.pose, pose)]
    if len(others) == len(places):
        return []
    return [
        LookAlike(
            keyframe=own, other=int(np.bincount(place.support.anchors).argmax()), pose=tuple(pose_vector(place.pose))
        )
        for place in others
    ]


def _disagreement_floors(draft: Draft, route: list[int]) -> tuple[float, float]:
    """The metres and degrees by which a view from off the route errs, where images and given poses disagree.

    Held-out keyframes do not show this: they lie on the route, where the structure was bent to fit.
    """
    route = [one for one in route if one in draft.adjusted]
    sample = [one for one in route[:: len(route) // _TRIALS + 1] if draft.adjusted[one].landmarks]
    nearest_m = [np.quantile(draft.arrays(one)["points"][:, 2].astype(float), 0.1) for one in sample]
    degrees = float(np.median([draft.adjusted[one].disagreement_deg for one in route] or [0.0]))
    return np.radians(degrees) * float(np.median(nearest_m or [0.0])), degrees
