"""The whole decision: how well each place explains the query, and whether the best one may be trusted.

Each view is cut into cells. At a place, a cell agrees with the map, contradicts it, is hidden, or was never mapped.
That gives the place a score: the log of its odds against "the robot is not in the map". Scores are in nats, so 4.6
is 100 to 1. The scores of all places give the posterior, and the best place is accepted if it is all but certain.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, softmax

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.localization.tally import Tally, in_cells

ACCEPTED_PROBABILITY = 0.99

MATCH_RATES = 0.8 / 2.0 ** np.arange(5)
"""The share of tested features that agree at the right place, from the map's own light down to night."""
DISPERSION = 3.0
"""The shape of the negative binomial by which a cell's matches vary. Smaller is burstier."""
HIDDEN = 1 / 3
"""The chance that a cell at the right place is hidden or has changed, and so looks like one at a wrong place."""
BLOCKED = -3.0
"""The log of the chance that something blocks one camera of a rig altogether. Its view costs a place no more."""

CHANCE_EVIDENCE = 20.0
"""What the search can find at a wrong place, by trying many poses."""
MOST_IN_A_CELL = 12.0
"""Against chance. One patch that looks like another, such as a letter or a tile, can fill a cell with matches."""
MOST_EVIDENCE = 18.0
"""Beyond chance. More decides nothing: of two places that both fit, one may just have been mapped better."""
MOST_REFUTED = 7.0
"""The most that a place loses where another explains cells that contradict it: those may show a moved object."""
EXPLAINED = 0.15
"""A place explains the cells that have this share of its typical agreeing cell's evidence."""
ACCIDENT = 1.5
"""How much of a mutual refutation cancels: two mappings of one scene never agree everywhere."""

OBJECT_SIDES = 0.52, 0.83
"""Of a small and a large box, as shares of the view's sides. Matches that fit in one may show a moved object."""
OBJECT_ODDS = np.array([2.0, 7.5])
"""The prior log odds of the place itself against such an object, for each box."""
MATCH_OUTSIDE = 2.0
"""The further evidence of a match outside the box: an object's surroundings match less often than a wrong place."""
GOOD_AGREEMENT = 0.6
"""The rim around the large box can be dark or blurred all at once, which is less likely where the inside matches well.
The rim's contradiction counts in full when this share of the features inside agree, and grows with its square."""
ENOUGH_TESTED = 18
"""Fewer features in the rim weaken its contradiction in the same way: the map has next to nothing there."""
STRANGE_REST = 1.0
"""The evidence for an object where the rest of the view resembles other places more than this one."""

MOSTLY_HIDDEN = 0.8
AGREEING, WELL_TESTED = 8.0, 60
"""For a pose that is known beforehand, a mostly hidden view agrees with that many nats. One that does not, though it
has that many tested features, contradicts the pose."""


