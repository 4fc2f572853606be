"""The acceptance gate of a default map: one pose that geometry confirms, and no rival to it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.verification import Confirmation, Verifier

MIN_INLIERS = 18
"""The least that any map asks for. Calibration may raise it."""

MIN_COVERAGE = 0.33
_MIN_COVERAGE_IF_STRONG = 0.5

SAME_PLACE_M, SAME_PLACE_DEG = 0.5, 15.0
_MOST_PLACES = 3
_RIVAL_ANCHORS = 3
_SCREENED_ANCHORS = 16
_MIN_VOTES = 6
_MIN_BREADTH = 0.6
"""A pose that rests on less of the view may rest on a twin that retrieval barely noticed: more is screened."""
_FALLBACK_VIEWS = 24
_MIN_FALLBACK_VOTES = 15

_NEARBY_RAY = 0.08
"""About 4.5 degrees."""
_EXPECTED_NEARBY = 3
_REFUTING_FEATURES = 10
_REFUTING_FEATURES_IF_WEAK = 25
"""A weakly matched place misses features for other reasons too, such as an oblique view."""


@dataclass(frozen=True)
class Verdict:
    reason: Reason | None
    places: tuple[Confirmation, ...] = ()
    """The best first, then its rivals."""
    refuted: int = 0
    """Rival places that were found, and ruled out."""


def judge(verifier: Verifier, anchors: int, confidences: Array, min_inliers: float) -> Verdict:
    """The first `anchors` of the verifier's keyframes are tried for a pose. The rest are a fallback, and rivals."""
    best = verifier.confirm(range(anchors), confidences)
    if anchors > 1 and (best is None or not convincing(best, min_inliers)):
        best = _further_down(verifier, anchors, confidences, min_inliers) or best
    if best is None or best.inliers < min_inliers / 2:
        return Verdict(Reason.UNKNOWN_PLACE)
    if not convincing(best, min_inliers):
        return Verdict(Reason.UNCONFIRMED, (best,))

    places = sorted(_with_rivals(verifier, best, confidences, min_inliers), key=lambda place: -place.inliers)
    standing = [place for place in places if not any(refutes(other, place) for other in places if other is not place)]
    if len(standing) != 1:
        return Verdict(Reason.AMBIGUOUS, tuple(standing or places))
    return Verdict(Reason.UNCONFIRMED if _one_object(standing[0]) else None, tuple(standing), len(places) - 1)


def refutes(winner: Confirmation, loser: Confirmation) -> bool:
    """Whether `winner` explains a part of the image where `loser`'s map has landmarks, none of which agree.

    More inliers alone decide nothing between twins: one of them may just have been mapped better.
    """
    rays = np.unique(winner.support.rays, axis=0)
    unmatched = cKDTree(loser.support.rays).query(rays)[0] > _NEARBY_RAY
    mapped = cKDTree(loser.expected).query(rays, k=[_EXPECTED_NEARBY])[0][:, 0] < _NEARBY_RAY
    needed = _REFUTING_FEATURES if 2 * loser.inliers >= winner.inliers else _REFUTING_FEATURES_IF_WEAK
    return int(np.sum(unmatched & mapped)) >= needed


def convincing(place: Confirmation, min_inliers: float = MIN_INLIERS) -> bool:
    return place.inliers >= min_inliers and place.coverage >= MIN_COVERAGE


def _one_object(place: Confirmation) -> bool:
    """Where matching goes this well, a part of the view that does not agree counts against the pose."""
    return bool(place.coverage < np.interp(place.inliers, [30, 70], [MIN_COVERAGE, _MIN_COVERAGE_IF_STRONG]))


def _further_down(verifier: Verifier, tried: int, confidences: Array, min_inliers: float) -> Confirmation | None:
    """Off the mapped headings, the best tokens are often all neighbours at some wrong place."""
    votes = {anchor: verifier.votes(anchor) for anchor in verifier.different_views(tried, _FALLBACK_VIEWS)}
    ranked = sorted((a for a in votes if votes[a] >= _MIN_FALLBACK_VOTES), key=lambda anchor: -votes[anchor])
    found = verifier.confirm(ranked[:_RIVAL_ANCHORS], confidences) if ranked else None
    return found if found and convincing(found, 2 * min_inliers) else None


def _seen_from_there(verifier: Verifier, place: Confirmation, confidences: Array, min_inliers: float) -> Confirmation:
    """The anchors that give a twin away show little but the twin. Those nearest to it also show its surroundings."""
    again = verifier.confirm(verifier.nearest_to(place.pose), confidences)
    return (
        again if again and convincing(again, max(min_inliers, place.inliers / 2)) and _among(again, [place]) else place
    )


def _with_rivals(verifier: Verifier, best: Confirmation, confidences: Array, min_inliers: float) -> list[Confirmation]:
    places, others = [best], verifier.unexplained(best, range(len(confidences)))[:_SCREENED_ANCHORS]
    if verifier.breadth(best) < _MIN_BREADTH:
        others = sorted({*others, *verifier.unexplained(best, verifier.different_views(0, 2 * _FALLBACK_VIEWS))})
    votes = verifier.twin_votes(best, others)
    others = sorted((anchor for anchor in others if votes[anchor] >= _MIN_VOTES), key=lambda anchor: -votes[anchor])
    while others and len(places) < _MOST_PLACES:
        rival = verifier.confirm(others[:_RIVAL_ANCHORS], confidences)
        if rival is None or not convincing(rival, min_inliers) or _among(rival, places):
            break
        places.append(_seen_from_there(verifier, rival, confidences, min_inliers))
        others = verifier.unexplained(rival, others[_RIVAL_ANCHORS:])
    return places


def _among(place: Confirmation, others: list[Confirmation]) -> bool:
    metres, degrees = separation(place.pose, np.array([other.pose for other in others]))
    return bool(((metres < SAME_PLACE_M) & (degrees < SAME_PLACE_DEG)).any())
