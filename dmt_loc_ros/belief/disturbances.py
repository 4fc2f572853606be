"""Signs that odometry no longer tells how the robot has moved."""

from collections.abc import Mapping

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.core.transforms import separation

_COMPARABLE_M, _COMPARABLE_DEG = 0.25, 11.0
"""After more motion than this, any view may have changed."""
_MOST_SPEED_GAIN = np.array([2.0, 180.0])
"""The metres and degrees a second by which a step may be quicker than twice the one before."""
_SHORTEST_STEP_S = 0.1
"""Timestamps jitter, so a shorter step says nothing of its speed."""


class SceneChanges:
    """The view changes at once, in a way that the wheels do not explain: a kidnap, or someone in front of the lens."""

    def __init__(self) -> None:
        self.last = -float("inf")
        """The timestamp of the first image after the latest one."""
        self._glances: dict[str, tuple[Glance, Pose]] = {}

    @property
    def covered(self) -> bool:
        return bool(self._glances) and all(glance.covered for glance, _ in self._glances.values())

    def see(self, stamp: float, glances: Mapping[str, Glance], odom_from_base: Pose) -> bool:
        """Whether this is one. It is none if one camera still sees the same."""
        verdicts = []
        for camera, glance in glances.items():
            if camera in self._glances:
                earlier, odometry = self._glances[camera]
                metres, degrees = separation(odometry, odom_from_base)
                if (metres < _COMPARABLE_M and degrees < _COMPARABLE_DEG) or glance.covered != earlier.covered:
                    verdicts.append(glance.follows(earlier, float(metres)))
            self._glances[camera] = glance, odom_from_base
        changed = False in verdicts and True not in verdicts
        self.last = stamp if changed else self.last
        return changed


class OdometryResets:
    """A step that no robot could drive, as when visual odometry starts again from zero."""

    def __init__(self) -> None:
        self.last = -float("inf")
        """The timestamp of the first reading after the latest one."""
        self._before: tuple[float, Pose] | None = None
        self._speeds = np.full(2, np.inf)

    def see(self, stamp: float, odom_from_base: Pose) -> bool:
        """Whether this is one."""
        before, self._before = self._before, (stamp, odom_from_base)
        if before is None:
            return False
        speeds = np.divide(separation(before[1], odom_from_base), max(stamp - before[0], _SHORTEST_STEP_S))
        reset = bool((speeds > 2 * self._speeds + _MOST_SPEED_GAIN).any())
        self._speeds, self.last = speeds, stamp if reset else self.last
        return reset
