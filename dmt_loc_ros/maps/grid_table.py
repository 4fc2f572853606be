"""The occupancy grid that a map or a journal was made in, as arrays."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import planar_pose, yaw_rad
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.maps.files import Damage
from dmt_loc_ros.maps.png import MAX_PIXELS, decode_png, encode_png

GRID_TABLE = "grid"


def grid_table(grid: OccupancyGrid) -> dict[str, Array]:
    """A grid that is too large for a PNG is stored with coarser cells."""
    grid = grid.pooled(int(np.ceil(max(np.sqrt(2 * grid.cells.size / MAX_PIXELS), max(grid.cells.shape) / 2**16))))
    place = np.array([grid.resolution_m, *grid.map_from_grid[:2, 3], yaw_rad(grid.map_from_grid)])
    return {"grid_cells": encode_png(grid.cells.astype(np.int8).view(np.uint8)), "grid_place": place}


def grid_in(arrays: Mapping[str, Array]) -> OccupancyGrid | None:
    if "grid_cells" not in arrays:
        return None
    cells, place = decode_png(arrays["grid_cells"]), arrays.get("grid_place", np.empty(0))
    if (cells.dtype, cells.ndim, place.shape) == (np.uint8, 2, (4,)) and np.isfinite(place).all():
        resolution_m, x, y, yaw = place.tolist()
        if grid := OccupancyGrid.placed(cells.view(np.int8), resolution_m, x, y):
            return replace(grid, map_from_grid=planar_pose(x, y, yaw))
    raise Damage("its occupancy grid is malformed")
