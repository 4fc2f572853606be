"""The decision: the posterior of the places, and whether the best one may be trusted.

A place's score is the log of its odds against "the robot is not in the map". The scores of all places give the
posterior, and the best place is accepted if it is all but certain.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.localization.fit import CHANCE_EVIDENCE, HIDDEN_IN_SIGHT, MOST_EVIDENCE, Fit

ACCEPTED_PROBABILITY = 0.99

MOST_REFUTED = 7.0
"""The most that a place loses where another explains cells that contradict it: those may show a moved object."""
FURTHER_WEIGHT, MOST_FURTHER = 0.25, 5.0
"""The weight and the limit of further contradiction, where the other place fills too much of the view for an object."""
ACCIDENT = 1.5
"""How much of a mutual refutation cancels: two mappings of one scene never agree everywhere."""
PER_SHARE = 80.0
"""A small difference between floors may be a poster that has gone. One loses at most this, times the share of the
other's evidence that contradicts it."""
TELLING_MATCHES = 3
"""A cell tells look-alikes or floors apart in full if one has that many more sure matches there. Other matches depend
on the exact pose, so a copy that was only mapped or solved worse lacks them too."""

OBJECT_ODDS = np.array([2.0, 7.5])
"""The prior log odds of the place itself against a moved object, for a small and a large one."""
STRANGE_REST = 1.0
"""The evidence for an object where the rest of the view resembles other places more than this one."""
FLOOR_ODDS = 1.0
"""Where there are several floors: the prior log odds against the same spot on one that was never mapped."""

_DOUBTS = (
    "the robot is outside the map",
    "it is at another place in the map",
    "the matches are an accident",
    "the matches show a small object that has moved",
    "the matches show a large object that has moved",
    "it is on a floor that was never mapped",
)


@dataclass(frozen=True)
class Candidate:
    """A place, as the decision sees it."""

    fit: Fit
    confidence: float
    """The sum of η over its anchors."""
    strange_rest: bool
    """The part of the view that no place explains was retrieved on its own, and brought up other keyframes first."""
    chance_evidence: float
    """Of its map, from the validation of that."""
    earlier: float = 0.0
    """What earlier frames add by showing other parts of the place, or the robot's being expected there."""
    otherwise_against_objects: float = 0.0
    """What earlier frames and the laser say against a moved object."""
    laser: float = 0.0
    """At most zero: what it loses where the scan fits worse than elsewhere."""
    floor: str = ""
    """Empty where there is only one."""


@dataclass(frozen=True)
class Decision:
    reason: Reason | None
    """None when the best place is accepted."""
    probability: float
    """Of the best place."""
    standing: list[int]
    """The best place, and then the rivals that keep it from being accepted."""
    posterior: Sequence[float] = ()
    doubts: Mapping[str, float] = field(default_factory=dict)
    """The chance of each way in which the best place may be wrong."""

    @property
    def lacks_support(self) -> bool:
        return self.reason in (Reason.UNKNOWN_PLACE, Reason.UNCONFIRMED)


def decide(candidates: Sequence[Candidate], unexamined: Sequence[float]) -> Decision:
    """`unexamined` holds, for each promising place that the camera has not checked, what else speaks against it.

    Such a place counts as a perfect fit, so running out of time rejects.
    Chance and moved objects cast doubt on the best place and spare its rivals, so more doubt can only reject more.
    """
    if not candidates:
        return Decision(Reason.UNKNOWN_PLACE, 0.0, [])
    # η at most doubles a place's prior: a look-alike that retrieval overlooked is no less likely for that.
    scores = _scores(candidates) + [np.log((1 + one.confidence) / 2) + one.laser for one in candidates]
    not_in_map, *posterior = softmax([0.0, *scores, *np.add(MOST_EVIDENCE, unexamined)])
    best, *others = np.argsort(-scores).tolist()

    chosen = candidates[best]
    for_object = max([STRANGE_REST * chosen.strange_rest, *(_behind(chosen.fit, candidates[i]) for i in others)])
    no_object = chosen.fit.against_objects + chosen.otherwise_against_objects + OBJECT_ODDS - for_object
    doubts = [chosen.fit.spread_evidence + chosen.earlier - chosen.chance_evidence, *no_object]
    if chosen.floor:  # Where this floor has few landmarks, the same wall on another may have none.
        doubts.append(chosen.fit.against_style * chosen.fit.well_tested + FLOOR_ODDS)
    probability = float(posterior[best] * expit(doubts).prod())
    elsewhere_in_map = 1 - posterior[best] - not_in_map
    chances = dict(zip(_DOUBTS, [not_in_map, elsewhere_in_map, *expit(np.negative(doubts))], strict=False))
    decision = partial(Decision, probability=probability, posterior=posterior, doubts=chances)

    if probability >= ACCEPTED_PROBABILITY:
        return decision(None, standing=[best])
    if chosen.fit.evidence + chosen.earlier <= CHANCE_EVIDENCE:
        return decision(Reason.UNKNOWN_PLACE, standing=[])
    if elsewhere_in_map < max(not_in_map, 1 - ACCEPTED_PROBABILITY):
        return decision(Reason.UNCONFIRMED, standing=[best])
    rivals = [other for other in others if posterior[other] > (1 - ACCEPTED_PROBABILITY) / len(others)]
    return decision(Reason.AMBIGUOUS, standing=[best, *rivals])


