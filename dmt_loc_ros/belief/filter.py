"""The belief: a few weighted pose hypotheses, and one more for somewhere that the map does not know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
from scipy.special import softmax

from dmt_loc_ros.belief.hypothesis import CLEAR, SURE, Hypothesis, Observation
from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.odometry_bias import OdometryBias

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
    """Those of the newest frame's observations that show their place."""
    bias: OdometryBias = field(default_factory=OdometryBias)
    """As the last accepted hypothesis had learned it. New ones start from that."""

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
        bias = replace(sure.fix.bias, since=None) if (sure := self.read().accepted) else self.bias
        return Belief(tuple(replace(one, settled=one.settled - loss) for one in carried), seen=self.seen, bias=bias)

    def weighed(self, observations: Sequence[Observation], *, changed: bool = False) -> "Belief":
        """With one frame's observations, of which some become new hypotheses. `changed`: after a scene change."""
        left = sorted(observations, key=lambda seen: (-seen.support, -seen.agreement, -seen.scan))
        likely = [one for one, share in self.read().probabilities.items() if share > 1 - SURE]
        contradicted = [one for one in likely if (seen := _observation_of(one, left)) and seen.misfit > CLEAR]
        before = self._with_lift(left) if changed or set(contradicted) & set(likely[:1]) else self.hypotheses
        # Any other kidnap changes the landmarks in view.
        changed &= not any(now.shows_the_same(earlier) for now, earlier in product(observations, self.seen))
        loss, old = self._loss_to(KIDNAP_IF_DISTURBED) * bool(changed or contradicted), []
        for one in before:
            seen, left = _observation_of(one, left), [seen for seen in left if not seen.holds(one.fix)]
            old.append(one.doubted(loss).weighed(seen) if seen else one.doubted(loss))
        # Odometry does not bridge a scene change or a gap in the views, but a picture stays a picture.
        parents = [one for one in self.hypotheses if one.parallax or (one.in_view and not changed)]
        new: list[Hypothesis] = []
        for seen in left:
            if (seen.shows or seen.scan > 0) and not any(seen.holds(one.fix) for one in new):
                # A hypothesis that has grown vague passes its weight on to what is recognised within its spread.
                around = [one.log_odds for one in old if not one.recognised and seen.holds(one.fix, _VAGUE_SIGMAS)]
                parent = next((one for one in parents if one.shown and seen.shows_the_same(one.shown)), None)
                new.append(Hypothesis.born(seen, np.logaddexp.reduce([0.0, *around]), parent, self.bias))
        return replace(_pruned([*old, *new]), seen=tuple(seen for seen in observations if seen.shows), bias=self.bias)

    def _with_lift(self, observations: Sequence[Observation]) -> Sequence[Hypothesis]:
        """A disturbance may be a ride to the same spot on any floor that the view agrees with. Only the view tells."""
        hypotheses = list(self.hypotheses)
        for best, seen in product(self.hypotheses[:1], observations):
            fix, same = replace(best.fix, floor=seen.fix.floor), [one for one in hypotheses if seen.holds(one.fix)]
            if seen.agrees and seen.holds(fix) and best not in same:
                lead = seen.support - (own.support if (own := _observation_of(best, observations)) else 0.0)
                ridden = replace(best, fix=fix, settled=best.settled + lead)
                hypotheses = [*(one for one in hypotheses if one not in same), max([*same, ridden], key=_log_odds)]
        return hypotheses

    def _loss_to(self, chance: float) -> float:
        """What every hypothesis loses against "somewhere else", if that share of their weight flows there."""
        return float(np.logaddexp.reduce([0.0, *(one.log_odds + np.log(chance) for one in self.hypotheses)]))


def _log_odds(one: Hypothesis) -> float:
    return one.log_odds


def _observation_of(one: Hypothesis, observations: Sequence[Observation]) -> Observation | None:
    return next((seen for seen in observations if seen.holds(one.fix)), None)


def _pruned(hypotheses: list[Hypothesis]) -> Belief:
    """One that may yet regain what it has lost is kept as if it had. A picture is remembered while out of sight."""

    def at_best(one: Hypothesis) -> float:
        return one.log_odds + one.doubt - one.regained + one.parallax

    floor = max([0.0, *(one.log_odds for one in hypotheses)]) - NEGLIGIBLE
    kept = [one for one in hypotheses if at_best(one) > floor and (one.observation or one.parallax or at_best(one) > 0)]
    kept = sorted(kept, key=lambda one: at_best(one) + one.suspicion, reverse=True)[:MOST_HYPOTHESES]
    dropped = tuple(one.log_odds for one in hypotheses if one.observation and one not in kept)
    return Belief(tuple(sorted(kept, key=_log_odds, reverse=True)), dropped)
