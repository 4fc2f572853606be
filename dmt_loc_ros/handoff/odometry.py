"""The newest odometry, which carries fixes and scans to the present."""

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.laser.scan import Scan

_MAX_LAG_S = 0.5
_MAX_SCAN_AGE_S = 1.0


class Odometry:
    """Until the first reading, the robot is taken to stand still."""

    def __init__(self) -> None:
        self.stamp: float | None = None
        self.odom_from_base: Pose = np.eye(4)
        self._scan: tuple[float, Scan, Pose] | None = None

    def update(self, stamp: float, odom_from_base: Pose) -> None:
        if np.isfinite(stamp) and np.isfinite(odom_from_base).all() and (self.stamp is None or stamp >= self.stamp):
            self.stamp, self.odom_from_base = stamp, odom_from_base

    def near(self, stamp: float) -> Pose | None:
        """The newest reading, if it can stand for that moment."""
        return self.odom_from_base if self.stamp is None or abs(stamp - self.stamp) <= _MAX_LAG_S else None

    def carry(self, fix: Fix) -> Fix:
        return fix if self.stamp is None or self.stamp < fix.stamp else fix.carried(self.stamp, self.odom_from_base)

    def add_scan(self, stamp: float, scan: Scan, odom_from_base: Pose | None) -> None:
        if (odom_from_base := self.near(stamp) if odom_from_base is None else odom_from_base) is not None:
            self._scan = stamp, scan, odom_from_base

    def scan_at(self, stamp: float, odom_from_base: Pose | None) -> Scan | None:
        """The newest scan as the base had it then, unless the laser has stopped."""
        if self._scan is None or abs(stamp - self._scan[0]) > _MAX_SCAN_AGE_S:
            return None
        _, scan, odometry = self._scan
        return scan if odom_from_base is None else scan.moved(invert(odom_from_base) @ odometry)
