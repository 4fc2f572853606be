"""What it takes to act on the belief's pose, whether that seeds AMCL or takes its place."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.belief.disturbances import OdometryResets, SceneChanges
from dmt_loc_ros.belief.hints import Hints
from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Basis, Estimate, Reason
from dmt_loc_ros.core.fix import Fix, fixes_of
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.handoff.odometry import Odometry
from dmt_loc_ros.handoff.pacing import Pacing
from dmt_loc_ros.handoff.seed import objection
from dmt_loc_ros.handoff.settings import HandoffSettings
from dmt_loc_ros.handoff.state import Outcome, State
from dmt_loc_ros.handoff.verification import Verification
from dmt_loc_ros.laser.grid import OccupancyGrid

SENSES = {Basis.VIEW: "camera", Basis.LASER: "laser"}
"""The bases that confirm a pose afresh."""
_FRESH_S = 2.0
"""A fix older than this starts nothing: the robot may have been carried since."""


@dataclass(frozen=True)
class _Streak:
    """Frames in a row at which the belief has accepted one place."""

    first: Fix
    since: float
    frames: int


class Policy(ABC):
    """Not thread-safe. `now` is any clock that does not run backwards; stamps are the robot's."""

    def __init__(self, settings: HandoffSettings) -> None:
        self.settings = settings
        self.outcome: Outcome | None = None
        """Of the last `relocalize`; None while that is under way."""
        self.kidnaps = 0
        self.floor = ""
        """Nav2's, as far as that is known. Empty where there is one map."""
        self.found_floor: str | None = None
        """The floor of the last pose that was fit to act on, or that confirmed the one in use."""
        self._grid: OccupancyGrid | None = None
        self._floors_of_grid: Sequence[str] | None = None
        self._deadline: float | None = None
        self._streak: _Streak | None = None
        self._trusted: Fix | None = None
        """The pose to act on."""
        self._restarts, self._unheard = 0, ""
        self.reset()

    @property
    @abstractmethod
    def trusted_pose(self) -> Fix | None:
        """The pose that the robot navigates by, at the newest odometry, unless something speaks against it."""

    @property
    @abstractmethod
    def hints(self) -> Hints:
        """For the next query."""

    @abstractmethod
    def wants_image(self, now: float) -> bool: ...

    @abstractmethod
    def on_estimate(self, now: float, estimate: Estimate, odom_from_base: Pose | None) -> None:
        """What the belief says of the base, with odometry at the image's time."""

    @abstractmethod
    def relocalize(self, now: float) -> None:
        """Search afresh, whatever is believed. `outcome` follows within `relocalize_timeout_s`."""

    def reset(self) -> None:
        """Search afresh, as in a new map or after time has jumped back."""
        self._answer(False, "interrupted by a change of map or of time")
        self.state, self.detail = State.SEARCHING, "waiting for an image"
        self.odometry, self.verification, self._pacing = Odometry(), Verification(), Pacing()
        self._changes, self._resets = SceneChanges(), OdometryResets()
        self._forget()
        self._seen = self._glanced_at = -np.inf
        self._latency_s = 0.0

    def configure(self, settings: HandoffSettings) -> None:
        self.settings = settings

    @property
    def wanted_floor(self) -> str:
        """Whose grid Nav2 needs before it can have the pose."""
        return self._trusted.floor if self._trusted and self.state is State.CHANGING_FLOOR else ""

    def on_grid(self, grid: OccupancyGrid | None, floors: Sequence[str] | None = None) -> None:
        """Nav2's grid. Given the floors that it belongs to, only poses on those are acted on."""
        self._grid, self._floors_of_grid = grid, floors
        if floors is not None and self.floor not in floors:
            self._set_floor(next(iter(floors), ""))
            self.verification.revoke()

    def await_laser(self, unheard: str) -> None:
        """Names what the robot has to check a pose with, but has not yet delivered. Nothing starts without it."""
        if self._unheard and not unheard:
            self._forget()
        self._unheard = unheard

    def on_odometry(self, stamp: float, odom_from_base: Pose) -> None:
        before = self.odometry.stamp
        self.odometry.update(stamp, odom_from_base)
        if self.odometry.stamp != before and (self._resets.see(stamp, odom_from_base) or before is None):
            self._on_new_odometry(first=before is None)

    def on_glance(self, stamp: float, glances: Mapping[str, Glance], odom_from_base: Pose | None) -> None:
        """At each camera's newest image, also between queries."""
        odometry = self.odometry.odom_from_base if odom_from_base is None else odom_from_base
        self._pacing.hurry |= self._changes.see(stamp, glances, odometry) and not self._changes.covered
        self._glanced_at = stamp

    @abstractmethod
    def _on_new_odometry(self, first: bool) -> None:
        """Its readings have begun, or have been reset."""

    @abstractmethod
    def _set_floor(self, floor: str) -> None: ...

    def _places(self, now: float, estimate: Estimate, odom_from_base: Pose | None) -> list[Fix]:
        """Takes note of an estimate. Returns its accepted pose, or those between which the belief cannot choose."""
        self._trusted, self._latency_s, self._seen = None, estimate.latency_ms / 1e3, estimate.stamp
        self._pacing.looked(now, estimate.stamp >= self._changes.last)
        exposed = estimate.stamp + estimate.time_offset_s
        if odom_from_base is None:
            odom_from_base = self.odometry.near(exposed)
        else:
            self.on_odometry(exposed, odom_from_base)
        shown = estimate.accepted or estimate.reason is Reason.AMBIGUOUS
        return fixes_of(estimate, odom_from_base) if shown and odom_from_base is not None else []

    def _problem(self, estimate: Estimate, places: list[Fix]) -> str | None:
        if estimate.reason is not None:
            return estimate.explanation
        if not places:
            return "there is no odometry at the image's time; check that both run, and on one clock (use_sim_time)"
        return objection(places[0], self._grid if places[0].floor == self.floor else None)

    def _extend_streak(self, now: float, fix: Fix | None, estimate: Estimate) -> None:
        """`fix` is the accepted pose, if there is one. A frame that is too weak alone counts from a new viewpoint."""
        streak, tolerance = self._streak, (self.settings.agreement_m, self.settings.agreement_deg)
        if fix and streak and streak.first.agrees(fix, *tolerance):
            moved = bool(np.greater(streak.first.travel(fix.odom_from_base), tolerance).any())
            counts = estimate.basis in SENSES or (estimate.confirmed and moved)
            self._streak = replace(streak, frames=streak.frames + counts)
        else:
            self._streak = _Streak(fix, now, 1) if fix and estimate.confirmed else None

    @property
    def _borne_out(self) -> bool:
        return self._streak is not None and self._streak.frames >= 2

    def _outdated(self, now: float, fix: Fix) -> str:
        """Why so. A slow computer's fix is as good as new while the robot stands, and its view stays the same."""
        if self._changes.last > self._seen:
            return "the view changed after the last fix, so the robot may have been moved"
        waited_s, newest = now - self._pacing.looked_at, self.odometry.stamp or max(fix.stamp, self._glanced_at)
        age_s = max(waited_s + self._latency_s, newest - fix.stamp)
        watched = self._glanced_at > max(fix.stamp, newest - _FRESH_S)
        stale = waited_s > _FRESH_S or (age_s > _FRESH_S and (self.verification.moving or not watched))
        return f"the last fix is over {_FRESH_S:g} s old; if queries are that slow, stand still" * bool(stale)

    def _passes(self, now: float, fix: Fix) -> bool:
        """The checks against the grid and the scan. If it fails one, the state says so."""
        self.found_floor = fix.floor
        if self._floors_of_grid is not None and fix.floor not in self._floors_of_grid:
            self._enter(now, State.CHANGING_FLOOR, f"found {fix}, but Nav2 has another floor's grid")
        elif problem := objection(fix, self._grid, self.odometry.scan_at(fix.stamp, fix.odom_from_base)):
            self._enter(now, State.SEARCHING, problem)
        elif self._unheard:
            advice = "; without a laser, set use_scan to false" * ("scan" in self._unheard)
            self._enter(now, State.SEARCHING, f"found {fix}, but waits for {self._unheard} to check it{advice}")
        else:
            return True
        return False

    def _forget(self) -> None:
        """And have the belief do so too."""
        self._streak, self._trusted, self._restarts = None, None, self._restarts + 1

    def _enter(self, now: float, state: State, detail: str) -> None:
        if state is not self.state:
            self._pacing.state_since = now
        self.state, self.detail = state, detail

    def _answer(self, success: bool, message: str) -> None:
        if self._deadline is not None:
            self.outcome, self._deadline = Outcome(success, message), None
