"""One sweep of a planar laser."""

from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import transform_points

MOST_BEAMS = 180
FARTHEST_M = 15.0
SECTORS = 36
"""Of a full circle. The beams of one sector mostly meet one object, so it is sectors that count as independent."""
_NEAREST_M = 0.15
"""Anything closer to the laser is the robot itself."""


@dataclass(frozen=True, eq=False)
class Scan:
    """In the frame of the robot's base. Beams without a return are left out, since glass and black paint give none."""

    origin: Array
    """(3,), of the laser."""
    points: Array
    """(n, 3), where the beams ended."""
    sectors: Array
    """(n,), the sector of each."""

    @classmethod
    def from_ranges(cls, base_from_laser: Pose, angles_rad: Array, ranges_m: Array) -> "Scan":
        """A range that is not finite is no return."""
        usable = np.flatnonzero((ranges_m > _NEAREST_M) & (ranges_m < FARTHEST_M) & np.isfinite(angles_rad))
        usable = usable[:: max(-(-len(usable) // MOST_BEAMS), 1)]
        angles, ranges = angles_rad[usable], ranges_m[usable]
        points = np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles), np.zeros(len(usable))])
        sectors = np.floor(angles / (2 * np.pi) * SECTORS).astype(np.intp) % SECTORS
        return cls(base_from_laser[:3, 3], transform_points(base_from_laser, points), sectors)

    def moved(self, later_from_base: Pose) -> "Scan":
        """As the base would have it after moving."""
        origin, points = (transform_points(later_from_base, own) for own in (self.origin, self.points))
        return Scan(origin, points, self.sectors)
