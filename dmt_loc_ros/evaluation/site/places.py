"""The parts of a site that need attention: those that the map does not know, and those that look like others."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.fix import same_place
from dmt_loc_ros.core.transforms import invert, planar_pose
from dmt_loc_ros.evaluation.site.free_floor import FreeFloor
from dmt_loc_ros.evaluation.tables import spot
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.matching import CLEAR_FIT, fit_scan, likely_poses
from dmt_loc_ros.laser.scan import MOST_BEAMS, Scan
from dmt_loc_ros.tracking.scan_evidence import SAME_SHAPE

LEAST_M2 = 1.0
TWIN_APART_M, _PROBES, _CANDIDATES = 1.5, 16, 8


@dataclass(frozen=True)
class Area:
    cells: Array
    positions: Array
    area_m2: float

    @property
    def middle(self) -> Array:
        """The position that is nearest to it."""
        return self.positions[np.linalg.norm(self.positions - self.positions.mean(axis=0), axis=1).argmin()]

    def __str__(self) -> str:
        (west, south), (east, north) = self.positions.min(axis=0), self.positions.max(axis=0)
        extent = f"x from {west:.1f} to {east:.1f} and y from {south:.1f} to {north:.1f}"
        return f"{self.area_m2:.0f} m² around {spot(self.middle)}, with {extent}"


def areas_of(floor: FreeFloor, chosen: Array) -> list[Area]:
    """The connected parts of a mask of the cells, the largest first. Walls part them."""
    cells = np.flatnonzero(chosen)
    labels = connected_components(floor.neighbours(1.5 * floor.cell_m)[cells][:, cells], directed=False)[1]
    parts = (cells[labels == label] for label in np.unique(labels))
    areas = (Area(part, floor.positions[part], float(floor.areas_m2[part].sum())) for part in parts)
    return sorted((area for area in areas if area.area_m2 >= LEAST_M2), key=lambda area: -area.area_m2)


def twin_of(floor: FreeFloor, area: Area) -> Array | None:
    """A spot in the area, and the same in another place that has its shape in the grid. Only that tells of a twin.

    Two spots must agree on it, since the corners of any two rooms are alike.
    """
    motions: list[Pose] = []
    for position in area.positions[:: -(-len(area.positions) // _PROBES)]:
        here = planar_pose(position[0], position[1], 0.0)
        found = _same_shapes(floor.grid, here, area) if floor.grid else []
        if agreed := [there for there in found if any(same_place(motion @ here, there) for motion in motions)]:
            return np.array([position, agreed[0][:2, 3]])
        motions += [there @ invert(here) for there in found]
    return None


def _same_shapes(grid: OccupancyGrid, here: Pose, area: Area) -> list[Pose]:
    """The poses outside the area at which a laser would measure about the same."""
    angles = np.linspace(-np.pi, np.pi, MOST_BEAMS, endpoint=False)
    if not len((scan := Scan.from_ranges(np.eye(4), angles, grid.ranges_m(here, angles))).points):
        return []
    enough, poses = max(SAME_SHAPE * fit_scan(grid, scan, here).evidence, CLEAR_FIT), likely_poses(grid, scan)
    elsewhere = [pose for pose in poses if np.linalg.norm(area.positions - pose[:2, 3], axis=1).min() > TWIN_APART_M]
    return [fit.pose for pose in elsewhere[:_CANDIDATES] if (fit := fit_scan(grid, scan, pose)).evidence >= enough]
