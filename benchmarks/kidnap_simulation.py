"""One episode of kidnaps.py: the real localizer and hand-off policy, in simulated time."""

import time
from dataclasses import dataclass, field, replace

import numpy as np
from kidnap_episodes import Episode

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.transforms import invert, planar_pose, separation, yaw_rad
from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.drives import TICK_HZ
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.handoff import Handoff, HandoffSettings, State
from dmt_loc_ros.localization.localizer import Localizer

WRONG = (1.0, 30.0)
"""Metres and degrees."""
_CAMERA_TICKS = 2
_FRAMES_PER_VIEW = 3
"""A standing robot, or a covered lens, gives this many noisy frames in turn, whose answers are reused."""


@dataclass
class Result:
    delay_s: float | None = None
    """From the onset to the first right seed after it."""
    seed_errors: list[tuple[float, float]] = field(default_factory=list)
    kidnaps_reported: int = 0
    query_costs_s: list[float] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    wrong_fixes: list[str] = field(default_factory=list)
    detail: str = ""

    def note(self, estimate: Estimate, cost_s: float, truth: Pose) -> None:
        self.query_costs_s.append(cost_s)
        self.answers.append(estimate.reason.value if estimate.reason else "accepted")
        if estimate.accepted and not within(estimate.pose, truth, *WRONG):
            self.wrong_fixes.append(f"{describe(truth)} taken for {describe(estimate.pose)}")


class ModelAmcl:
    """Not AMCL. Within 0.5 m and 20 degrees it tracks the truth, give or take 4 cm and 1 degree; else it drifts."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._map_from_odom: Pose | None = None
        self._updated_at: Pose | None = None

    def seed(self, pose: Pose, odometry: Pose) -> None:
        self._map_from_odom, self._updated_at = pose @ invert(odometry), None

    def update(self, truth: Pose, odometry: Pose) -> Pose | None:
        if self._map_from_odom is None or (
            self._updated_at is not None and within(odometry, self._updated_at, 0.25, 11)
        ):
            return None
        pose = self._map_from_odom @ odometry
        if self._updated_at is not None and within(pose, truth, 0.5, 20):
            pose = truth @ planar_pose(*self._rng.normal(0, [0.04, 0.04, np.radians(1)]))
        self._map_from_odom, self._updated_at = pose @ invert(odometry), odometry
        return pose


def within(a: Pose, b: Pose, metres: float, degrees: float) -> bool:
    return bool(np.all(np.less_equal(separation(a, b), (metres, degrees))))


def simulate(episode: Episode, localizer: Localizer, latency_s: float | None) -> Result:
    """A query's answer arrives after `latency_s` or, without one, after the CPU time that it took on all threads."""
    rng, drive, result = np.random.default_rng([episode.number, 1]), episode.drive, Result()
    handoff, amcl = Handoff(HandoffSettings(reseed_after_kidnap=True)), ModelAmcl(rng)
    handoff.on_grid(occupancy_grid())
    pending: tuple[float, Estimate, Pose] | None = None
    answers: dict[tuple[bytes, int], tuple[Estimate, float]] = {}
    for tick, (truth, odometry) in enumerate(zip(drive.map_from_base, drive.odom_from_base, strict=True)):
        now = tick / TICK_HZ
        handoff.on_odometry(now, odometry)
        if (belief := amcl.update(truth, odometry)) is not None:
            handoff.on_amcl(now, now, belief, 0.01 * np.eye(6), odometry)
        if pending is not None and now >= pending[0]:
            handoff.on_estimate(now, *pending[1:])
            pending = None
        if pending is None and tick % _CAMERA_TICKS == 0 and handoff.wants_image(now):
            view = b"" if drive.covered[tick] else truth.tobytes(), len(result.answers) % _FRAMES_PER_VIEW
            if view not in answers:
                answers[view] = _query(episode, tick, localizer, rng)
            estimate, cost_s = answers[view]
            result.note(estimate, cost_s, truth)
            pending = now + (cost_s if latency_s is None else latency_s), replace(estimate, stamp=now), odometry
        if seed := handoff.poll(now, listener=True):
            amcl.seed(seed.pose, odometry)
            metres, degrees = separation(seed.pose, truth)
            result.seed_errors.append((float(metres), float(degrees)))
            if result.delay_s is None and now >= episode.onset_s and within(seed.pose, truth, *WRONG):
                result.delay_s = now - episode.onset_s
        if episode.kind != "healthy" and result.delay_s is not None and handoff.state is State.LOCALIZED:
            break
    result.kidnaps_reported, result.detail = handoff.kidnaps, f"{handoff.state.value}: {handoff.detail}"
    return result


def _query(episode: Episode, tick: int, localizer: Localizer, rng: np.random.Generator) -> tuple[Estimate, float]:
    truth = episode.drive.map_from_base[tick]
    image = robot.covered(rng) if episode.drive.covered[tick] else robot.photograph(truth, rng, light=episode.light)[0]
    if episode.view == "occluded":  # The same third throughout, so that waiting does not help.
        image = robot.occluded(image, np.random.default_rng([episode.number, 2]))
    started = time.process_time()
    estimate = localizer.localize(image, robot.CAMERA, tick / TICK_HZ).moved("base", invert(robot.BASE_FROM_CAMERA))
    return estimate, time.process_time() - started


def describe(pose: Pose) -> str:
    return f"({pose[0, 3]:.3f}, {pose[1, 3]:.3f}, {yaw_rad(pose):.3f} rad)"
