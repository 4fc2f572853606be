"""Signs that the robot may have been picked up: its view changes at once, in a way that its wheels do not explain."""

from collections.abc import Mapping

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.core.transforms import separation

_COMPARABLE_M, _COMPARABLE_DEG = 0.25, 11.0
"""After more motion than this, any view may have changed."""


class Jolts:
    """Someone who steps in front of the camera is a jolt too. So a jolt decides nothing, and only asks for a look."""

    def __init__(self) -> None:
        self.last = -float("inf")
        """The stamp of the first image after the latest jolt."""
        self._glances: dict[str, tuple[Glance, Pose]] = {}

    @property
    def covered(self) -> bool:
        return bool(self._glances) and all(glance.covered for glance, _ in self._glances.values())

    def see(self, stamp: float, glances: Mapping[str, Glance], odom_from_base: Pose) -> bool:
        """Whether this is a jolt. It is none if one camera still sees the same."""
        verdicts = []
        for camera, glance in glances.items():
            if camera in self._glances:
                earlier, odometry = self._glances[camera]
                metres, degrees = separation(odometry, odom_from_base)
                if (metres < _COMPARABLE_M and degrees < _COMPARABLE_DEG) or glance.covered != earlier.covered:
                    verdicts.append(glance.follows(earlier))
            self._glances[camera] = glance, odom_from_base
        jolted = False in verdicts and True not in verdicts
        self.last = stamp if jolted else self.last
        return jolted
