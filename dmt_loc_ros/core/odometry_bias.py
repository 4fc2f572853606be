"""The systematic errors of a robot's odometry, which a Kalman filter learns from its measured poses."""

from dataclasses import dataclass, field

import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.transforms import invert, planar_pose, yaw_rad

_SLIP, _SLIP_RAD_PER_M = 0.02, 0.02
"""The error that no learning removes: as a share of the distance and of the turn, and in heading for each metre."""
_PRIOR = np.diag([0.046, 0.046, 0.02]) ** 2
"""With the slip, odometry is at first taken to be 5% off."""
_SHORTEST, _LONGEST = 0.7, 2.5
"""Of a step to learn from, in metres plus radians. A longer one may have curved too much."""
_FORGETTING = 1e-3
"""The share of the prior's variance that each step adds, since loads and floors change."""
_CHI2_99 = 9.21


@dataclass(frozen=True)
class OdometryBias:
    mean: Array = field(default_factory=lambda: np.zeros(3))
    """What to add: a share of the distance, a share of the turn, and radians for each metre forward."""
    covariance: Array = field(default_factory=_PRIOR.copy)
    since: tuple[Pose, Covariance, Pose] | None = None
    """The measured pose that began the present step, its covariance, and odometry then."""

    def corrected(self, step: Pose) -> Pose:
        """The base's true motion, for one that odometry has measured."""
        if not self.mean.any():
            return step
        half = planar_pose(0, 0, (self.mean[1] * yaw_rad(step) + self.mean[2] * step[0, 3]) / 2)
        scaled = step.copy()
        scaled[:3, 3] *= 1 + self.mean[0]
        return half @ scaled @ half

    def drift(self, metres: float, degrees: float) -> Covariance:
        """The error of corrected odometry after that much motion."""
        of_distance, of_turn = np.sqrt(np.diag(self.covariance)[:2] + _SLIP**2)
        turn = of_turn * np.radians(degrees) + _SLIP_RAD_PER_M * metres
        return np.diag(np.repeat([of_distance * metres, turn], 3) ** 2)

    def learned(self, pose: Pose, covariance: Covariance, odom_from_base: Pose) -> "OdometryBias":
        """With one more measured pose. Only an upright base teaches anything, and wheels that slip do not."""
        here = pose, covariance, odom_from_base
        if self.since is None or odom_from_base[2, 2] < 0.9:
            return OdometryBias(self.mean, self.covariance, here)
        step, true = invert(self.since[2]) @ odom_from_base, invert(self.since[0]) @ pose
        metres, turn = float(np.hypot(*step[:2, 3])), yaw_rad(step)
        if (length := metres + abs(turn)) < _SHORTEST:
            return self
        by_bias, variances = np.array([[metres, 0, 0], [0, turn, step[0, 3]]]), np.diag(self.since[1] + covariance)
        noise = np.diag(np.array([variances[:2].max(), variances[5]]) + length * np.square([_SLIP, _SLIP_RAD_PER_M]))
        surprise = np.array([np.hypot(*true[:2, 3]) - metres, yaw_rad(invert(step) @ true)]) - by_bias @ self.mean
        spread = self.covariance + _FORGETTING * _PRIOR
        information = np.linalg.inv(by_bias @ spread @ by_bias.T + noise)
        if length > _LONGEST or surprise @ information @ surprise > _CHI2_99:
            return OdometryBias(self.mean, spread, here)
        gain = spread @ by_bias.T @ information
        return OdometryBias(self.mean + gain @ surprise, spread - gain @ by_bias @ spread, here)
