"""In place of AMCL: follow the belief's pose while it is sure, and give none once the robot is lost."""

from dataclasses import replace

import numpy as np

from dmt_loc_ros.belief.hints import Hints
from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.core.transforms import flattened, separation
from dmt_loc_ros.handoff.easing import EasedPose
from dmt_loc_ros.handoff.pacing import Pace
from dmt_loc_ros.handoff.policy import Policy
from dmt_loc_ros.handoff.settings import HandoffSettings
from dmt_loc_ros.handoff.state import State

LOOK_EVERY = 0.5, 40.0
"""The metres or degrees of motion after which tracking looks again."""
_CARRIED_IN_STEPS = 0.25, 10.0
"""Shorter ones would add up the jitter of a standing robot's odometry, and longer ones would cut corners."""
_CLICK = np.diag([0.2, 0.2, 0.01, 0.01, 0.01, np.radians(6)]) ** 2
"""The covariance of an operator's pose. RViz claims one that counts as lost, and BasicNavigator claims zero."""


class Navigation(Policy):
    def __init__(self, settings: HandoffSettings, max_sigma_m: float) -> None:
        self._max_sigma_m = max_sigma_m
        super().__init__(settings)

    def reset(self) -> None:
        self.eased: EasedPose | None = None
        """What to publish. None while the robot is lost."""
        self._fix: Fix | None = None
        self._doubted_since: float | None = None
        self._looked_from, self._lost, self._restarted_at = np.eye(4), "", -np.inf
        self._confirmed_stamp = -np.inf
        super().reset()

    @property
    def trusted_pose(self) -> Fix | None:
        vouched = self.state is not State.OPERATOR and self._doubted_since is None
        return self.odometry.carry(self._fix) if self._fix and vouched else None

    @property
    def hints(self) -> Hints:
        followed = self._fix if self._doubted_since is None else None
        return Hints(followed=followed, changed_at=self._changes.last, restarts=self._restarts)

    def wants_image(self, now: float) -> bool:
        pace = Pace.WAIT if self.state is State.CHANGING_FLOOR else Pace.SEARCH
        if self._fix and self._doubted_since is None:
            moved = np.greater(separation(self._looked_from, self.odometry.odom_from_base), LOOK_EVERY).any()
            pace = Pace.TRACK if moved else Pace.WATCH
        return self._pacing.due(now, pace, self.settings)

    def on_estimate(self, now: float, estimate: Estimate, odom_from_base: Pose | None) -> None:
        if estimate.stamp < self._restarted_at:
            return
        places = self._places(now, estimate, odom_from_base) * (odom_from_base is not None)
        self._looked_from = self.odometry.odom_from_base if odom_from_base is None else odom_from_base
        problem = self._problem(estimate, places)
        if self._fix:
            self._follow(now, self._fix, estimate, places, problem or "")
        if self._fix is None:
            self._extend_streak(now, None if problem else places[0], estimate)
            if not problem and self._borne_out:
                self._trusted = places[0]
            else:
                self._search(now, problem or "waiting for another frame to agree")

    def on_operator_pose(self, now: float, pose: Pose) -> None:
        """Exactly the origin is what BasicNavigator sends unasked, and is ignored."""
        if self.odometry.stamp is None or np.array_equal(pose, np.eye(4)):
            return
        self._answer(False, "an operator set the pose meanwhile")
        self._restart()
        given = Fix(self.odometry.stamp, flattened(pose), _CLICK, self.odometry.odom_from_base, self.floor)
        self._start(now, given, State.OPERATOR, "an operator set the pose")
        self.look_soon()

    def relocalize(self, now: float) -> None:
        if self._deadline is None:
            self.outcome, self._deadline = None, now + self.settings.relocalize_timeout_s
        self._restart()
        self._fix, self.eased, self._lost, self._pacing.state_since = None, None, "", now
        self._search(now, "waiting for an image")

    def await_laser(self, unheard: str) -> None:
        """A grid or a scan that comes late takes no pose away."""
        if self._fix is None:
            super().await_laser(unheard)

    def look_soon(self) -> None:
        self._pacing.hurry = True

    def poll(self, now: float) -> None:
        """Call often, and publish `eased`."""
        self.verification.advance(now, self.odometry.odom_from_base)
        if self._deadline is not None and now >= self._deadline:
            self._answer(False, self.detail)
        if self._fix:
            self._carry(now, self._fix)
        elif self._trusted and (why := self._outdated(now, self._trusted)):
            self._trusted = None
            self._search(now, why)
        elif self._trusted and self._passes(now, fix := self.odometry.carry(self._trusted)):
            self._start(now, fix, State.LOCALIZED, f"found {fix}")
            self._answer(True, self.detail)

    def _follow(self, now: float, own: Fix, estimate: Estimate, places: list[Fix], problem: str) -> None:
        fits = [own.agrees(place, self.settings.agreement_m, self.settings.agreement_deg) for place in places]
        if places and not any(fits):
            self.kidnaps += 1
            gap = "{:.1f} m and {:.0f} deg from its last pose".format(*own.gap(places[0]))
            where = gap if places[0].floor == own.floor else f"on {places[0].floor}"
            self._lose(now, f"the camera puts the robot {where}")
        elif estimate.accepted and places and places[0].finite:
            self._doubted_since, self._fix = None, places[0]
            assert self.eased is not None
            self.eased = self.eased.corrected(now, self.odometry.carry(places[0]))
            if estimate.confirmed:
                self._confirmed_stamp = estimate.stamp
                self.verification.confirm(now)
                self._enter(now, State.LOCALIZED, "following the map")
            elif self.state is not State.OPERATOR:
                self._enter(now, State.UNVERIFIED, f"only odometry carries the pose; {estimate.explanation}")
        elif self._confirmed_stamp < self._changes.last <= estimate.stamp:
            self._lose(now, f"the view has suddenly changed, and {problem}")
        else:
            self._doubted_since = now if self._doubted_since is None else self._doubted_since
            self._enter(now, State.UNVERIFIED, f"the pose is in doubt, since {problem}")

    def _carry(self, now: float, own: Fix) -> None:
        assert self.eased is not None
        fix = self.odometry.carry(own)
        if np.greater(own.travel(fix.odom_from_base), _CARRIED_IN_STEPS).any():
            self._fix = fix
        self.eased, variances = replace(self.eased, fix=fix), np.diag(fix.covariance)
        if self._doubted_since is not None and now - self._doubted_since > self.settings.kidnap_after_s:
            self._lose(now, self.detail)
        elif variances[:2].sum() > self._max_sigma_m**2 or variances[5] > np.radians(self.settings.agreement_deg) ** 2:
            self._lose(now, f"nothing has confirmed the pose over the last {self.verification.metres:.1f} m")
        elif self.state is State.LOCALIZED and not self.verification.holds(self.settings):
            self._enter(now, State.UNVERIFIED, "only odometry carries the pose")

    def _start(self, now: float, fix: Fix, state: State, detail: str) -> None:
        self._fix, self.eased, self._doubted_since = fix, EasedPose(fix), None
        self._trusted, self._streak, self._lost, self._looked_from = None, None, "", fix.odom_from_base
        self.floor, self.found_floor, self._confirmed_stamp = fix.floor, fix.floor, fix.stamp
        self.verification.confirm(now)
        self._enter(now, state, detail)

    def _lose(self, now: float, why: str) -> None:
        self._fix, self.eased, self._lost = None, None, why
        self._enter(now, State.LOST, why)

    def _search(self, now: float, detail: str) -> None:
        if self._lost:
            self._enter(now, State.LOST, self._lost if detail in self._lost else f"{self._lost}; {detail}")
        else:
            self._enter(now, State.SEARCHING, detail)

    def _restart(self) -> None:
        """A query that is under way still rests on the old belief."""
        self._forget()
        self._restarted_at = self.odometry.stamp or -np.inf

    def _on_new_odometry(self, first: bool) -> None:
        self._forget()
        if self._fix:
            self._restart()
            self._lose(self._pacing.looked_at, "odometry has jumped")

    def _set_floor(self, floor: str) -> None:
        self.floor = floor
        if self._fix:
            self._lose(self._pacing.looked_at, "Nav2 has been given another floor's grid")
