"""Search, seed once, confirm, then watch."""

from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Covariance, Pose
from dmt_loc_ros.core.estimate import Estimate, Hypothesis, Reason
from dmt_loc_ros.handoff.delivery import Delivery
from dmt_loc_ros.handoff.evidence import Evidence
from dmt_loc_ros.handoff.fix import Fix
from dmt_loc_ros.handoff.grid import OccupancyGrid
from dmt_loc_ros.handoff.odometry import Odometry
from dmt_loc_ros.handoff.seed import Seed, objection
from dmt_loc_ros.handoff.settings import HandoffSettings
from dmt_loc_ros.handoff.state import Outcome, State

_WATCHING = (State.LOCALIZED, State.OPERATOR, State.DISAGREEING, State.KIDNAPPED)
_EAGER_S = 30.0
_PATIENT_PERIOD_S = 1.0
"""The pause between queries once a question has stayed open for `_EAGER_S`."""
_FRESH_S = 2.0
"""A fix older than this seeds nothing: the robot may have been carried since."""


class Handoff:
    """Not thread-safe. `now` is any clock that does not run backwards; stamps are the robot's."""

    def __init__(self, settings: HandoffSettings) -> None:
        self.settings = settings
        self.outcome: Outcome | None = None
        """Of the last `relocalize`; None while that is under way."""
        self.kidnaps = 0
        self._grid: OccupancyGrid | None = None
        self._delivery = Delivery(settings)
        self._deadline: float | None = None
        self.reset()

    def reset(self) -> None:
        """Search afresh, as in a new map or after time has jumped back."""
        self._answer(False, "interrupted by a change of map or of time")
        self.state, self.detail = State.SEARCHING, "waiting for an image"
        self._odometry, self._evidence = Odometry(), Evidence(self.settings)
        self._delivery.restart()
        self._amcl: Fix | None = None
        self._trusted: Fix | None = None
        self._interrupted: State | None = None
        self._entered: float | None = None
        self._looked = -np.inf
        self._yielding = self._had_listener = self._lost_listener = False

    def on_grid(self, grid: OccupancyGrid) -> None:
        self._grid = grid

    def on_odometry(self, stamp: float, odom_from_base: Pose) -> None:
        first = self._odometry.stamp is None
        self._odometry.update(stamp, odom_from_base)
        if first and self._odometry.stamp is not None:  # What came before was tied to no real reading.
            self._evidence, self._trusted = Evidence(self.settings), None
            self._amcl = self._amcl and replace(self._amcl, odom_from_base=odom_from_base)
            self._delivery.tie_to(odom_from_base)

    def wants_image(self, now: float) -> bool:
        settings = self.settings
        period = settings.search_period_s
        idle = self.state is State.KIDNAPPED and not self._may_reseed
        if idle or self.state in (State.LOCALIZED, State.OPERATOR, State.UNCONFIRMED):
            period = settings.watch_period_s
        elif self.state is State.WAITING_FOR_AMCL or (self._entered is not None and now - self._entered > _EAGER_S):
            period = max(period, min(_PATIENT_PERIOD_S, settings.watch_period_s))
        return now - self._looked >= period

    def on_estimate(self, now: float, estimate: Estimate, odom_from_base: Pose | None) -> None:
        """An answer for the base, with odometry at the image's time."""
        self._looked, self._trusted = now, None
        self._entered = now if self._entered is None else self._entered
        if odom_from_base is None:
            odom_from_base = self._odometry.near(estimate.stamp)
        else:
            self.on_odometry(estimate.stamp, odom_from_base)
        places = [] if odom_from_base is None else _places(estimate, odom_from_base)
        problem = self._problem(estimate, places)
        if problem is None:
            fix = self._weigh_accepted(now, places[0])
        else:
            fix = self._weigh_ambiguous(now, places) if estimate.reason is Reason.AMBIGUOUS and places else None
        if fix is not None:
            (self._dispute if self.state in _WATCHING else self._search)(now, fix)
        elif problem is not None and self.state in (State.SEARCHING, State.WAITING_FOR_AMCL):
            self._enter(now, State.SEARCHING, problem)

    def on_amcl(
        self, now: float, stamp: float, pose: Pose, covariance: Covariance, odom_from_base: Pose | None
    ) -> None:
        """An `amcl_pose`. AMCL publishes after any motion, so the newest odometry can stand in for a missing one."""
        if odom_from_base is not None:
            self.on_odometry(stamp, odom_from_base)
        amcl = Fix(stamp, pose, covariance, self._odometry.odom_from_base if odom_from_base is None else odom_from_base)
        if not amcl.finite:
            return
        silent, self._amcl = self._amcl is None, amcl
        if self._delivery.confirmed_by(amcl):
            self._localized(now, amcl, f"AMCL took the seed, and is at {amcl}")
        elif silent and self.state is State.UNCONFIRMED:
            self._start_search(now, "AMCL has come up somewhere else")

    def on_operator_pose(self, now: float, pose: Pose | None = None) -> None:
        """A message on `initialpose`. Given its pose, our own seeds and BasicNavigator's default are told apart."""
        if pose is not None and self._delivery.is_echo(pose):
            return
        self._amcl = None
        if pose is not None and np.array_equal(pose, np.eye(4)):
            self._start_search(now, "something reset AMCL to the origin, as BasicNavigator does by default")
            return
        self._answer(False, "an operator set the pose meanwhile")
        self._evidence, self._trusted, self._yielding = Evidence(self.settings), None, True
        self._delivery.restart()
        self._enter(now, State.OPERATOR, "an operator set the pose")

    def relocalize(self, now: float) -> None:
        """Search and seed, whatever AMCL believes. `outcome` follows within `relocalize_timeout_s`."""
        if self._deadline is None:
            self.outcome, self._deadline = None, now + self.settings.relocalize_timeout_s
            watching = self.state if self.state in _WATCHING else None
            self._start_search(now, "waiting for an image")
            self._interrupted = watching

    def poll(self, now: float, listener: bool) -> Seed | None:
        """Call often, and publish what it returns. `listener`: someone else subscribes to `initialpose`."""
        self._track_listener(now, listener)
        self._expire_request(now)
        if self.state in _WATCHING or self._delivery.awaiting_answer(now):
            return None
        if self._delivery.exhausted:
            advice = "check that it is active, gets scans, and has our frames"
            self._enter(now, State.UNCONFIRMED, f"AMCL confirmed none of {self._delivery.attempts} seeds; {advice}")
            return None
        if self._trusted is None or now - self._looked > _FRESH_S:
            return None
        fix = self._odometry.carry(self._trusted)
        if problem := objection(fix, self._grid):
            self._enter(now, State.SEARCHING, problem)
        elif not listener:
            self._enter(now, State.WAITING_FOR_AMCL, f"found {fix}, but nothing subscribes to initialpose; start AMCL")
        else:
            self._interrupted, self._yielding = None, False
            self._enter(now, State.SEEDED, f"sent {fix} on initialpose, and amcl_pose has not confirmed it")
            return self._delivery.send(now, fix)
        return None

    def _problem(self, estimate: Estimate, places: list[Fix]) -> str | None:
        if estimate.reason is not None:
            return estimate.reason.explanation
        if not places:
            return "there is no odometry at the image's time; check that both run, and on one clock (use_sim_time)"
        return objection(places[0], self._grid)

    def _weigh_accepted(self, now: float, fix: Fix) -> Fix | None:
        """The fix, if it may call for a seed."""
        if self.state in _WATCHING and self._fits_amcl(fix):
            self._localized(now, fix, f"AMCL agrees with the camera at {fix}")
            return None
        self._evidence.add(now, fix)
        return fix

    def _weigh_ambiguous(self, now: float, places: list[Fix]) -> Fix | None:
        """The place that earlier fixes single out, if it may call for a seed."""
        if self.state in _WATCHING and self._amcl is not None:
            fitting = next(filter(self._fits_amcl, places), None)
            if fitting is None:
                self._disagree(now, "the view fits several places, and AMCL's is not among them")
            else:
                self._evidence.vouch(fitting)
                if self.state is State.DISAGREEING and not self._yielding:
                    self._enter(now, State.LOCALIZED, "the view fits several places, AMCL's among them")
        return self._evidence.add_ambiguous(now, places)

    def _search(self, now: float, fix: Fix) -> None:
        lacking = self._evidence.lacking_for_seed()
        if lacking is None and self._amcl_needs_no_seed(fix):
            self._localized(now, fix, f"AMCL is already at {fix}")
        elif lacking is None:
            self._trusted = fix
        elif not self._delivery.attempts:
            self._enter(now, State.SEARCHING, lacking)

    def _dispute(self, now: float, fix: Fix) -> None:
        if self._amcl is None:
            return
        gap = "the camera puts the robot {:.1f} m and {:.0f} deg from AMCL's pose".format(*self._amcl.gap(fix))
        lacking = self._evidence.lacking_for_kidnap()
        if lacking is not None:
            self._disagree(now, f"{gap}; {lacking}")
        elif self.state is not State.KIDNAPPED:
            self.kidnaps += 1
            self._enter(now, State.KIDNAPPED, gap + ("" if self._may_reseed else "; call ~/relocalize to seed it"))
        elif self._may_reseed:  # One fix after the report, so that the report is seen.
            self._trusted = fix
            self._enter(now, State.SEARCHING, gap)

    def _fits_amcl(self, fix: Fix, strictness: float = 1.0) -> bool:
        """AMCL's own spread excuses nothing: a filter that is lost is vague too."""
        metres, degrees = self.settings.agreement_m / strictness, self.settings.agreement_deg / strictness
        return self._amcl is not None and replace(self._amcl, covariance=np.zeros((6, 6))).agrees(fix, metres, degrees)

    def _amcl_needs_no_seed(self, fix: Fix) -> bool:
        """As when this node restarts beside a healthy AMCL."""
        if self._amcl is None or self._deadline is not None or self._delivery.attempts:
            return False
        return np.diag(self._amcl.covariance)[:2].max() <= self.settings.agreement_m**2 and self._fits_amcl(fix, 2.0)

    @property
    def _may_reseed(self) -> bool:
        return self.settings.reseed_after_kidnap and not self._yielding

    def _track_listener(self, now: float, listener: bool) -> None:
        if listener and self._lost_listener:
            self._amcl = None
            self._start_search(now, "AMCL has restarted")
        self._had_listener |= listener
        self._lost_listener = self._had_listener and not listener

    def _expire_request(self, now: float) -> None:
        if self._deadline is not None and now >= self._deadline:
            self._answer(False, self.detail)
            if self._interrupted is not None:  # A request that has failed must not seed later, unasked.
                self._evidence.restart()
                self._enter(now, self._interrupted, f"could not relocalize: {self.detail}")

    def _start_search(self, now: float, detail: str) -> None:
        self._evidence.restart()
        self._delivery.restart()
        self._trusted, self._interrupted, self._entered = None, None, now
        self._enter(now, State.SEARCHING, detail)

    def _localized(self, now: float, fix: Fix, detail: str) -> None:
        self._evidence.vouch(fix)
        self._delivery.restart()
        self._trusted, self._yielding = None, False
        self._enter(now, State.LOCALIZED, detail)
        self._answer(True, detail)

    def _disagree(self, now: float, detail: str) -> None:
        if self.state is not State.KIDNAPPED:
            self._enter(now, State.DISAGREEING, detail)

    def _enter(self, now: float, state: State, detail: str) -> None:
        if state is not self.state:
            self._entered = now
        self.state, self.detail = state, detail

    def _answer(self, success: bool, message: str) -> None:
        if self._deadline is not None:
            self.outcome, self._deadline = Outcome(success, message), None


def _places(estimate: Estimate, odom_from_base: Pose) -> list[Fix]:
    if estimate.pose is None or estimate.covariance is None:
        return []
    hypotheses = (Hypothesis(estimate.pose, estimate.covariance), *estimate.rivals)
    among = estimate.among_look_alikes
    return [Fix(estimate.stamp, place.pose, place.covariance, odom_from_base, among) for place in hypotheses]
