"""Drives of a differential-drive robot, with exact truth and drifting odometry."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import invert, planar_pose, yaw_rad

TICK_HZ = 20
_SPEED_M_S = 0.4
_TURN_RAD_S = 0.55
_ARRIVED_M = 0.35

Route = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Drive:
    """One row per tick."""

    map_from_base: Array
    odom_from_base: Array
    covered: Array
    """Whether the lens is covered."""

    def __len__(self) -> int:
        return len(self.map_from_base)

    def __getitem__(self, ticks: slice) -> "Drive":
        return Drive(self.map_from_base[ticks], self.odom_from_base[ticks], self.covered[ticks])

    @property
    def duration_s(self) -> float:
        return len(self) / TICK_HZ

    @property
    def kidnaps_s(self) -> list[float]:
        """When the robot arrives somewhere that it cannot have driven to."""
        steps = np.linalg.norm(np.diff(self.map_from_base[:, :3, 3], axis=0), axis=1)
        return ((np.flatnonzero(steps > 5 * _SPEED_M_S / TICK_HZ) + 1) / TICK_HZ).tolist()

    def then(self, other: "Drive") -> "Drive":
        """This drive, then the other. Odometry does not notice a jump between them: that is a kidnap."""
        odometry = self.odom_from_base[-1] @ invert(other.odom_from_base[0]) @ other.odom_from_base
        return Drive(
            np.concatenate([self.map_from_base, other.map_from_base]),
            np.concatenate([self.odom_from_base, odometry]),
            np.concatenate([self.covered, other.covered]),
        )

    def with_lens_covered(self, start_s: float, end_s: float) -> "Drive":
        seconds = np.arange(len(self)) / TICK_HZ
        return replace(self, covered=self.covered | ((seconds >= start_s) & (seconds < end_s)))


def stand(x: float, y: float, heading_rad: float, duration_s: float) -> Drive:
    ticks = round(duration_s * TICK_HZ)
    truth = np.tile(planar_pose(x, y, heading_rad), (ticks, 1, 1))
    return Drive(truth, np.tile(np.eye(4), (ticks, 1, 1)), np.zeros(ticks, bool))


def follow(route: Route, seed: int = 0) -> Drive:
    """Drive from the first waypoint past the others, rounding gentle corners and turning on the spot at sharp ones."""
    x, y = route[0]
    heading = math.atan2(route[1][1] - y, route[1][0] - x)
    states = [(x, y, heading)]
    for goal_x, goal_y in route[1:]:
        while math.hypot(goal_x - x, goal_y - y) > _ARRIVED_M:
            bearing = math.remainder(math.atan2(goal_y - y, goal_x - x) - heading, math.tau)
            step = _SPEED_M_S * max(math.cos(bearing), 0.0) ** 2 / TICK_HZ
            heading += max(-_TURN_RAD_S, min(_TURN_RAD_S, 2.5 * bearing)) / TICK_HZ
            x, y = x + step * math.cos(heading), y + step * math.sin(heading)
            states.append((x, y, heading))
    truth = np.array([planar_pose(*state) for state in states])
    return Drive(truth, _odometry(truth, np.random.default_rng(seed)), np.zeros(len(truth), bool))


def _odometry(truth: Array, rng: np.random.Generator) -> Array:
    """Wheels 1.5% too large and slightly unequal, a track 2% too narrow, and slip."""
    poses = [np.eye(4)]
    for step in invert(truth[:-1]) @ truth[1:]:
        metres, turn = step[:2, 3] * rng.normal(1.015, 0.03), yaw_rad(step) * rng.normal(1.02, 0.03)
        poses.append(poses[-1] @ planar_pose(metres[0], metres[1], turn + metres[0] * rng.normal(0.006, 0.03)))
    return np.array(poses)
