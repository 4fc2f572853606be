"""The belief: a few weighted pose hypotheses, and one more for somewhere that the map does not know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax

from dmt_loc_ros.belief.hypothesis import CLEAR, SURE, Hypothesis, Observation
from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.fix import same_place

KIDNAP, KIDNAP_IF_DISTURBED = 1e-7, 0.1
"""The chance of one between two frames. It is higher after a scene change, or a view or scan that misfits."""
MOST_HYPOTHESES = 4
NEGLIGIBLE = 12.0
"""A hypothesis that is this many nats behind the best is dropped."""
_VAGUE_SIGMAS = 3.0


@dataclass(frozen=True)
class Reading:
    reason: Reason | None
    """None when the likeliest hypothesis is accepted."""
    standing: list[Hypothesis]
    """That one. Or else the likeliest that the view shows, and then its rivals in the view."""
    probabilities: Mapping[Hypothesis, float]

    @property
    def accepted(self) -> Hypothesis | None:
        return None if self.reason else self.standing[0]

    @property
    def probability(self) -> float:
        return self.probabilities[self.standing[0]] if self.standing else 0.0


@dataclass(frozen=True)
class Belief:
    hypotheses: tuple[Hypothesis, ...] = ()
    """The likeliest first."""
    dropped: tuple[float, ...] = ()
    """The log odds of the newest frame's other hypotheses, for which there was no room."""
    seen: tuple[Observation, ...] = ()
    """The newest frame's observations."""

    def read(self, rivals: Sequence[float] = ()) -> Reading:
        """`rivals` holds the log odds of further hypotheses, which count only this once."""
        *shares, unknown = softmax([*(one.log_odds for one in self.hypotheses), *self.dropped, *rivals, 0.0]).tolist()
        probabilities = dict(zip(self.hypotheses, shares, strict=False))
        if self.hypotheses and shares[0] >= SURE:
            return Reading(None, [self.hypotheses[0]], probabilities)
        if not (recognised := [one for one in self.hypotheses if one.recognised]):
            return Reading(Reason.UNKNOWN_PLACE, [], probabilities)
        best, *others = recognised
        if 1 - probabilities[best] - unknown < max(unknown, 1 - SURE):
            return Reading(Reason.UNCONFIRMED, [best], probabilities)
        others = [one for one in others if probabilities[one] > (1 - SURE) / len(others)]
        return Reading(Reason.AMBIGUOUS, [best, *others], probabilities)

    def predicted(self, stamp: float, odom_from_body: Pose) -> "Belief":
        carried = (one.carried(one.fix.carried(stamp, odom_from_body)) for one in self.hypotheses)
        loss = self._loss_to(KIDNAP)
        return Belief(tuple(replace(one, settled=one.settled - loss) for one in carried), seen=self.seen)

    def weighed(self, observations: Sequence[Observation], *, changed: bool = False, lifts: bool = False) -> "Belief":
        """With one frame's observations. Those of no hypothesis yet become new ones.

        `changed`: there was a scene change since the last frame. `lifts`: the site has several floors.
        """
        left = sorted(observations, key=lambda seen: (-seen.support, -seen.agreement, -seen.scan))
        matches: list[Observation | None] = []
        for one in self.hypotheses:
            matches.append(next((seen for seen in left if seen.holds(one.fix)), None))
            left = [seen for seen in left if not seen.holds(one.fix)]
        # A kidnap changes the landmarks in view, unless it is a ride in a lift.
        changed &= lifts or not any(now.shows_the_same(before) for now, before in product(observations, self.seen))
        likely = (
            seen for seen, share in zip(matches, self.read().probabilities.values(), strict=True) if share > 1 - SURE
        )
        contradicted = any(_is_contradicted(seen, observations) for seen in likely if seen)
        loss = self._loss_to(KIDNAP_IF_DISTURBED) * (changed or contradicted)
        doubted = (one.doubted(loss) for one in self.hypotheses)
        old = [one.weighed(seen, lifts) if seen else one for one, seen in zip(doubted, matches, strict=True)]
        before = [] if changed else [(one, one.observation) for one in self.hypotheses if one.observation]
        new: list[Hypothesis] = []
        for seen in left:
            if (seen.support or seen.scan > 0) and not any(seen.holds(one.fix) for one in new):
                # A hypothesis that has grown vague passes its weight on to what is recognised within its spread.
                around = [one.log_odds for one in old if not one.recognised and seen.holds(one.fix, _VAGUE_SIGMAS)]
                parent = next((one for one, earlier in before if seen.shows_the_same(earlier)), None)
                new.append(Hypothesis.born(seen, float(logsumexp([0.0, *around])), parent))
        return replace(_pruned([*old, *new]), seen=tuple(observations))

    def _loss_to(self, chance: float) -> float:
        """What every hypothesis loses against "somewhere else", if that share of their weight flows there."""
        return float(logsumexp([0.0, *(one.log_odds + np.log(chance) for one in self.hypotheses)]))


def _is_contradicted(seen: Observation, observations: Sequence[Observation]) -> bool:
    """By a sensor, or by a view that shows the same spot on another floor better."""
    better = (other for other in observations if other.support > seen.support + CLEAR)
    return seen.misfit > CLEAR or any(same_place(other.fix.pose, seen.fix.pose) for other in better)


def _pruned(hypotheses: list[Hypothesis]) -> Belief:
    """One that may yet regain what it has lost is kept as if it had."""

    def at_best(one: Hypothesis) -> float:
        return one.log_odds + one.doubt - one.regained + one.parallax

    floor = max([0.0, *(one.log_odds for one in hypotheses)]) - NEGLIGIBLE
    kept = [one for one in hypotheses if at_best(one) > floor and (one.observation or at_best(one) > 0)]
    kept = sorted(kept, key=at_best, reverse=True)[:MOST_HYPOTHESES]
    dropped = tuple(one.log_odds for one in hypotheses if one.observation and one not in kept)
    return Belief(tuple(sorted(kept, key=lambda one: -one.log_odds)), dropped)
