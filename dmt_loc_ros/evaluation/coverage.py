"""Which ways the camera has looked, place by place."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from dmt_loc_ros.core.arrays import Array

SECTORS = 8
_RADIUS = 0.75
"""In cells. It reaches past a cell's edge, which may run between the way there and the way back."""
_CELLS_ACROSS = 36
_CELL_SIZES_M = np.outer(10 ** np.arange(11), [0.25, 0.5, 1]).ravel()


@dataclass(frozen=True)
class Coverage:
    """The square cells that hold a keyframe. Sector 0 is centred on the plan's first axis."""

    cell_m: float
    centres: Array
    seen: Array
    """Cells x sectors, boolean."""

    @classmethod
    def of(cls, positions: Array, headings_rad: Array) -> "Coverage":
        """Cells are 1 m, unless the map is too small or too large to be drawn that way."""
        extent = np.ptp(positions, axis=0).max()
        cell_m = float(_CELL_SIZES_M[np.searchsorted(_CELL_SIZES_M, max(extent / _CELLS_ACROSS, min(extent / 10, 1)))])
        centres = np.unique(np.rint(positions / cell_m), axis=0) * cell_m
        sectors = np.rint(headings_rad * SECTORS / (2 * np.pi)).astype(int) % SECTORS
        seen = np.zeros((len(centres), SECTORS), dtype=bool)
        for cell, keyframes in enumerate(KDTree(positions).query_ball_point(centres, _RADIUS * cell_m)):
            seen[cell, sectors[keyframes]] = True
        return cls(cell_m, centres, seen)

    @property
    def both_ways(self) -> Array:
        """For each cell, whether two of its sectors are at least 135° apart."""
        behind = np.any([np.roll(self.seen, SECTORS // 2 + turn, axis=1) for turn in (-1, 0, 1)], axis=0)
        return np.asarray((self.seen & behind).any(axis=1))
