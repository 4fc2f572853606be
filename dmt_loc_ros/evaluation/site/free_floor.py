"""Where a robot can stand, as square cells, and how far it sees and can drive from each."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage
from scipy.sparse import csr_matrix
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import planar_pose, transform_points
from dmt_loc_ros.laser.grid import OCCUPIED_PERCENT, OccupancyGrid

DIRECTIONS = 72
UNKNOWN_CLEARANCE_M, LEAST_AREA_M2 = 0.1, 1.0
"""Thinner or smaller free floor is a laser's beam through a window, or a gap behind furniture."""
_CELL_SIZES_M = 0.5 * 2.0 ** np.arange(40)
_MOST_CELLS, _MOST_PIXELS = 2500, 2**23


@dataclass(frozen=True)
class FreeFloor:
    cell_m: float
    positions: Array
    """(n, 2), a point to stand on in each cell."""
    areas_m2: Array
    grid: OccupancyGrid | None = None
    drivable: OccupancyGrid | None = None
    """Occupied wherever the robot's centre cannot be."""

    @classmethod
    def of(cls, grid: OccupancyGrid, robot_radius_m: float) -> "FreeFloor | None":
        """None if there is no room for the robot."""
        grid = grid.pooled(int(np.ceil(np.sqrt(grid.cells.size / _MOST_PIXELS))))
        known = np.pad(grid.cells >= 0, 1).view(np.uint8)
        known_m = cv2.distanceTransform(known, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1] * grid.resolution_m
        free = (grid.cells < OCCUPIED_PERCENT) & (grid.clearance_cm >= 100 * robot_radius_m)
        parts = ndimage.label(free & (known_m > UNKNOWN_CLEARANCE_M))[0]
        free = (parts > 0) & (np.bincount(parts.ravel()) * grid.resolution_m**2 >= LEAST_AREA_M2)[parts]
        if not free.any():
            return None
        points = transform_points(
            grid.map_from_grid, np.pad(np.argwhere(free)[:, ::-1] + 0.5, ((0, 0), (0, 1))) * grid.resolution_m
        )
        least_m = np.sqrt(len(points) / _MOST_CELLS) * grid.resolution_m
        cell_m = float(_CELL_SIZES_M[np.searchsorted(_CELL_SIZES_M, least_m)])
        positions, counts = _one_for_each_cell(points[:, :2], cell_m)
        drivable = OccupancyGrid(np.where(free, 0, 100).astype(np.int8), grid.resolution_m, grid.map_from_grid)
        return cls(cell_m, positions, counts * grid.resolution_m**2, grid, drivable)

    @classmethod
    def along(cls, route: Array) -> "FreeFloor":
        """Where there is no grid, the cells that hold these positions (n, 2)."""
        cell_m = float(_CELL_SIZES_M[np.searchsorted(_CELL_SIZES_M, np.ptp(route, axis=0).max() / 60)])
        positions = _one_for_each_cell(route, cell_m)[0]
        return cls(cell_m, positions, np.full(len(positions), cell_m**2))

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.positions)

    def share(self, values: Array) -> float:
        """The mean over the floor, and over any further axis."""
        return float(np.average(values.reshape(len(self), -1).mean(axis=1), weights=self.areas_m2))

    def sees(self, cells: Array, offsets: Array, slack_m: float = 0.0) -> Array:
        """Whether no obstacle lies between each cell and a point at that offset (..., 2), short of the slack."""
        directions = np.rint(np.arctan2(offsets[..., 1], offsets[..., 0]) * DIRECTIONS / (2 * np.pi)).astype(int)
        return np.hypot(offsets[..., 0], offsets[..., 1]) <= self._ranges_m[cells, directions % DIRECTIONS] + slack_m

    def neighbours(self, reach_m: float) -> csr_matrix:
        """For each cell, those within that reach that it sees, and itself."""
        pairs = self.tree.sparse_distance_matrix(self.tree, reach_m, output_type="ndarray")
        pairs = pairs[self.sees(pairs["i"], self.positions[pairs["j"]] - self.positions[pairs["i"]])]
        return csr_matrix((np.ones(len(pairs), dtype=bool), (pairs["i"], pairs["j"])), shape=(len(self), len(self)))

    @cached_property
    def _ranges_m(self) -> Array:
        return ranges_m(self.grid, self.positions, DIRECTIONS)


def ranges_m(grid: OccupancyGrid | None, positions: Array, directions: int) -> Array:
    """(positions, directions), to the nearest obstacle. The first direction is along the x axis."""
    if grid is None:
        return np.full((len(positions), directions), np.inf)
    angles = np.arange(directions) * 2 * np.pi / directions
    return np.array([grid.ranges_m(planar_pose(x, y, 0.0), angles) for x, y in positions.tolist()])


def _one_for_each_cell(points: Array, cell_m: float) -> tuple[Array, Array]:
    """The point that is nearest to the middle of those in each cell, and how many they are."""
    _, cells, counts = np.unique(np.floor(points / cell_m) @ [1, 1j], return_inverse=True, return_counts=True)
    middles = np.column_stack([np.bincount(cells, column) / counts for column in points.T])
    order = np.lexsort((np.linalg.norm(points - middles[cells], axis=1), cells))
    return points[order[np.cumsum(counts) - counts]], counts