def _scores(candidates: Sequence[Candidate]) -> Array:
    """For each place, the log odds against "not in the map", before its prior."""
    fits = [candidate.fit for candidate in candidates]
    # Where one place is conclusive, another has only the rest of the view in which to be more than chance.
    taken = np.any([(fit.cells > 0) & fit.conclusive for fit in fits], axis=0)
    beyond_chance = np.array([fit.cells[~taken | (fit.cells > 0)].sum() - CHANCE_EVIDENCE for fit in fits])
    scores = np.minimum(beyond_chance + [candidate.earlier for candidate in candidates], MOST_EVIDENCE)
    credibilities = np.minimum(beyond_chance, MOST_EVIDENCE) + [candidate.laser for candidate in candidates]
    refuted = np.array([_refutation(one, candidates, credibilities) for one in candidates])
    # Several objects may have moved, and that is no reason to think that the robot has left the map.
    refuted -= max(refuted[credibilities >= min(credibilities.max(), MOST_REFUTED)].min() - MOST_REFUTED, 0)
    # Look-alikes show the same thing, so its being a moved object cannot choose between them.
    alone = np.array([-one.fit.against_objects.min() - one.otherwise_against_objects for one in candidates])
    as_object = [alone[[a is b or (b.conclusive and a.resembles(b)) for b in fits]].min() for a in fits]
    # Being refuted and being a moved object are one explanation, so only the stronger counts.
    return scores - np.maximum(refuted.clip(0), as_object)


def _refutation(place: Candidate, others: Sequence[Candidate], credibilities: Array) -> float:
    """A cell that another place explains is not hidden, so this one must put it down to a change.

    Each of the others refutes it, as far as that is credible itself, with the cells that no stronger one has used.
    """
    left, total = np.ones_like(place.fit.explained), 0.0
    for index in np.argsort([-_against(place, other, left) for other in others]):
        other = others[index]
        against = _against(place, other, left) - (ACCIDENT if total else min(_against(other, place, left), ACCIDENT))
        further = min(FURTHER_WEIGHT * (against - MOST_REFUTED), other.fit.against_objects.min(), MOST_FURTHER)
        if (loss := min(min(against, MOST_REFUTED) + max(further, 0), credibilities[index])) > 0:
            left, total = left & ~other.fit.explained, total + loss
    return total


def _against(place: Candidate, other: Candidate, cells: Array) -> float:
    """The contradiction of one place, in those of the cells that the other explains."""
    contradiction = place.fit.contradiction * cells * other.fit.explained
    if place.floor != other.floor or place.fit.resembles(other.fit):
        contradiction *= np.clip((other.fit.sure - place.fit.sure) / TELLING_MATCHES, 0, 1)
    if place.floor == other.floor or not contradiction.any():
        return float(contradiction.sum())
    share = np.sum(other.fit.cells * contradiction) / (-np.log(HIDDEN_IN_SIGHT) * other.fit.cells.clip(0).sum())
    return float(min(contradiction.sum(), PER_SHARE * share))


def _behind(front: Fit, other: Candidate) -> float:
    """The evidence that `front` is an object: another place explains the rest of the view, and is no object itself.

    A look-alike needs no object, and is a rival already.
    """
    if front.resembles(other.fit):
        return -np.inf
    rest = other.fit.cells[front.cells <= 0].sum() - CHANCE_EVIDENCE
    return float(min(rest, MOST_EVIDENCE) + min(other.fit.against_objects[0], 0) + other.laser)
