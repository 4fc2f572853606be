"""A pose whose corrections take effect gradually, so that a controller does not jerk."""

from dataclasses import dataclass, field

import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.fix import PLANAR, Fix
from dmt_loc_ros.core.transforms import flattened, invert, planar_pose, yaw_rad

EASING_S = 0.3
"""The time constant."""


@dataclass(frozen=True)
class EasedPose:
    fix: Fix
    """The best pose of the base."""
    lag: Array = field(default_factory=lambda: np.zeros(3))
    """The x, y and yaw by which the published pose differed from that at `since`."""
    since: float = 0.0

    def corrected(self, now: float, fix: Fix) -> "EasedPose":
        """What is published does not jump."""
        before = self.map_from_odom(now) @ flattened(fix.odom_from_base)
        return EasedPose(fix, np.array([*(before - fix.pose)[:2, 3], yaw_rad(invert(fix.planar) @ before)]), now)

    def map_from_base(self, now: float) -> Pose:
        return planar_pose(*np.add(self._lag(now), [*self.fix.pose[:2, 3], yaw_rad(self.fix.pose)]))

    def map_from_odom(self, now: float) -> Pose:
        """Planar, as AMCL's is."""
        return self.map_from_base(now) @ invert(flattened(self.fix.odom_from_base))

    def covariance(self, now: float) -> Covariance:
        """Of `map_from_base`, in x, y and yaw."""
        covariance = np.zeros((6, 6))
        covariance[PLANAR] = (self.fix.covariance + self.fix.bend)[PLANAR] + np.outer(self._lag(now), self._lag(now))
        return covariance

    def _lag(self, now: float) -> Array:
        return self.lag * np.exp(-max(now - self.since, 0.0) / EASING_S)
