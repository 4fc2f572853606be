"""Search, seed once, confirm, then watch. The belief has decided where the robot is: this only delivers that."""

from dataclasses import replace

import numpy as np

from dmt_loc_ros.belief.hints import Hints
from dmt_loc_ros.core.arrays import Covariance, Pose
from dmt_loc_ros.core.estimate import Basis, Estimate, Reason
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.handoff.amcl import Amcl
from dmt_loc_ros.handoff.delivery import Delivery
from dmt_loc_ros.handoff.pacing import Pace
from dmt_loc_ros.handoff.policy import SENSES, Policy
from dmt_loc_ros.handoff.seed import Seed
from dmt_loc_ros.handoff.settings import HandoffSettings
from dmt_loc_ros.handoff.state import State

_AT_EASE = (State.LOCALIZED, State.UNVERIFIED, State.OPERATOR)
_WATCHING = (*_AT_EASE, State.DISAGREEING, State.KIDNAPPED)
_WAITING = (State.WAITING_FOR_AMCL, State.CHANGING_FLOOR)


class Handoff(Policy):
    def __init__(self, settings: HandoffSettings) -> None:
        self._amcl, self._delivery = Amcl(), Delivery(settings)
        super().__init__(settings)

    def reset(self) -> None:
        super().reset()
        self._delivery.restart()
        self._interrupted: State | None = None
        self._amcl.fix, self._confirmed_stamp, self._last_look = None, -np.inf, ""
        self._yielding = self._confirmed_last = False
        self._independent = True
        """Whatever pose AMCL has, we have neither seeded nor confirmed it."""

    def configure(self, settings: HandoffSettings) -> None:
        self.settings = self._delivery.settings = settings

    @property
    def trusted_pose(self) -> Fix | None:
        return self.amcl_pose if self.state in (State.LOCALIZED, State.UNVERIFIED) else None

    @property
    def amcl_pose(self) -> Fix | None:
        """At the newest odometry."""
        return self._amcl.fix and self.odometry.carry(self._amcl.fix)

    @property
    def hints(self) -> Hints:
        independent = self._independent and (self._yielding or self._amcl.converged(self.settings))
        healthy = self.state is State.LOCALIZED and self._confirmed_last and self._changes.last <= self._confirmed_stamp
        watched = self.state in _WATCHING
        return Hints(self.amcl_pose, independent, watched, healthy, self._changes.last, self._restarts)

    def wants_image(self, now: float) -> bool:
        pace = Pace.WAIT if self.state in _WAITING else Pace.SEARCH
        if self.state is State.LOCALIZED and not self._confirmed_last and self.verification.ageing:
            pace = Pace.RECHECK
        elif self.state in (*_AT_EASE, State.UNCONFIRMED) or (self.state is State.KIDNAPPED and not self._may_reseed):
            pace = Pace.WATCH
        return self._pacing.due(now, pace, self.settings)

    def on_estimate(self, now: float, estimate: Estimate, odom_from_base: Pose | None) -> None:
        places, self._confirmed_last = self._places(now, estimate, odom_from_base), False
        self._find_amcls_floor(places)
        problem = self._problem(estimate, places)
        self.verification.in_doubt = self._casts_doubt(estimate, places)
        self._extend_streak(now, None if problem else places[0], estimate)
        if self.state in _WATCHING:
            if places and not (problem and estimate.accepted):
                self._watch(now, estimate, places)
        elif not problem:
            self._search(now, places[0])
        elif self.state in (State.SEARCHING, *_WAITING):
            self._enter(now, State.SEARCHING, problem)
        self._last_look = problem or estimate.explanation

    def on_amcl(
        self,
        now: float,
        stamp: float,
        pose: Pose,
        covariance: Covariance,
        odom_from_base: Pose | None,
        settable: bool = True,
    ) -> None:
        """An `amcl_pose`. AMCL publishes after any motion, so the newest odometry can stand in for a missing one.

        `settable`: it has the service `set_initial_pose`. Other localizers take up a first pose on their own.
        """
        if odom_from_base is not None:
            self.on_odometry(stamp, odom_from_base)
        odometry = self.odometry.odom_from_base if odom_from_base is None else odom_from_base
        amcl = Fix(stamp, pose, covariance, odometry, floor=self.floor)
        if not amcl.finite:
            return
        silent = self._amcl.fix is None
        if not self._delivery.attempts and (settable or not silent) and self._amcl.was_set(now, amcl, self.settings):
            self.on_operator_pose(now, np.eye(4) if _at_origin(amcl) else None)
        self._amcl.fix, self._amcl.has_had_pose = amcl, True
        if self._delivery.confirmed_by(amcl):
            self._localized(now, amcl, f"AMCL took the seed, and is at {amcl}")
        elif silent and self.state is State.UNCONFIRMED:
            self._start_search(now, "AMCL has come up somewhere else")

    def on_operator_pose(self, now: float, pose: Pose | None = None) -> None:
        """A message on `initialpose`. Given its pose, our own seeds and BasicNavigator's default are told apart."""
        if pose is not None and self._delivery.is_echo(pose):
            return
        self._amcl.fix, self._amcl.has_had_pose = None, True
        if pose is not None and np.array_equal(pose, np.eye(4)):
            self._independent = False
            self._start_search(now, "something reset AMCL to the origin, as BasicNavigator does by default")
            return
        self._answer(False, "an operator set the pose meanwhile")
        self._forget()
        self._yielding = self._independent = True
        self._delivery.restart()
        self.verification.confirm(now)
        self._enter(now, State.OPERATOR, "an operator set the pose")

    def on_new_amcl(self, now: float) -> None:
        """One has appeared that has had none of our seeds."""
        if self._amcl.present_since is not None:
            self._amcl = Amcl()
            self._start_search(now, "AMCL has started anew")

    def relocalize(self, now: float) -> None:
        if self._deadline is None:
            self.outcome, self._deadline = None, now + self.settings.relocalize_timeout_s
            watching = self.state if self.state in _WATCHING else None
            self._start_search(now, "waiting for an image")
            self._interrupted, self._independent = watching, False
            self._forget()
            self.verification.revoke()

    def poll(self, now: float, listener: bool) -> Seed | None:
        """Call often, and publish what it returns. `listener`: something that may be AMCL subscribes to seeds."""
        self.verification.advance(now, self.odometry.odom_from_base)
        self._expire_request(now)
        if listener and self._amcl.present_since is None:
            self._amcl.present_since = now
        elif not listener and self._amcl.present_since is not None:
            self._amcl = Amcl()
            self._start_search(now, "AMCL has gone")
        if self.state in (State.LOCALIZED, State.OPERATOR) and not self.verification.holds(self.settings):
            self._enter(now, State.UNVERIFIED, self._why_unverified())
        if self.state in _WATCHING or self._delivery.awaiting_answer(now):
            return None
        if self._delivery.exhausted:
            advice = "check that it is active, gets scans, and has our frames"
            self._enter(now, State.UNCONFIRMED, f"AMCL confirmed none of {self._delivery.attempts} seeds; {advice}")
            return None
        return None if self._trusted is None else self._seed(now, listener)

    def _seed(self, now: float, listener: bool) -> Seed | None:
        assert self._trusted is not None
        if why := self._outdated(now, self._trusted):
            self._withhold(now, why)
        elif not self._passes(now, fix := self.odometry.carry(self._trusted)):
            return None
        elif not listener:
            self._enter(now, State.WAITING_FOR_AMCL, f"found {fix}, but nothing subscribes to initialpose; start AMCL")
        else:
            self._interrupted, self._yielding, self._independent, self.floor = None, False, False, fix.floor
            self._enter(now, State.SEEDED, f"sent {fix} on initialpose, and amcl_pose has not confirmed it")
            return self._delivery.send(now, fix)
        return None

    def _withhold(self, now: float, why: str) -> None:
        self._trusted = None
        if not self._delivery.attempts:
            self._enter(now, State.SEARCHING, why)

    def _casts_doubt(self, estimate: Estimate, places: list[Fix]) -> bool:
        """A view that shows little does so only if it appeared from nowhere, and is not just darkness."""
        changed = self._changes.last > self._confirmed_stamp
        if estimate.reason is Reason.FEATURELESS or (estimate.accepted and not estimate.confirmed):
            return changed and not self._changes.covered
        if estimate.accepted and estimate.basis is Basis.TRACK and changed:
            return True
        return self._amcl.fix is not None and not any(self._amcl.fits(place, self.settings) for place in places)

    def _watch(self, now: float, estimate: Estimate, places: list[Fix]) -> None:
        """`places` holds the accepted pose, or those between which the belief cannot choose."""
        if self._amcl.fix is None or (estimate.accepted and not estimate.confirmed):
            return
        if not any(self._amcl.fits(place, self.settings) for place in places):
            self._dispute(now, estimate, places[0])
        elif estimate.accepted and estimate.basis in SENSES:
            self._localized(now, places[0], f"AMCL agrees with the {SENSES[estimate.basis]} at {places[0]}")
        elif self.state is State.DISAGREEING and not self._yielding:
            state = State.LOCALIZED if self.verification.holds(self.settings) else State.UNVERIFIED
            self._enter(now, state, "the view fits AMCL's pose")

    def _search(self, now: float, fix: Fix) -> None:
        if not self._borne_out:
            if not self._delivery.attempts:
                self._enter(now, State.SEARCHING, "waiting for another frame to agree")
        elif self._amcl_needs_no_seed(fix):
            self._localized(now, fix, f"AMCL is already at {fix}")
        else:
            self._trusted = fix

    def _dispute(self, now: float, estimate: Estimate, fix: Fix) -> None:
        amcl = self.amcl_pose
        assert amcl is not None
        gap = "the camera puts the robot {:.1f} m and {:.0f} deg from AMCL's pose".format(*amcl.gap(fix))
        gap = gap if fix.floor == amcl.floor else f"the camera puts the robot on {fix.floor}"
        reseed = not self._yielding and (self.settings.reseed_after_kidnap or fix.floor != amcl.floor)
        if self._streak and self.state in _AT_EASE:  # The disagreement begins only now.
            self._streak = replace(self._streak, since=now)
        streak = self._streak
        if streak is None or streak.frames < 2 or now - streak.since < self.settings.kidnap_after_s:
            if self.state is not State.KIDNAPPED:
                lacking = "waiting to see if that lasts" if estimate.accepted else estimate.explanation
                self._enter(now, State.DISAGREEING, f"{gap}; {lacking}")
        elif self.state is not State.KIDNAPPED:
            self.kidnaps += 1
            self._enter(now, State.KIDNAPPED, gap + ("" if reseed else "; call ~/relocalize to seed it"))
            self._pacing.hurry |= reseed
        elif reseed:  # One fix after the report, so that the report is seen.
            self._trusted = fix
            self._enter(now, State.SEARCHING, gap)

    def _find_amcls_floor(self, places: list[Fix]) -> None:
        """A pose that we did not seed names no floor. It is on whichever it fits, of those that have AMCL's grid."""
        for place in places if self._independent and self._amcl.fix else ():
            loaded = self._floors_of_grid is None or place.floor in self._floors_of_grid
            if loaded and self._amcl.fits(replace(place, floor=self.floor), self.settings):
                self._set_floor(place.floor)
                break

    def _on_new_odometry(self, first: bool) -> None:
        self._forget()
        if first:  # What came before was tied to no real reading.
            self._amcl.tie_to(self.odometry.odom_from_base)
            self._delivery.tie_to(self.odometry.odom_from_base)

    def _set_floor(self, floor: str) -> None:
        self.floor, self._amcl.fix = floor, self._amcl.fix and replace(self._amcl.fix, floor=floor)

    def _amcl_needs_no_seed(self, fix: Fix) -> bool:
        """As when this node restarts beside a healthy AMCL."""
        if self._amcl.fix is None or self._deadline is not None or self._delivery.attempts:
            return False
        narrow = np.diag(self._amcl.fix.covariance)[:2].max() <= self.settings.agreement_m**2
        return narrow and self._amcl.fits(fix, self.settings, 2.0)

    @property
    def _may_reseed(self) -> bool:
        return self.settings.reseed_after_kidnap and not self._yielding

    def _why_unverified(self) -> str:
        since = f"nothing has confirmed AMCL's pose over the last {self.verification.metres:.1f} m"
        return f"{since}; {self._last_look}" if self._last_look else since

    def _expire_request(self, now: float) -> None:
        if self._deadline is not None and now >= self._deadline:
            self._answer(False, self.detail)
            if self._interrupted is not None:  # A request that has failed must not seed later, unasked.
                state = State.UNVERIFIED if self._interrupted in _AT_EASE else self._interrupted
                self._enter(now, state, f"could not relocalize: {self.detail}")

    def _start_search(self, now: float, detail: str) -> None:
        self._delivery.restart()
        self._trusted, self._interrupted, self._pacing.state_since = None, None, now
        self._enter(now, State.SEARCHING, detail)

    def _localized(self, now: float, fix: Fix, detail: str) -> None:
        self._delivery.restart()
        self._confirmed_stamp, self._independent = self._seen, False
        self.verification.confirm(now)
        self._trusted, self._yielding, self._confirmed_last, self.found_floor = None, False, True, fix.floor
        self._enter(now, State.LOCALIZED, detail)
        self._answer(True, detail)


def _at_origin(fix: Fix) -> bool:
    """Give or take the particles that AMCL has drawn there."""
    return bool(np.abs(fix.planar - np.eye(4)).max() < 0.01)
