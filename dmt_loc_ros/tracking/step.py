"""One step of the belief: the sensors' observations go in, and an estimate is read out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from dmt_loc_ros.belief.filter import Belief, Reading
from dmt_loc_ros.belief.hints import Hints
from dmt_loc_ros.belief.hypothesis import PROPOSED, SURE_NATS, Hypothesis, Observation
from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Basis, Estimate, Reason
from dmt_loc_ros.core.fix import SAME_PLACE_M, Fix
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.transforms import invert, separation, transform_points
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.localization.answer import Answer, Observed, Sighting, Verdict, observed, unexamined_odds
from dmt_loc_ros.localization.fit import CHANCE_EVIDENCE
from dmt_loc_ros.tracking.floor import Floor
from dmt_loc_ros.tracking.priors import Prior
from dmt_loc_ros.tracking.scan_evidence import (
    CLUTTER,
    MOST_GAIN,
    MOST_GAIN_IF_EXPECTED,
    SCAN_COVARIANCE,
    VETO,
    Match,
    ScanEvidence,
    look_alike_in_the_grid,
    scan_evidence,
    shift_cost,
)

NOT_ALSO_ALIKE = 2.0
"""The log odds against a place of the same shape also looking the same."""


@dataclass(frozen=True)
class Outcome:
    belief: Belief
    estimate: Estimate
    sighting: Sighting | None = None
    """The place that the views alone single out, if the belief accepts it."""


@dataclass(frozen=True)
class Step:
    floors: Mapping[str, Floor]
    moment: Moment
    odom_from_body: Pose
    belief: Belief
    """As odometry predicts it."""
    changed: bool
    """There was a scene change since the last step."""
    hints: Hints
    scan: Scan | None

    @cached_property
    def laser(self) -> ScanEvidence | None:
        return ScanEvidence(list(self.floors.values()), self.scan, self._mounts) if self.scan and self._mounts else None

    @cached_property
    def held(self) -> Hypothesis | None:
        """The one that the belief is sure of, unless a scene change or the scan casts doubt on it."""
        if (sure := self.belief.read().accepted) is None or self.changed:
            return None
        return sure if self.laser is None or self.laser.fits(self.floors[sure.fix.floor], sure.fix.pose) else None

    def followed(self) -> list[Prior]:
        """The poses that the camera has to examine, whatever its search finds."""
        poses = [Prior(one.fix.floor, one.fix.pose) for one in self.belief.hypotheses]
        if poses and (self.changed or self.belief.hypotheses[0].settled < 0):
            # The search may miss the same spot on a floor of the same plan.
            poses += [Prior(name, poses[0].pose) for name in self.floors if name != poses[0].floor]
        if self.laser and not self.held:
            poses += [Prior(match.floor.name, match.pose) for match in self.laser.proposals]
        return [*poses, *(Prior(fix.floor, fix.pose) for fix in self._amcl_on_any_floor)]

    def weighed(self, answers: Mapping[str, Answer], priors: Sequence[Prior]) -> Outcome:
        seen = observed(answers, self.moment.camera_from_body, self.odom_from_body)
        seen = {self._with_coincidence(one, at): at for one, at in seen.items()}
        tracked = self._is_tracked([one for one in seen if one.support])
        seen = seen if tracked else self._with_look_alike(seen)
        seen = self._with_scan(seen, priors, self.laser, tracked) if self.laser else seen
        belief = self.belief.weighed(list(seen), changed=self.changed)
        unexamined = unexamined_odds(answers)
        if unexamined and self.laser and self.laser.proposes_all:  # The scan fits at none of those viewpoints.
            unexamined = []
        reading = belief.read([*unexamined, *self._odds_of_amcl(belief, seen)])
        alone = Verdict.on(answers, seen, self.moment.camera_from_body, unexamined)
        if reading.accepted and (outcome := self._accepted(belief, reading, alone)):
            return outcome
        if alone.estimate.accepted and not alone.reading.accepted:  # A tokens-only map has its own thresholds.
            return Outcome(belief, self._within_sigma(alone.estimate))
        return Outcome(belief, _rejected(reading, alone))

    def confirmed(self, answer: Answer) -> Outcome | None:
        """By a brief look that has fitted all over. Its few features are not what the weights were fitted on."""
        assert self.held is not None
        sighting = Sighting(self.held.fix.floor, answer, answer.places[0], {}, self.moment.camera_from_body)
        seen = Observation(sighting.fix(self.odom_from_body), agreement=SURE_NATS)
        belief = self.belief.weighed([seen])
        reading = belief.read()
        estimate = self._within_sigma(sighting.estimate(reading.reason, reading.probability))
        return Outcome(belief, estimate) if seen.holds(self.held.fix) and estimate.accepted else None

    def tracked(self, answer: Answer) -> Outcome | None:
        """By a brief look that agrees just where odometry has put the robot. A tiled floor agrees in many places."""
        assert self.held is not None
        sighting = Sighting(self.held.fix.floor, answer, answer.places[0], {}, self.moment.camera_from_body)
        seen = Observation(fix := sighting.fix(self.odom_from_body), coincidence=self.held.coincidence(fix))
        if not (seen.holds(self.held.fix) and seen.agrees):
            return None
        reading = (belief := self.belief.weighed([seen])).read()
        estimate = self._within_sigma(_believed(sighting.estimate(None, 0.0), reading, Basis.TRACK))
        return Outcome(belief, estimate) if estimate.accepted else None

    @cached_property
    def _mounts(self) -> list[Pose]:
        """Of the cameras. None is of use unless every floor has a grid to place them in."""
        mounts = [frame.base_from_camera for frame in self.moment.frames if frame.base_from_camera is not None]
        return mounts if all(floor.grid for floor in self.floors.values()) else []

    @cached_property
    def _amcl_on_any_floor(self) -> list[Fix]:
        """Where its pose is evidence of its own. AMCL does not know its floor."""
        amcl = self.hints.amcl
        return [self._fix(name, amcl.planar) for name in self.floors] if amcl and self.hints.independent else []

    def _odds_of_amcl(self, belief: Belief, seen: Observed) -> list[float]:
        """It counts as a pose that was once accepted, but only against others. So it never confirms itself."""
        claims, best = self._amcl_on_any_floor, belief.hypotheses[0].observation if belief.hypotheses else None
        if not claims or (best and any(map(best.holds, claims))):
            return []
        misfits = (min((one.misfit for one in seen if one.holds(claim)), default=0.0) for claim in claims)
        return [SURE_NATS - min(misfits)]

    def _with_coincidence(self, seen: Observation, at: Sighting | None) -> Observation:
        """A view that agrees a little, but exactly where a sure pose has been carried to, bears that pose out.

        A kidnap hardly lands there, even on a tiled floor. A lift does, so every floor gains alike.
        """
        if not (at and seen.agreement > 0 and at.place.evidence > CHANCE_EVIDENCE):
            return seen
        sure = (one for one in self.belief.hypotheses if one.sure_but_for_a_kidnap)
        return replace(seen, coincidence=max([0.0, *(one.coincidence(seen.fix) for one in sure)]))

    def _with_scan(self, seen: Observed, priors: Sequence[Prior], laser: ScanEvidence, tracked: bool) -> Observed:
        """The scan weighs the camera's poses, and those where the robot is expected."""
        elsewhere = [] if tracked else laser.anywhere
        expected = self._expected(priors, elsewhere)
        wanted = [*(one.fix for one in self.belief.hypotheses), *self._amcl_on_any_floor, *expected]
        for fix in wanted:
            seen = seen if any(one.holds(fix) for one in seen) else seen | {Observation(fix): None}

        poses = {one: one.fix if one.agrees else next(filter(one.holds, wanted), None) for one in seen}
        matches = {one: laser.at(self.floors[fix.floor], fix.pose) for one, fix in poses.items() if fix}

        def weighed(one: Observation) -> Observation:
            match, sighting = matches[one], seen[one]
            most = (
                max(MOST_GAIN, sighting.model.cost_of(sighting.terms, "object", "picture")) if sighting else MOST_GAIN
            )
            most = MOST_GAIN_IF_EXPECTED if any(map(one.holds, expected)) else most * (one.agrees and not tracked)
            scan = scan_evidence(match, [*matches.values(), *elsewhere], most)
            if one.agrees:
                return replace(one, scan=scan - shift_cost(match, one.fix.sigmas[0]))
            return replace(one, scan=scan, fix=self._fix(one.fix.floor, match.pose))

        return {weighed(one) if one in matches else one: at for one, at in seen.items()}

    def _is_tracked(self, recognised: Sequence[Observation]) -> bool:
        """The camera alone is sure of one hypothesis, and recognises nothing else. The grids are then not searched."""
        held = self.held if len(self.belief.hypotheses) == 1 else None
        if held is None or held.log_odds - held.scan_fit < SURE_NATS:
            return False
        return bool(recognised) and all(one.holds(held.fix) for one in recognised)

    def _expected(self, priors: Sequence[Prior], matches: Sequence[Match]) -> list[Fix]:
        """Where a match is on a dock, where the robot last was, or where AMCL has it, on any floor that fits as well.

        If the expected floor fits worse, a lift has taken the robot, and a lift also leads to floors that are unmapped.
        """
        sure = self.belief.read().accepted
        fixes = filter(None, [sure.fix if sure else None, self.hints.amcl])
        poses, expected = np.reshape([match.pose for match in matches], (-1, 4, 4)), []
        for known in [*priors, *(Prior(fix.floor, fix.pose) for fix in fixes)]:
            near = compress(matches, separation(poses, known.pose)[0] < 2 * SAME_PLACE_M)
            there = [match for match in near if match.holds(match.floor, known.pose)]
            if any(one.floor.name == known.floor and one.evidence > there[0].evidence - CLUTTER for one in there):
                expected += [self._fix(match.floor.name, known.pose) for match in there]
        return expected

    def _with_look_alike(self, seen: Observed) -> Observed:
        """A place of the same shape where the camera has never been. It may show just what the best place does."""
        best = max(seen, key=lambda one: one.log_odds, default=None)
        if not (best and best.support and self._mounts):
            return seen
        floor, pose = self.floors[best.fix.floor], best.fix.planar
        if self.laser:
            match = self.laser.unmapped_look_alike(floor, pose)
        else:
            match = look_alike_in_the_grid(list(self.floors.values()), floor, pose, best.landmarks, self._mounts)
        if match is None:
            return seen
        fix, moved = self._fix(match.floor.name, match.pose), match.pose @ invert(pose)
        landmarks = transform_points(moved, best.landmarks)
        twin = replace(
            best, fix=fix, landmarks=landmarks, refutation=0.0, prior=PROPOSED - NOT_ALSO_ALIKE, mapped=False
        )
        # What distant keyframes make of it does not count: they contradict a right pose too often.
        return {one: at for one, at in seen.items() if one.support or not twin.holds(one.fix)} | {twin: None}

    def _fix(self, floor: str, pose: Pose) -> Fix:
        return Fix(self.moment.lead.stamp, pose, SCAN_COVARIANCE, self.odom_from_body, floor)

    def _accepted(self, belief: Belief, reading: Reading, alone: Verdict) -> Outcome | None:
        """None where this frame's own rejection says more than the pose does."""
        now = reading.standing[0].observation
        if now and not now.mapped:  # The camera's evidence for it was only borrowed.
            return None
        basis = Basis.TRACK if now and now.agrees else Basis.ODOMETRY
        if now and alone.reading.accepted and alone.reading.accepted.observation is now:
            basis = Basis.VIEW if now.support else Basis.LASER
        sighting = alone.seen[now] if now and now.agrees else None
        unseen = replace(alone.estimate, rivals=(), inlier_pixels=np.empty((0, 2)), explained=None)
        estimate = _believed(sighting.estimate(None, reading.probability) if sighting else unseen, reading, basis)
        detail = "" if basis in (Basis.VIEW, Basis.LASER) else alone.estimate.explanation
        estimate = self._within_sigma(replace(estimate, detail=detail))
        if basis is Basis.VIEW:
            return Outcome(belief, estimate, sighting if estimate.accepted else None)
        return Outcome(belief, estimate) if estimate.accepted else None

    def _within_sigma(self, estimate: Estimate) -> Estimate:
        return self.floors[estimate.floor].localizer.within_sigma(estimate, self.moment.camera_from_body)


