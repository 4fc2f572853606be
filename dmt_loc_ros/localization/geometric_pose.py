"""The acceptance gate of a default map: one pose that geometry confirms, and no rival to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.keyframe_choice import different_views
from dmt_loc_ros.localization.twins import Twins
from dmt_loc_ros.localization.verification import ENOUGH_INLIERS, Confirmation, Verifier, best_anchors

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


def judge(verifier: Verifier, ranked: Sequence[int], anchors: int, min_inliers: float, twins: Twins) -> Verdict:
    """The first `anchors` of the ranked keyframes are tried for a pose. The rest are a fallback, and rivals."""
    best = verifier.confirm(ranked[:anchors])
    if anchors > 1:
        best = _improved(verifier, best, ranked, anchors, min_inliers)
    if best is None or best.inliers < min_inliers / 2:
        return Verdict(Reason.UNKNOWN_PLACE)
    if not convincing(best, min_inliers):
        return Verdict(Reason.UNCONFIRMED, (best,))

    places = _with_rivals(verifier, best, ranked, min_inliers)
    poses = _with_twins(places, twins)
    if len(poses) > 1:
        closer = [_closer(verifier, pose, places, min_inliers) for pose in poses[:_MOST_PLACES]]
        places = [place for place in closer if place]
    standing = _standing(places)
    if len(standing) != 1 or len(places) < len(poses) or _shut_in(standing[0], twins):
        return Verdict(Reason.AMBIGUOUS, tuple(standing or places))
    return Verdict(Reason.UNCONFIRMED if _one_object(standing[0]) else None, tuple(standing))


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


def _improved(
    verifier: Verifier, best: Confirmation | None, ranked: Sequence[int], tried: int, min_inliers: float
) -> Confirmation | None:
    """What replaces the first pose has had more chances, and must have twice the inliers."""
    best = _second_look(verifier, best, min_inliers)
    if best is not None and convincing(best, min_inliers):
        return best
    found = _second_look(verifier, _further_down(verifier, ranked, tried), min_inliers)
    return found if found and convincing(found, 2 * min_inliers) else best


def _second_look(verifier: Verifier, lead: Confirmation | None, min_inliers: float) -> Confirmation | None:
    """A weak pose is only a lead to the keyframes that can confirm it."""
    if lead is None or lead.inliers >= ENOUGH_INLIERS:
        return lead
    again = verifier.confirm_around(lead.pose)
    return again if again and convincing(again, max(2 * min_inliers, lead.inliers)) else lead


def _further_down(verifier: Verifier, ranked: Sequence[int], tried: int) -> Confirmation | None:
    """Off the mapped headings, the best tokens are often all neighbours at some wrong place."""
    views = (keyframe for keyframe in different_views(verifier.poses, ranked) if keyframe not in ranked[:tried])
    votes = {keyframe: verifier.votes(keyframe) for keyframe in islice(views, _FALLBACK_VIEWS)}
    likely = sorted((k for k in votes if votes[k] >= _MIN_FALLBACK_VOTES), key=lambda keyframe: -votes[keyframe])
    return verifier.confirm(likely[:_RIVAL_ANCHORS]) if likely else None


def _with_rivals(
    verifier: Verifier, best: Confirmation, ranked: Sequence[int], min_inliers: float
) -> list[Confirmation]:
    places, others = [best], verifier.unexplained(best, ranked)[:_SCREENED_ANCHORS]
    if verifier.breadth(best) < _MIN_BREADTH:
        views = list(islice(different_views(verifier.poses, ranked), 2 * _FALLBACK_VIEWS))
        others = list(dict.fromkeys(others + verifier.unexplained(best, views)))
    votes = verifier.twin_votes(best, others)
    others = sorted((anchor for anchor in others if votes[anchor] >= _MIN_VOTES), key=lambda anchor: -votes[anchor])
    while others and len(places) < _MOST_PLACES:
        rival = verifier.confirm(others[:_RIVAL_ANCHORS])
        if rival is None or not convincing(rival, min_inliers) or _among(rival.pose, [place.pose for place in places]):
            break
        places.append(rival)
        others = verifier.unexplained(rival, others[_RIVAL_ANCHORS:])
    return places


def _with_twins(places: list[Confirmation], twins: Twins) -> list[Pose]:
    """The places' poses, and then those that the build knows to give the same view."""
    poses = [place.pose for place in places]
    for pose in twins.alternatives(places[0].pose, places[0].support.points):
        if not _among(pose, poses):
            poses.append(pose)
    return poses


def _closer(verifier: Verifier, pose: Pose, known: list[Confirmation], min_inliers: float) -> Confirmation | None:
    """The anchors that give a twin away show little but the twin. Others there also show its surroundings."""
    before = next((place for place in known if place.pose is pose), None)
    least = max(min_inliers, before.inliers / 2) if before else min_inliers
    for first in ([], best_anchors(before.support)) if before else ([],):
        again = verifier.confirm_around(pose, first)
        if again and convincing(again, least) and _among(again.pose, [pose]):
            return again
    return before


def _standing(places: list[Confirmation]) -> list[Confirmation]:
    """Those that no other refutes, the strongest first."""
    left = [place for place in places if not any(refutes(other, place) for other in places if other is not place)]
    return sorted(left, key=lambda place: -place.inliers)


def _shut_in(place: Confirmation, twins: Twins) -> bool:
    """Among things that exist twice, and seeing little else, whatever refutes the twin is an accident of mapping."""
    return twins.surround(place.pose) and bool(twins.alternatives(place.pose, place.support.points))


def _among(pose: Pose, others: list[Pose]) -> bool:
    metres, degrees = separation(pose, np.array(others))
    return bool(((metres < SAME_PLACE_M) & (degrees < SAME_PLACE_DEG)).any())
