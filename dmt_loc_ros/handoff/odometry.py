"""The newest odometry."""

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.handoff.fix import Fix

_MAX_LAG_S = 0.5


class Odometry:
    """Until the first reading, the robot is taken to stand still."""

    def __init__(self) -> None:
        self.stamp: float | None = None
        self.odom_from_base: Pose = np.eye(4)

    def update(self, stamp: float, odom_from_base: Pose) -> None:
        if np.isfinite(stamp) and np.isfinite(odom_from_base).all() and (self.stamp is None or stamp >= self.stamp):
            self.stamp, self.odom_from_base = stamp, odom_from_base

    def near(self, stamp: float) -> Pose | None:
        """The newest reading, if it can stand for that moment."""
        return self.odom_from_base if self.stamp is None or abs(stamp - self.stamp) <= _MAX_LAG_S else None

    def carry(self, fix: Fix) -> Fix:
        return fix if self.stamp is None or self.stamp < fix.stamp else fix.carried(self.stamp, self.odom_from_base)
