"""Search, seed once, confirm, then watch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Covariance, Pose
from dmt_loc_ros.core.estimate import Basis, Estimate, Reason
from dmt_loc_ros.core.fix import Fix, fixes_of
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.handoff.amcl import Amcl
from dmt_loc_ros.handoff.delivery import Delivery
from dmt_loc_ros.handoff.evidence import Evidence
from dmt_loc_ros.handoff.jolts import Jolts
from dmt_loc_ros.handoff.odometry import Odometry
from dmt_loc_ros.handoff.pacing import Pace, Pacing
from dmt_loc_ros.handoff.seed import Seed, misfits, objection
from dmt_loc_ros.handoff.settings import HandoffSettings
from dmt_loc_ros.handoff.state import Outcome, State
from dmt_loc_ros.handoff.verification import Verification
from dmt_loc_ros.laser.grid import OccupancyGrid

_AT_EASE = (State.LOCALIZED, State.UNVERIFIED, State.OPERATOR)
_WATCHING = (*_AT_EASE, State.DISAGREEING, State.KIDNAPPED)
_WAITING = (State.WAITING_FOR_AMCL, State.CHANGING_FLOOR)
_FRESH_S = 2.0
"""A fix older than this seeds nothing: the robot may have been carried since."""
_MOST_WITHHELD = 3
"""Seeds in a row that a jolt holds back. In a crowd, the view is never still."""
_SENSES = {Basis.VIEW: "camera", Basis.LASER: "laser"}
"""The bases that confirm a pose afresh."""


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
        self.reset()

    def reset(self) -> None:
        """Search afresh, as in a new map or after time has jumped back."""
        self._answer(False, "interrupted by a change of map or of time")
        self.state, self.detail = State.SEARCHING, "waiting for an image"
        self.odometry, self.verification = Odometry(), Verification()
        self._evidence, self._jolts, self._amcl.fix = Evidence(self.settings), Jolts(), None
        self._delivery.restart()
        self._trusted: Fix | None = None
        self._interrupted: State | None = None
        self._pacing = Pacing()
        self._seen = self._confirmed_stamp = -np.inf
        self._withheld, self._last_look = 0, ""
        self._yielding = self._confirmed_last = False

    def configure(self, settings: HandoffSettings) -> None:
        self.settings = self._evidence.settings = self._delivery.settings = settings

    @property
    def belief(self) -> Fix | None:
        """AMCL's pose, at the newest odometry."""
        return self._amcl.fix and self.odometry.carry(self._amcl.fix)

    @property
    def healthy(self) -> bool:
        """The last look confirmed AMCL's pose, and nothing has happened since."""
        return self.state is State.LOCALIZED and self._confirmed_last and self._jolts.last <= self._confirmed_stamp

    @property
    def wanted_floor(self) -> str:
        """Whose grid AMCL needs before it can be seeded."""
        return self._trusted.floor if self._trusted and self.state is State.CHANGING_FLOOR else ""

    def on_grid(self, grid: OccupancyGrid | None, floors: Sequence[str] | None = None) -> None:
        """AMCL's grid. Given the floors that it belongs to, only poses on those are seeded."""
        self._grid, self._floors_of_grid = grid, floors
        if floors is not None and self.floor not in floors:
            self.floor = next(iter(floors), "")
            self._amcl.fix = self._amcl.fix and replace(self._amcl.fix, floor=self.floor)
            self.verification.revoke()

    def on_odometry(self, stamp: float, odom_from_base: Pose) -> None:
        first = self.odometry.stamp is None
        self.odometry.update(stamp, odom_from_base)
        if first and self.odometry.stamp is not None:  # What came before was tied to no real reading.
            self._evidence, self._trusted = Evidence(self.settings), None
            self._amcl.tie_to(odom_from_base)
            self._delivery.tie_to(odom_from_base)

    def on_glance(self, stamp: float, glances: Mapping[str, Glance], odom_from_base: Pose | None) -> None:
        """At each camera's newest image, also between queries."""
        odometry = self.odometry.odom_from_base if odom_from_base is None else odom_from_base
        self._pacing.hurry |= self._jolts.see(stamp, glances, odometry) and not self._jolts.covered

    def wants_image(self, now: float) -> bool:
        pace = Pace.WAIT if self.state in _WAITING else Pace.SEARCH
        if self.state is State.LOCALIZED and not self._confirmed_last and self.verification.ageing:
            pace = Pace.RECHECK
        elif self.state in (*_AT_EASE, State.UNCONFIRMED) or (self.state is State.KIDNAPPED and not self._may_reseed):
            pace = Pace.WATCH
        return self._pacing.due(now, pace, self.settings)

    def on_estimate(self, now: float, estimate: Estimate, odom_from_base: Pose | None) -> None:
        """An answer for the base, with odometry at the image's time."""
        self._trusted, self._confirmed_last = None, False
        self._pacing.looked(now, estimate.stamp >= self._jolts.last)
        exposed = estimate.stamp + estimate.time_offset_s
        if odom_from_base is None:
            odom_from_base = self.odometry.near(exposed)
        else:
            self.on_odometry(exposed, odom_from_base)
        places = [] if odom_from_base is None else fixes_of(estimate, odom_from_base)
        problem = self._problem(estimate, places)
        self.verification.in_doubt = self._casts_doubt(estimate, places)
        if fix := self._weigh(now, estimate, places, problem is None):
            if self.state in _WATCHING:
                self._dispute(now, fix)
            else:
                self._search(now, fix, estimate.basis)
        elif self.state in (State.SEARCHING, *_WAITING) and (why := problem or estimate.explanation):
            self._enter(now, State.SEARCHING, why)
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
            self._start_search(now, "something reset AMCL to the origin, as BasicNavigator does by default")
            return
        self._answer(False, "an operator set the pose meanwhile")
        self._evidence, self._trusted, self._yielding = Evidence(self.settings), None, True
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
            self._interrupted = watching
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
        return None if self._trusted is None or now - self._pacing.looked_at > _FRESH_S else self._seed(now, listener)

    def _seed(self, now: float, listener: bool) -> Seed | None:
        assert self._trusted is not None
        fix = self.odometry.carry(self._trusted)
        if self._jolts.last > self._seen and (self._withheld < _MOST_WITHHELD or self._jolts.covered):
            self._trusted, self._withheld = None, self._withheld + 1
            self._enter(now, State.SEARCHING, "the view changed after the last fix, so the robot may have been moved")
            return None
        self.found_floor = fix.floor
        if self._floors_of_grid is not None and fix.floor not in self._floors_of_grid:
            self._enter(now, State.CHANGING_FLOOR, f"found {fix}, but AMCL has another floor's grid")
        elif problem := objection(fix, self._grid, self.odometry.scan_at(fix.stamp, fix.odom_from_base)):
            self._enter(now, State.SEARCHING, problem)
        elif not listener:
            self._enter(now, State.WAITING_FOR_AMCL, f"found {fix}, but nothing subscribes to initialpose; start AMCL")
        else:
            self._interrupted, self._yielding, self._withheld, self.floor = None, False, 0, fix.floor
            self._enter(now, State.SEEDED, f"sent {fix} on initialpose, and amcl_pose has not confirmed it")
            return self._delivery.send(now, fix)
        return None

    def _problem(self, estimate: Estimate, places: list[Fix]) -> str | None:
        if estimate.reason is not None:
            return estimate.explanation
        if not places:
            return "there is no odometry at the image's time; check that both run, and on one clock (use_sim_time)"
        return objection(places[0], self._grid if places[0].floor == self.floor else None)

    def _casts_doubt(self, estimate: Estimate, places: list[Fix]) -> bool:
        """A view that shows little does so only if it appeared from nowhere, and is not just darkness."""
        if estimate.accepted and estimate.basis is Basis.TRACK and self._jolts.last > self._confirmed_stamp:
            return True
        if estimate.reason is Reason.FEATURELESS or (estimate.accepted and estimate.basis is Basis.ODOMETRY):
            return self._jolts.last > self._seen and not self._jolts.covered
        shown = estimate.accepted or estimate.reason is Reason.AMBIGUOUS
        return self._amcl.fix is not None and not (
            shown and any(self._amcl.fits(place, self.settings) for place in places)
        )

    def _weigh(self, now: float, estimate: Estimate, places: list[Fix], sound: bool) -> Fix | None:
        """The fix, if it may call for a seed."""
        if sound and estimate.basis is Basis.ODOMETRY:
            unbroken = self._jolts.last <= self._seen
            return (self._evidence.add_carried(now, places[0]) or self._resumed(places[0])) if unbroken else None
        ambiguous = estimate.reason is Reason.AMBIGUOUS or (sound and bool(estimate.rivals))
        if not places or not (sound or ambiguous):
            return None
        self._seen = estimate.stamp
        if ambiguous:
            resumed = self._resumed(places[0]) if sound else None
            return resumed or self._weigh_ambiguous(now, places)
        if self.state not in _WATCHING or not self._amcl.fits(places[0], self.settings):
            self._evidence.add(now, places[0], estimate.told_apart)
            return places[0]
        if estimate.basis is Basis.TRACK or estimate.among_look_alikes:
            self._agreed(now, places[0], "the view agrees with AMCL's pose")
        else:
            self._localized(now, places[0], f"AMCL agrees with the {_SENSES[estimate.basis]} at {places[0]}")
        return None

    def _resumed(self, fix: Fix) -> Fix | None:
        """A carried pose that still holds may seed an AMCL that has lost it."""
        holds = self.state not in _WATCHING and self.verification.holds(self.settings)
        return fix if holds and self._evidence.continues_vouched(fix) else None

    def _weigh_ambiguous(self, now: float, places: list[Fix]) -> Fix | None:
        """The place that earlier fixes single out, if it may call for a seed."""
        if self.state in _WATCHING and self._amcl.fix is not None:
            if fitting := next((place for place in places if self._amcl.fits(place, self.settings)), None):
                self._agreed(now, fitting, "the view fits several places, AMCL's among them")
            else:
                self._disagree(now, "the view fits several places, and AMCL's is not among them")
        return self._evidence.add_ambiguous(now, places)

    def _search(self, now: float, fix: Fix, basis: Basis) -> None:
        lacking = None if basis not in _SENSES and self._resumed(fix) else self._evidence.lacking_for_seed()
        if lacking is None and self._amcl_needs_no_seed(fix):
            self._localized(now, fix, f"AMCL is already at {fix}")
        elif lacking is None:
            self._trusted = fix
        elif not self._delivery.attempts:
            self._enter(now, State.SEARCHING, lacking)

    def _dispute(self, now: float, fix: Fix) -> None:
        if (belief := self.belief) is None:
            return
        gap = "the camera puts the robot {:.1f} m and {:.0f} deg from AMCL's pose".format(*belief.gap(fix))
        gap = gap if fix.floor == belief.floor else f"the camera puts the robot on {fix.floor}"
        scan = self.odometry.scan_at(belief.stamp, belief.odom_from_base)
        reseed = not self._yielding and (self.settings.reseed_after_kidnap or fix.floor != belief.floor)
        if lacking := self._evidence.lacking_for_kidnap(misfits(belief, self._grid, scan)):
            self._disagree(now, f"{gap}; {lacking}")
        elif self.state is not State.KIDNAPPED:
            self.kidnaps += 1
            self._enter(now, State.KIDNAPPED, gap + ("" if reseed else "; call ~/relocalize to seed it"))
            self._pacing.hurry |= reseed
        elif reseed:  # One fix after the report, so that the report is seen.
            self._trusted = fix
            self._enter(now, State.SEARCHING, gap)

    def _amcl_needs_no_seed(self, fix: Fix) -> bool:
        """As when this node restarts beside a healthy AMCL."""
        if self._amcl.fix is None or self._deadline is not None or self._delivery.attempts:
            return False
        converged = np.diag(self._amcl.fix.covariance)[:2].max() <= self.settings.agreement_m**2
        return converged and self._amcl.fits(fix, self.settings, 2.0)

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
                self._evidence.restart()
                state = State.UNVERIFIED if self._interrupted in _AT_EASE else self._interrupted
                self._enter(now, state, f"could not relocalize: {self.detail}")

    def _start_search(self, now: float, detail: str) -> None:
        self._evidence.restart()
        self._delivery.restart()
        self._trusted, self._interrupted, self._pacing.state_since = None, None, now
        self._enter(now, State.SEARCHING, detail)

    def _localized(self, now: float, fix: Fix, detail: str) -> None:
        self._evidence.vouch(fix)
        self._delivery.restart()
        self._confirmed_stamp = self._seen
        self.verification.confirm(now)
        self._trusted, self._yielding, self._confirmed_last, self.found_floor = None, False, True, fix.floor
        self._enter(now, State.LOCALIZED, detail)
        self._answer(True, detail)

    def _agreed(self, now: float, fix: Fix, detail: str) -> None:
        """A view fits AMCL's pose, without confirming it."""
        self._evidence.vouch(fix)
        if self.state is State.DISAGREEING and not self._yielding:
            self._enter(now, State.LOCALIZED if self.verification.holds(self.settings) else State.UNVERIFIED, detail)

    def _disagree(self, now: float, detail: str) -> None:
        if self.state is not State.KIDNAPPED:
            self._enter(now, State.DISAGREEING, detail)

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
