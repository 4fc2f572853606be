"""One episode of kidnaps.py: the real tracker and hand-off policy, in simulated time."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.transforms import invert, planar_pose, separation, yaw_rad
from dmt_loc_ros.demo.drives import TICK_HZ, Drive
from dmt_loc_ros.handoff import Handoff, HandoffSettings, State
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.tracking.priors import Prior
from dmt_loc_ros.tracking.tracker import Tracker

WRONG = (1.0, 30.0)
"""Metres and degrees."""
_CAMERA_TICKS, _GLANCE_TICKS = 2, 6
_LOAD_S = 0.3
"""For map_server to load another floor's grid."""


@dataclass(frozen=True)
class Case:
    """What was drawn for an episode."""

    number: int
    kind: str
    place: str
    view: str
    motion: str


@dataclass(frozen=True)
class Script(ABC):
    """What happens in an episode, and what the robot's sensors make of it."""

    case: Case
    drive: Drive
    onset_s: float
    """The first frame, or the kidnap. A lens that is covered then counts from when it is uncovered."""
    priors: Sequence[Prior]

    def floor(self, tick: int) -> str:
        return ""

    @abstractmethod
    def frames(self, tick: int) -> list[Frame]: ...

    def has_new_image(self, tick: int) -> bool:
        return True

    def scan(self, tick: int) -> Scan | None:
        return None


@dataclass
class Result:
    case: Case
    delay_s: float | None = None
    """From the onset to the first right seed after the start or the kidnap. The laser may be ahead of the onset."""
    seed_errors: list[tuple[float, float]] = field(default_factory=list)
    """A seed on the wrong floor is infinitely far off."""
    kidnaps_reported: int = 0
    falsely_localized: tuple[float, float] = 0.0, 0.0
    """The most seconds of driving, and metres, in a row with the state `localized` and AMCL over 1 m off."""
    query_costs_s: list[float] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    wrong_fixes: list[str] = field(default_factory=list)
    detail: str = ""

    def note(self, estimate: Estimate, cost_s: float, floor: str, truth: Pose) -> None:
        self.query_costs_s.append(cost_s)
        self.answers.append(estimate.reason.value if estimate.reason else estimate.basis.value)
        right = not estimate.accepted or (estimate.floor == floor and within(estimate.pose, truth, *WRONG))
        if not right and self.answers[-1] != "odometry":
            taken = f"{estimate.floor} {describe(estimate.pose)}"
            self.wrong_fixes.append(f"{self.answers[-1]}: {floor} {describe(truth)} taken for {taken}")


