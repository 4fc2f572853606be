"""A default map queries itself, with parts of the route held out, to calibrate its covariance and its gate."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.transforms import pose_error, separation
from dmt_loc_ros.features import sift
from dmt_loc_ros.features.sift import Features
from dmt_loc_ros.localization.geometric_pose import MIN_INLIERS, convincing, refutes
from dmt_loc_ros.localization.uncertainty import fit_error_model
from dmt_loc_ros.localization.verification import Confirmation, Verifier
from dmt_loc_ros.mapping.findings import LOST_DEG, LOST_M
from dmt_loc_ros.mapping.spool import Spooled
from dmt_loc_ros.maps.contents import ErrorModel, LookAlike
from dmt_loc_ros.maps.pose_vectors import pose_vector

MARGIN = 1.5
"""Held-out keyframes share the map's light, and helped to place its points. Real queries do neither."""

_TRIALS = 40
_KEYFRAMES_PER_TRIAL = 5
_ANCHORS = 6
_LOOK_ALIKE_INLIERS = 2 * MIN_INLIERS


@dataclass
class Rehearsal:
    calibration: ErrorModel
    twins: list[LookAlike] = field(default_factory=list)


def rehearse(route: Sequence[Spooled], tokens: Array, first_id: int, progress: Progress) -> Rehearsal:
    poses = np.array([keyframe.pose for keyframe in route])
    count = min(len(route), max(_TRIALS, len(route) // _KEYFRAMES_PER_TRIAL))
    errors, covariances, chance, look_alikes = [], [], [], []

    def confirm(features: Features, ids: Array) -> Confirmation | None:
        if len(ids) == 0 or len(features) < MIN_INLIERS:
            return None
        return Verifier(features, poses, lambda keyframe: route[keyframe].landmarks()).confirm(ids.tolist())

    for done, index in enumerate(np.linspace(0, len(route) - 1, count).round().astype(int), 1):
        keyframe = route[index]
        assert keyframe.camera is not None
        features = sift.extract(keyframe.read_image(), keyframe.camera)
        ranked = np.argsort(-np.einsum("nc,c->n", tokens, tokens[index]))
        window = min(1 + done % 4, len(route) // 10)
        found = confirm(features, ranked[np.abs(ranked - index) > window][:_ANCHORS])
        if found and convincing(found) and not _elsewhere(found, keyframe):
            errors.append(pose_error(found.pose, keyframe.given_pose))
            covariances.append(found.covariance)

        far = ranked[separation(poses[ranked], keyframe.pose)[0] > 2 * LOST_M][:3]
        found = confirm(features, far)
        if found and convincing(found, 0) and _elsewhere(found, keyframe):
            if found.inliers < _LOOK_ALIKE_INLIERS:
                chance.append(found.inliers)
            elif not ((own := confirm(features, np.array([index]))) and refutes(own, found)):
                other = np.bincount(found.support.anchors).argmax()
                pose = tuple(pose_vector(found.pose))
                look_alikes.append(LookAlike(keyframe=first_id + int(index), other=first_id + int(other), pose=pose))
        progress("Calibrating", done, count)

    calibration = fit_error_model(np.array(errors), np.array(covariances), MARGIN, _strain_floors(route))
    chance += [0] * (count - len(chance))
    gate = {"min_inliers": max(float(np.quantile(chance, 0.98)) + 1, MIN_INLIERS)}
    return Rehearsal(calibration.model_copy(update={"gate": gate}), look_alikes)


def _strain_floors(route: Sequence[Spooled]) -> tuple[float, float]:
    """The metres and degrees by which a view from off the route errs, where images and given poses disagree.

    Held-out keyframes do not show this: they lie on the route, where the structure was bent to fit.
    """
    sample = [keyframe for keyframe in route[:: len(route) // _TRIALS + 1] if keyframe.landmark_count]
    nearest_m = [np.quantile(keyframe.landmark_arrays()["points"][:, 2], 0.1) for keyframe in sample]
    degrees = float(np.median([keyframe.strain_deg for keyframe in route]))
    return np.radians(degrees) * float(np.median(nearest_m or [0.0])), degrees


def _elsewhere(found: Confirmation, keyframe: Spooled) -> bool:
    metres, degrees = separation(found.pose, keyframe.pose)
    return bool(metres > LOST_M or degrees > LOST_DEG)
