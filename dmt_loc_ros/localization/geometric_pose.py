"""The acceptance gate of a default map: one pose that geometry confirms, and no rival to it."""

from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.verification import Confirmation, Verifier

MIN_INLIERS = 18
"""The least that any map asks for. Calibration may raise it."""

MIN_COVERAGE = 0.33

RIVAL_SHARE = 0.5
"""A second place with this share of the best one's inliers makes the view ambiguous."""

SAME_PLACE_M, SAME_PLACE_DEG = 0.5, 15.0
_MOST_PLACES = 3
_RIVAL_ANCHORS = 3


@dataclass(frozen=True)
class Verdict:
    reason: Reason | None
    places: tuple[Confirmation, ...] = ()
    """The best first, then its rivals."""


def judge(verifier: Verifier, anchors: int, confidences: Array, min_inliers: float) -> Verdict:
    """The first `anchors` of the verifier's keyframes may give a pose. The rest only look for a rival place."""
    best = verifier.confirm(range(anchors), confidences)
    if best is None:
        return Verdict(Reason.UNKNOWN_PLACE)
    if best.inliers < min_inliers / 2:
        return Verdict(Reason.UNKNOWN_PLACE)
    if not convincing(best, min_inliers):
        return Verdict(Reason.UNCONFIRMED, (best,))

    places, others = [best], list(range(len(confidences)))
    while len(places) < _MOST_PLACES and (others := verifier.unexplained(places[-1], others)):
        rival = verifier.confirm(others[:_RIVAL_ANCHORS], confidences)
        if rival is None or not convincing(rival, RIVAL_SHARE * best.inliers) or _among(rival, places):
            break
        places.append(rival)
    places.sort(key=lambda place: -place.inliers)
    places = [place for place in places if place.inliers >= RIVAL_SHARE * places[0].inliers]
    if not convincing(places[0], min_inliers):
        return Verdict(Reason.UNCONFIRMED, (best,))
    return Verdict(Reason.AMBIGUOUS if len(places) > 1 else None, tuple(places))


def convincing(place: Confirmation, min_inliers: float = MIN_INLIERS) -> bool:
    return place.inliers >= min_inliers and place.coverage >= MIN_COVERAGE


def _among(place: Confirmation, others: list[Confirmation]) -> bool:
    metres, degrees = separation(place.pose, np.array([other.pose for other in others]))
    return bool(((metres < SAME_PLACE_M) & (degrees < SAME_PLACE_DEG)).any())
