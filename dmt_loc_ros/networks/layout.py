"""Layouts: where things are in an image, in under 3 KB.

A pooled token says where a picture was taken, but hardly which way the camera has turned since. A layout is a coarse
grid that keeps, for each cell, a short descriptor and the range that the network expects there.
"""

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.networks.backbone import patch_grid
from dmt_loc_ros.networks.optics import OPTICS_SIZE, assumed_camera, fit_optics

CELLS = 192
DESCRIPTOR_SIZE = 28
"""Four bits each."""
CELL_BYTES = DESCRIPTOR_SIZE // 2 + 1
HEADER_BYTES = 4 * (OPTICS_SIZE + 1)
"""The optics and whether they are calibrated, as float32. Rows and columns follow, as one byte each."""
LAYOUT_BYTES = HEADER_BYTES + 2 + CELLS * CELL_BYTES

DESCRIPTOR_STEP = 0.335 / DESCRIPTOR_SIZE**0.5
"""The best uniform step for 16 levels of a normal variable, at the spread of a unit vector's entries."""
LOG_RANGE_START, LOG_RANGE_STEP = -2.5, 1 / 32
"""A byte covers 8 cm to 240 m in steps of 3%."""


def cell_grid(rows: int, columns: int) -> tuple[int, int]:
    """The rows and columns of the layout of a feature map."""
    return (rows, columns) if rows * columns <= CELLS else patch_grid(columns, rows, CELLS)


def layout_header(camera: Camera | None, size: tuple[int, int], feature_grid: tuple[int, int]) -> Array:
    """The first bytes of the layout of an image of `size` (width, height)."""
    numbers = np.array([*fit_optics(camera or assumed_camera(*size)), camera is not None], dtype="<f4")
    return np.concatenate([numbers.view(np.uint8), np.array(cell_grid(*feature_grid), dtype=np.uint8)])


def well_formed(layouts: Array) -> bool:
    """Whether layouts (n, LAYOUT_BYTES) from a stranger's map can be unpacked."""
    if layouts.dtype != np.uint8 or layouts.shape[1:] != (LAYOUT_BYTES,):
        return False
    cells = layouts[:, HEADER_BYTES : HEADER_BYTES + 2].prod(axis=1)
    optics = layouts[:, :HEADER_BYTES].copy().view("<f4")
    return bool(((cells > 0) & (cells <= CELLS)).all() and (np.abs(optics) < 1e6).all())


def share_optics(query: Array, anchor: Array) -> Array:
    """The query's layout, with the anchor's lens unless both are calibrated: it is most likely the same camera."""
    own, other = (layout[:HEADER_BYTES].copy().view("<f4") for layout in (query, anchor))
    if own[-1] and other[-1]:
        return query
    other[2] = own[2]
    return np.concatenate([other.view(np.uint8), query[HEADER_BYTES:]])
