"""Writes and reads layouts."""

from typing import NamedTuple

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.networks.backbone import resampled
from dmt_loc_ros.networks.cpu.layers import Layers, silu
from dmt_loc_ros.networks.layout import (
    CELL_BYTES,
    CELLS,
    DESCRIPTOR_SIZE,
    DESCRIPTOR_STEP,
    HEADER_BYTES,
    LOG_RANGE_START,
    LOG_RANGE_STEP,
    cell_grid,
)
from dmt_loc_ros.networks.optics import OPTICS_SIZE


class Cells(NamedTuple):
    """Unpacked layouts, each with as many cells as the largest. Cells beyond a grid have zero descriptors."""

    descriptors: Array
    """(layouts, cells, DESCRIPTOR_SIZE), unit."""
    bearings: Array
    """(layouts, cells, 3), unit."""
    log_ranges: Array
    """(layouts, cells), of metres."""
    used: Array
    """(layouts, cells), whether within the grid."""
    columns: Array
    """(layouts, 1)."""


def encode(layers: Layers, features: Array, header: Array) -> Array:
    grid = cell_grid(*features.shape[:2])
    features = features if grid == features.shape[:2] else resampled(features, *grid, cv2.INTER_LINEAR)
    cells = features.reshape(-1, features.shape[2])
    descriptors = unit((cells - layers["centre"]) @ layers["projection"])
    levels = np.clip(np.floor(descriptors / DESCRIPTOR_STEP + 8), 0, 15)
    log_ranges = layers.linear("log_range.3", silu(layers.linear("log_range.1", layers.norm("log_range.0", cells))))
    ranges = np.clip(np.rint((log_ranges - LOG_RANGE_START) / LOG_RANGE_STEP), 0, 255)
    packed = np.zeros((CELLS, CELL_BYTES), np.uint8)
    packed[: len(cells)] = np.hstack([levels[:, 0::2] * 16 + levels[:, 1::2], ranges])
    return np.concatenate([header, packed.ravel()])


def unpack(layouts: Array) -> Cells:
    optics = layouts[:, : 4 * OPTICS_SIZE].copy().view("<f4")
    rows, columns = layouts[:, HEADER_BYTES : HEADER_BYTES + 2].T[:, :, None].astype(int)
    index = np.arange(np.max(rows * columns))
    packed, used = layouts[:, HEADER_BYTES + 2 :].reshape(-1, CELLS, CELL_BYTES)[:, index], index < rows * columns
    levels = np.stack([packed[..., :-1] >> 4, packed[..., :-1] & 15], axis=-1).reshape(*used.shape, DESCRIPTOR_SIZE)
    return Cells(
        unit(levels.astype(np.float32) - 7.5) * used[..., None],
        _bearings(optics, (index % columns + 0.5) / columns, (index // columns % rows + 0.5) / rows),
        packed[..., -1] * LOG_RANGE_STEP + LOG_RANGE_START,
        used,
        columns,
    )


def _bearings(optics: Array, across: Array, down: Array) -> Array:
    centre_x, centre_y, aspect, first, third, fifth = optics.T[:, :, None]
    x, y = across - centre_x, (down - centre_y) * aspect
    radius = np.sqrt(x * x + y * y + 1e-12)
    angle = radius * (first + radius**2 * (third + radius**2 * fifth))
    scale = np.sin(angle) / radius
    return np.stack([x * scale, y * scale, np.cos(angle)], axis=-1)
