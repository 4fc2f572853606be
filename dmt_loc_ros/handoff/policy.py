"""Search, seed once, confirm, then watch. The belief has decided where the robot is: this only delivers that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.belief.disturbances import OdometryResets, SceneChanges
from dmt_loc_ros.belief.hints import Hints
from dmt_loc_ros.core.arrays import Covariance, Pose
from dmt_loc_ros.core.estimate import Basis, Estimate, Reason
from dmt_loc_ros.core.fix import Fix, fixes_of
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.handoff.amcl import Amcl
from dmt_loc_ros.handoff.delivery import Delivery
from dmt_loc_ros.handoff.odometry import Odometry
from dmt_loc_ros.handoff.pacing import Pace, Pacing
from dmt_loc_ros.handoff.seed import Seed, objection
from dmt_loc_ros.handoff.settings import HandoffSettings
from dmt_loc_ros.handoff.state import Outcome, State
from dmt_loc_ros.handoff.verification import Verification
from dmt_loc_ros.laser.grid import OccupancyGrid

_AT_EASE = (State.LOCALIZED, State.UNVERIFIED, State.OPERATOR)
_WATCHING = (*_AT_EASE, State.DISAGREEING, State.KIDNAPPED)
_WAITING = (State.WAITING_FOR_AMCL, State.CHANGING_FLOOR)
_FRESH_S = 2.0
"""A fix older than this seeds nothing: the robot may have been carried since."""
_SENSES = {Basis.VIEW: "camera", Basis.LASER: "laser"}
"""The bases that confirm a pose afresh."""


@dataclass(frozen=True)
class _Streak:
    """Frames in a row at which the belief has accepted one place."""

    first: Fix
    since: float
    frames: int


class Handoff:
    """Not thread-safe. `now` is any clock that does not run backwards; stamps are the robot's."""

    def __init__(self, settings: HandoffSettings) -> None:
        self.settings = settings
        self.outcome: Outcome | None = None
        """Of the last `relocalize`; None while that is under way."""
        self.kidnaps = 0
        self.floor = ""
        """AMCL's, as far as that is known. Empty where there is one map."""
        self._grid: OccupancyGrid | None = None
        self.found_floor: str | None = None
        """The floor of the last pose that was fit to seed, or that confirmed AMCL's."""
        self._floors_of_grid: Sequence[str] | None = None
        self._amcl = Amcl()
        self._delivery = Delivery(settings)
        self._deadline: float | None = None
        self._streak: _Streak | None = None
        self._trusted: Fix | None = None
        """The pose to seed."""
        self._restarts, self._unheard = 0, ""
        self.reset()

    def reset(self) -> None:
        """Search afresh, as in a new map or after time has jumped back."""
        self._answer(False, "interrupted by a change of map or of time")
        self.state, self.detail = State.SEARCHING, "waiting for an image"
        self.odometry, self.verification = Odometry(), Verification()
        self._changes, self._resets, self._amcl.fix = SceneChanges(), OdometryResets(), None
        self._delivery.restart()
        self._forget()
        self._interrupted: State | None = None
        self._pacing = Pacing()
        self._seen = self._confirmed_stamp = self._glanced_at = -np.inf
        self._latency_s, self._last_look = 0.0, ""
        self._yielding = self._confirmed_last = False
        self._independent = True
        """Whatever pose AMCL has, we have neither seeded nor confirmed it."""

    def configure(self, settings: HandoffSettings) -> None:
        self.settings = self._delivery.settings = settings

    @property
    def amcl_pose(self) -> Fix | None:
        """At the newest odometry."""
        return self._amcl.fix and self.odometry.carry(self._amcl.fix)

    @property
    def hints(self) -> Hints:
        """For the next query."""
        independent = self._independent and (self._yielding or self._amcl.converged(self.settings))
        healthy = self.state is State.LOCALIZED and self._confirmed_last and self._changes.last <= self._confirmed_stamp
        return Hints(self.amcl_pose, independent, self.state in _WATCHING, healthy, self._changes.last, self._restarts)

    @property
    def wanted_floor(self) -> str:
        """Whose grid AMCL needs before it can be seeded."""
        return self._trusted.floor if self._trusted and self.state is State.CHANGING_FLOOR else ""

    def on_grid(self, grid: OccupancyGrid | None, floors: Sequence[str] | None = None) -> None:
        """AMCL's grid. Given the floors that it belongs to, only poses on those are seeded."""
        self._grid, self._floors_of_grid = grid, floors
        if floors is not None and self.floor not in floors:
            self._set_floor(next(iter(floors), ""))
            self.verification.revoke()

    def await_laser(self, unheard: str) -> None:
        """Names what the robot has to check a pose with, but has not yet delivered. Nothing is seeded without it."""
        if self._unheard and not unheard:
            self._forget()
        self._unheard = unheard

    def on_odometry(self, stamp: float, odom_from_base: Pose) -> None:
        before = self.odometry.stamp
        self.odometry.update(stamp, odom_from_base)
        if self.odometry.stamp != before and (self._resets.see(stamp, odom_from_base) or before is None):
            self._forget()
        if before is None and self.odometry.stamp is not None:  # What came before was tied to no real reading.
            self._amcl.tie_to(odom_from_base)
            self._delivery.tie_to(odom_from_base)

    def on_glance(self, stamp: float, glances: Mapping[str, Glance], odom_from_base: Pose | None) -> None:
        """At each camera's newest image, also between queries."""
        odometry = self.odometry.odom_from_base if odom_from_base is None else odom_from_base
        self._pacing.hurry |= self._changes.see(stamp, glances, odometry) and not self._changes.covered
        self._glanced_at = stamp

    def wants_image(self, now: float) -> bool:
        pace = Pace.WAIT if self.state in _WAITING else Pace.SEARCH
        if self.state is State.LOCALIZED and not self._confirmed_last and self.verification.ageing:
            pace = Pace.RECHECK
        elif self.state in (*_AT_EASE, State.UNCONFIRMED) or (self.state is State.KIDNAPPED and not self._may_reseed):
            pace = Pace.WATCH
        return self._pacing.due(now, pace, self.settings)

    def on_estimate(self, now: float, estimate: Estimate, odom_from_base: Pose | None) -> None:
        """What the belief says of the base, with odometry at the image's time."""
        self._trusted, self._confirmed_last, self._latency_s = None, False, estimate.latency_ms / 1e3
        self._pacing.looked(now, estimate.stamp >= self._changes.last)
        exposed = estimate.stamp + estimate.time_offset_s
        if odom_from_base is None:
            odom_from_base = self.odometry.near(exposed)
        else:
            self.on_odometry(exposed, odom_from_base)
        shown = estimate.accepted or estimate.reason is Reason.AMBIGUOUS
        places = fixes_of(estimate, odom_from_base) if shown and odom_from_base is not None else []
        self._find_amcls_floor(places)
        problem, self._seen = self._problem(estimate, places), estimate.stamp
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
        self, now: float, stamp: float, pose: Pose, covariance: Covariance, odom_from_base: Pose | None
    ) -> None:
        """An `amcl_pose`. AMCL publishes after any motion, so the newest odometry can stand in for a missing one."""
        if odom_from_base is not None:
            self.on_odometry(stamp, odom_from_base)
        odometry = self.odometry.odom_from_base if odom_from_base is None else odom_from_base
        amcl = Fix(stamp, pose, covariance, odometry, floor=self.floor)
        if not amcl.finite:
            return
        silent = self._amcl.fix is None
        if not self._delivery.attempts and self._amcl.was_set(now, amcl, self.settings):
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
        """Search and seed, whatever AMCL believes. `outcome` follows within `relocalize_timeout_s`."""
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
        if self._changes.last > self._seen:
            self._withhold(now, "the view changed after the last fix, so the robot may have been moved")
            return None
        if self._is_stale(now, self._trusted):
            self._withhold(now, f"the last fix is over {_FRESH_S:g} s old; if queries are that slow, stand still")
            return None
        fix = self.odometry.carry(self._trusted)
        self.found_floor = fix.floor
        if self._floors_of_grid is not None and fix.floor not in self._floors_of_grid:
            self._enter(now, State.CHANGING_FLOOR, f"found {fix}, but AMCL has another floor's grid")
        elif problem := objection(fix, self._grid, self.odometry.scan_at(fix.stamp, fix.odom_from_base)):
            self._enter(now, State.SEARCHING, problem)
        elif self._unheard:
            advice = "; without a laser, set use_scan to false" * ("scan" in self._unheard)
            self._enter(now, State.SEARCHING, f"found {fix}, but waits for {self._unheard} to check it{advice}")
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

    def _problem(self, estimate: Estimate, places: list[Fix]) -> str | None:
        if estimate.reason is not None:
            return estimate.explanation
        if not places:
            return "there is no odometry at the image's time; check that both run, and on one clock (use_sim_time)"
        return objection(places[0], self._grid if places[0].floor == self.floor else None)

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
        elif estimate.accepted and estimate.basis in _SENSES:
            self._localized(now, places[0], f"AMCL agrees with the {_SENSES[estimate.basis]} at {places[0]}")
        elif self.state is State.DISAGREEING and not self._yielding:
            state = State.LOCALIZED if self.verification.holds(self.settings) else State.UNVERIFIED
            self._enter(now, state, "the view fits AMCL's pose")

    def _search(self, now: float, fix: Fix) -> None:
        if self._streak is None or self._streak.frames < 2:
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

    def _extend_streak(self, now: float, fix: Fix | None, estimate: Estimate) -> None:
        """`fix` is the accepted pose, if there is one. A frame that is too weak alone counts from a new viewpoint."""
        streak, tolerance = self._streak, (self.settings.agreement_m, self.settings.agreement_deg)
        if fix and streak and streak.first.agrees(fix, *tolerance):
            moved = bool(np.greater(streak.first.travel(fix.odom_from_base), tolerance).any())
            counts = estimate.basis in _SENSES or (estimate.confirmed and moved)
            self._streak = replace(streak, frames=streak.frames + counts)
        else:
            self._streak = _Streak(fix, now, 1) if fix and estimate.confirmed else None

    def _find_amcls_floor(self, places: list[Fix]) -> None:
        """A pose that we did not seed names no floor. It is on whichever it fits, of those that have AMCL's grid."""
        for place in places if self._independent and self._amcl.fix else ():
            loaded = self._floors_of_grid is None or place.floor in self._floors_of_grid
            if loaded and self._amcl.fits(replace(place, floor=self.floor), self.settings):
                self._set_floor(place.floor)
                break

    def _set_floor(self, floor: str) -> None:
        self.floor, self._amcl.fix = floor, self._amcl.fix and replace(self._amcl.fix, floor=floor)

    def _amcl_needs_no_seed(self, fix: Fix) -> bool:
        """As when this node restarts beside a healthy AMCL."""
        if self._amcl.fix is None or self._deadline is not None or self._delivery.attempts:
            return False
        narrow = np.diag(self._amcl.fix.covariance)[:2].max() <= self.settings.agreement_m**2
        return narrow and self._amcl.fits(fix, self.settings, 2.0)

    def _is_stale(self, now: float, fix: Fix) -> bool:
        """A slow computer's fix is as good as new while the robot stands and its newest image shows the same."""
        waited_s, newest = now - self._pacing.looked_at, self.odometry.stamp or max(fix.stamp, self._glanced_at)
        age_s = max(waited_s + self._latency_s, newest - fix.stamp)
        watched = self._glanced_at > max(fix.stamp, newest - _FRESH_S)
        return waited_s > _FRESH_S or (age_s > _FRESH_S and (self.verification.moving or not watched))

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

    def _forget(self) -> None:
        """And have the belief do so too."""
        self._streak, self._trusted, self._restarts = None, None, self._restarts + 1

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

    def _enter(self, now: float, state: State, detail: str) -> None:
        if state is not self.state:
            self._pacing.state_since = now
        self.state, self.detail = state, detail

    def _answer(self, success: bool, message: str) -> None:
        if self._deadline is not None:
            self.outcome, self._deadline = Outcome(success, message), None


def _at_origin(fix: Fix) -> bool:
    """Give or take the particles that AMCL has drawn there."""
    return bool(np.abs(fix.planar - np.eye(4)).max() < 0.01)