class ModelAmcl:
    """Not AMCL. Within 0.5 m and 20 degrees it tracks the truth, give or take 4 cm and 1 degree; else it drifts.

    It tracks on the wrong floor too, since all have one plan.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.map_from_odom: Pose | None = None
        self._updated_at: Pose | None = None

    def seed(self, pose: Pose, odometry: Pose) -> None:
        self.map_from_odom, self._updated_at = pose @ invert(odometry), None

    def update(self, truth: Pose, odometry: Pose) -> Pose | None:
        if self.map_from_odom is None or (
            self._updated_at is not None and within(odometry, self._updated_at, 0.25, 11)
        ):
            return None
        pose = self.map_from_odom @ odometry
        if self._updated_at is not None and within(pose, truth, 0.5, 20):
            pose = truth @ planar_pose(*self._rng.normal(0, [0.04, 0.04, np.radians(1)]))
        self.map_from_odom, self._updated_at = pose @ invert(odometry), odometry
        return pose


class Simulation:
    """A query's answer arrives after `latency_s` or, without one, after the CPU time that it took on all threads."""

    def __init__(self, episode: Script, tracker: Tracker, latency_s: float | None) -> None:
        self._episode, self._tracker, self._latency_s, self._result = episode, tracker, latency_s, Result(episode.case)
        self._handoff = Handoff(HandoffSettings(reseed_after_kidnap=True))
        self._amcl = ModelAmcl(np.random.default_rng([episode.case.number, 1]))
        self._pending: tuple[float, Estimate, Pose] | None = None
        self._loaded_at: float | None = None
        self._false = np.zeros(2)
        self._load(next(iter(tracker.floors)))
        tracker.forget()

    def run(self) -> Result:
        episode, handoff, result = self._episode, self._handoff, self._result
        for tick in range(len(episode.drive)):
            self._step(tick)
            if episode.case.kind != "healthy" and result.delay_s is not None and handoff.state is State.LOCALIZED:
                break
        result.kidnaps_reported, result.detail = handoff.kidnaps, f"{handoff.state.value}: {handoff.detail}"
        return result

    def _step(self, tick: int) -> None:
        episode, handoff, now = self._episode, self._handoff, tick / TICK_HZ
        truth, odometry = episode.drive.map_from_base[tick], episode.drive.odom_from_base[tick]
        handoff.on_odometry(now, odometry)
        if (belief := self._amcl.update(truth, odometry)) is not None:
            handoff.on_amcl(now, now, belief, 0.01 * np.eye(6), odometry)
        if tick % _CAMERA_TICKS:
            return
        answered = self._pending is not None and now >= self._pending[0]
        if answered:
            handoff.on_estimate(now, *self._pending[1:])
            self._pending = None
        asks = self._pending is None and handoff.wants_image(now)
        if episode.has_new_image(tick) and (answered or asks or handoff.wanted_floor or tick % _GLANCE_TICKS == 0):
            frames = episode.frames(tick)
            handoff.on_glance(now, {frame.names.camera: Glance.at(frame.read_image()) for frame in frames}, odometry)
            if scan := episode.scan(tick):
                handoff.odometry.add_scan(now, scan, odometry)
            self._deliver(tick)
            if self._pending is None and handoff.wants_image(now):
                self._query(tick, frames, scan)
        else:
            self._deliver(tick)
        self._count_false_time(tick)

    def _query(self, tick: int, frames: list[Frame], scan: Scan | None) -> None:
        episode, started = self._episode, time.process_time()
        moment = Moment(tuple(map(self._tracker.corrected, frames)))
        estimate = self._tracker.update(moment, scan, episode.priors, self._handoff.hints)
        cost_s = time.process_time() - started
        self._result.note(estimate, cost_s, episode.floor(tick), episode.drive.map_from_base[tick])
        due = tick / TICK_HZ + (cost_s if self._latency_s is None else self._latency_s)
        self._pending = due, estimate, episode.drive.odom_from_base[tick]

    def _deliver(self, tick: int) -> None:
        episode, handoff, result, now = self._episode, self._handoff, self._result, tick / TICK_HZ
        if floor := handoff.wanted_floor:
            self._loaded_at = self._loaded_at or now + _LOAD_S
            if now >= self._loaded_at:
                self._load(floor)
        if seed := handoff.poll(now, listener=True):
            self._amcl.seed(seed.pose, episode.drive.odom_from_base[tick])
            metres, degrees = separation(seed.pose, episode.drive.map_from_base[tick])
            result.seed_errors.append(
                (float(metres) if handoff.floor == episode.floor(tick) else np.inf, float(degrees))
            )
            due = now >= episode.onset_s or episode.drive.covered[tick]
            if result.delay_s is None and due and np.less_equal(result.seed_errors[-1], WRONG).all():
                result.delay_s = max(now - episode.onset_s, 0.0)

    def _load(self, floor: str) -> None:
        self._loaded_at = None
        self._handoff.on_grid(self._tracker.floors[floor].grid, [floor] if floor else None)

    def _count_false_time(self, tick: int) -> None:
        drive, handoff, false = self._episode.drive, self._handoff, False
        if handoff.state is State.LOCALIZED and self._amcl.map_from_odom is not None:
            off_m = separation(self._amcl.map_from_odom @ drive.odom_from_base[tick], drive.map_from_base[tick])[0]
            false = off_m > WRONG[0] or handoff.floor != self._episode.floor(tick)
        metres, degrees = separation(drive.odom_from_base[max(tick - _CAMERA_TICKS, 0)], drive.odom_from_base[tick])
        self._false = false * np.add(self._false, [_CAMERA_TICKS / TICK_HZ * (metres + degrees > 1e-6), metres])
        self._result.falsely_localized = tuple(np.maximum(self._result.falsely_localized, self._false).tolist())


def within(a: Pose, b: Pose, metres: float, degrees: float) -> bool:
    return bool(np.all(np.less_equal(separation(a, b), (metres, degrees))))


def describe(pose: Pose) -> str:
    return f"({pose[0, 3]:.3f}, {pose[1, 3]:.3f}, {yaw_rad(pose):.3f} rad)"