class Fit:
    """How well one place fits the query, apart from any other place."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        counts = in_cells(tally.tested), in_cells(tally.agreed)
        choices = np.array(list(itertools.product(MATCH_RATES, repeat=len(tally.chance_rates))))
        self._rates = max(choices, key=lambda rates: _evidence(*counts, rates, tally.chance_rates).sum())
        cells = _evidence(*counts, self._rates, tally.chance_rates)
        of_views = cells.sum(axis=(1, 2))
        self._open = (of_views >= BLOCKED) | (of_views == of_views.max())
        blocked = BLOCKED * np.count_nonzero(~self._open)
        self.cells = cells * self._open[:, None, None]
        """(views, rows, columns): positive where a cell agrees, negative where it contradicts, zero if unmapped."""
        alike = np.maximum(counts[1], np.minimum(in_cells(tally.resembled), counts[0]))
        self.cells_in_sight = _evidence(counts[0], alike, self._rates, tally.chance_rates, HIDDEN**2)
        """The same, for cells that are unlikely to be hidden, and by how they look more than by where they are."""
        self.evidence = float(self.cells.sum() + blocked)
        """The log likelihood ratio of the query at this place, against chance."""
        self.spread_evidence = float(np.minimum(self.cells, MOST_IN_A_CELL).sum() + blocked)
        """The same, where no few cells can make up all of it."""

    @property
    def conclusive(self) -> bool:
        return self.evidence > CHANCE_EVIDENCE + MOST_EVIDENCE

    @cached_property
    def explained(self) -> Array:
        agreeing = self.cells[self.cells > 0]
        return self.cells > EXPLAINED * agreeing.sum() / max(len(agreeing), 1)

    @cached_property
    def support(self) -> float:
        """The evidence, if most of the view may be hidden."""
        counts = in_cells(self.tally.tested), in_cells(self.tally.agreed)
        cells = _evidence(*counts, self._rates, self.tally.chance_rates, MOSTLY_HIDDEN)
        return float(np.minimum(cells, MOST_IN_A_CELL).sum())

    @property
    def agrees(self) -> bool:
        return self.support > AGREEING

    @property
    def well_tested(self) -> bool:
        return bool(self.tally.tested.sum() >= WELL_TESTED)

    @cached_property
    def against_objects(self) -> Array:
        """For each box, the evidence for the place itself against a moved object of that size."""
        evidence, tested, agreed = np.array([self._outside(side) for side in OBJECT_SIDES]).T
        if evidence[-1] < 0:
            all_tested, all_agreed = (counts[:, self._open].sum() for counts in (self.tally.tested, self.tally.agreed))
            agreement = (all_agreed - agreed[-1]) / max(all_tested - tested[-1], 1)
            evidence[-1] *= (agreement / GOOD_AGREEMENT * min(tested[-1] / ENOUGH_TESTED, 1)) ** 2
        return evidence

    def _outside(self, side: float) -> tuple[float, float, float]:
        """The evidence outside the box that leaves least in each view, and the tested and agreeing features there."""
        tested, agreed = (counts[:, self._open] for counts in self.tally.outside_boxes(side))
        evidence = _evidence(tested, agreed, self._rates, self.tally.chance_rates).sum(axis=(2, 3))
        tested, agreed = tested.sum(axis=(0, 3, 4)), agreed.sum(axis=(0, 3, 4))
        evidence += MATCH_OUTSIDE * agreed
        boxes = np.arange(len(evidence)), evidence.argmin(axis=1)
        return evidence[boxes].sum(), tested[boxes].sum(), agreed[boxes].sum()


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
    earlier_against_objects: float = 0.0
    laser: float = 0.0
    """At most zero: what it loses where the scan fits worse than elsewhere."""


@dataclass(frozen=True)
class Decision:
    reason: Reason | None
    """None when the best place is accepted."""
    probability: float
    """Of the best place."""
    standing: list[int]
    """The best place, and then the rivals that keep it from being accepted."""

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
    fits = [candidate.fit for candidate in candidates]
    # η at most doubles a place's prior: a look-alike that retrieval overlooked is no less likely for that.
    scores = _scores(candidates) + [np.log((1 + one.confidence) / 2) + one.laser for one in candidates]
    not_in_map, *posterior = softmax([0.0, *scores, *np.add(MOST_EVIDENCE, unexamined)])
    best, *others = np.argsort(-scores).tolist()

    chosen = candidates[best]
    for_object = max([STRANGE_REST * chosen.strange_rest, *(_behind(fits[best], fits[i]) for i in others)])
    no_object = chosen.fit.against_objects + chosen.earlier_against_objects + OBJECT_ODDS - for_object
    doubts = [chosen.fit.spread_evidence + chosen.earlier - chosen.chance_evidence, *no_object]
    probability = float(posterior[best] * expit(doubts).prod())

    if probability >= ACCEPTED_PROBABILITY:
        return Decision(None, probability, [best])
    if chosen.fit.evidence + chosen.earlier <= CHANCE_EVIDENCE:
        return Decision(Reason.UNKNOWN_PLACE, probability, [])
    elsewhere_in_map = 1 - posterior[best] - not_in_map
    if elsewhere_in_map < max(not_in_map, 1 - ACCEPTED_PROBABILITY):
        return Decision(Reason.UNCONFIRMED, probability, [best])
    rivals = [other for other in others if posterior[other] > (1 - ACCEPTED_PROBABILITY) / len(others)]
    return Decision(Reason.AMBIGUOUS, probability, [best, *rivals])


def _scores(candidates: Sequence[Candidate]) -> Array:
    """For each place, the log odds against "not in the map", before its prior."""
    fits = [candidate.fit for candidate in candidates]
    # Where one place is conclusive, another has only the rest of the view in which to be more than chance.
    taken = np.any([(fit.cells > 0) & fit.conclusive for fit in fits], axis=0)
    beyond_chance = np.array([fit.cells[~taken | (fit.cells > 0)].sum() - CHANCE_EVIDENCE for fit in fits])
    scores = np.minimum(beyond_chance + [candidate.earlier for candidate in candidates], MOST_EVIDENCE)
    # A cell that another place explains is not hidden. That refutes this one, as far as the other is credible.
    against = -np.array([[a.cells_in_sight[b.explained].clip(max=0).sum() for b in fits] for a in fits])
    against -= np.minimum(against.T, ACCIDENT)
    refuted = np.clip(np.minimum(against, beyond_chance).max(axis=1), 0, MOST_REFUTED)
    # Being refuted and being a moved object are one explanation, so only the stronger counts.
    as_object = [-one.fit.against_objects.min() - one.earlier_against_objects for one in candidates]
    return scores - np.maximum(refuted, as_object)


def _behind(front: Fit, other: Fit) -> float:
    """The evidence that `front` is an object: another place explains the rest of the view, and is no object itself."""
    rest = other.cells[front.cells <= 0].sum() - CHANCE_EVIDENCE
    return float(min(rest, MOST_EVIDENCE) + min(other.against_objects[0], 0))


def _evidence(tested: Array, agreed: Array, rates: Array, chance_rates: Array, hidden: float = HIDDEN) -> Array:
    """For each cell, the log likelihood ratio of "as mapped, or else hidden" against chance. Families come first."""
    seen = sum(
        k * np.log(rate / chance) - (k + DISPERSION) * np.log((DISPERSION + rate * n) / (DISPERSION + chance * n))
        for n, k, rate, chance in zip(tested, agreed, rates, chance_rates, strict=True)
    )
    return np.where(tested.any(axis=0), np.logaddexp(np.log(1 - hidden) + seen, np.log(hidden)), 0.0)