def _believed(shown: Estimate, reading: Reading, basis: Basis) -> Estimate:
    """What a view has shown, with the belief's pose."""
    fix = reading.standing[0].fix
    pose = replace(shown, pose=fix.pose, covariance=fix.covariance, floor=fix.floor, odometry_bias=fix.bias)
    return replace(pose, reason=reading.reason, probability=reading.probability, basis=basis)


def _rejected(reading: Reading, alone: Verdict) -> Estimate:
    """What the frame says on its own, with the reason why the belief does not follow it."""
    recognised = (one for one in alone.seen if one.mapped and one.support)
    estimate, shown = alone.estimate, max(recognised, key=lambda one: one.log_odds, default=None)
    held = next((one for one in reading.probabilities if shown and one.observation is shown), None)
    estimate = replace(estimate, probability=reading.probabilities[held]) if held else estimate
    twin = next((one for one in alone.seen if not one.mapped), None)
    if shown and shown.scan < -VETO / 2:
        detail = f"the laser's scan does not fit the occupancy grid at {shown.fix}, where the camera puts the robot"
        return replace(estimate, reason=Reason.UNCONFIRMED, rivals=(), detail=detail)
    if twin and any(one.observation is twin for one in reading.standing):
        detail = f"{twin.fix} has the same shape, was never mapped, and may look the same; drive on, or map it"
        return replace(estimate, reason=Reason.AMBIGUOUS, detail=detail)
    if held and held.parallax:
        detail = "the view has not moved as the robot has, so it may be a picture of that place; drive on"
        return replace(estimate, reason=Reason.UNCONFIRMED, rivals=(), detail=detail)
    if estimate.accepted and reading.reason is Reason.UNCONFIRMED:
        return replace(estimate, reason=Reason.UNCONFIRMED)
    if estimate.accepted:
        detail = "one viewpoint cannot overrule the pose that was known; drive or turn the robot, or call ~/relocalize"
        return replace(estimate, reason=Reason.AMBIGUOUS, detail=detail)
    return estimate
