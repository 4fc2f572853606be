"""One map of a site, with the occupancy grid that shares its frame."""

from collections.abc import Sequence
from dataclasses import dataclass

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.localization.covisibility import DEG_PER_M
from dmt_loc_ros.localization.localizer import Localizer


@dataclass
class Floor:
    name: str
    """Empty where there is only one."""
    localizer: Localizer
    grid: OccupancyGrid | None = None

    def off_route_m(self, cameras: Sequence[Pose], *, any_heading: bool = False) -> float:
        """From the nearest of these cameras to a keyframe. A turn counts as a distance too."""
        gaps = (separation(self.localizer.map.poses, camera) for camera in cameras)
        return min(float((metres if any_heading else metres + degrees / DEG_PER_M).min()) for metres, degrees in gaps)
