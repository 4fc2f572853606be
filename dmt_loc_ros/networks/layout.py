"""Layouts: where things are in an image, in under 3 KB.

A pooled token says where a picture was taken, but hardly which way the camera has turned since. A layout is a coarse
grid that keeps, for each cell, a short descriptor and the range that the network expects there.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.networks.backbone import patch_grid
from dmt_loc_ros.networks.optics import OPTICS_SIZE, assumed_camera, bearings, fit_optics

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
STARTING_RANGE_M = 3.0


class Cells(NamedTuple):
    """Unpacked layouts, with any leading dimensions. Cells beyond the grid have zero descriptors."""

    descriptors: Tensor
    """(..., CELLS, DESCRIPTOR_SIZE), unit."""
    bearings: Tensor
    """(..., CELLS, 3), unit."""
    ranges: Tensor
    """(..., CELLS), in metres."""
    used: Tensor
    """(..., CELLS), 1 within the grid and 0 beyond."""
    columns: Tensor
    """(..., 1)."""

    def select(self, index: slice) -> "Cells":
        """Some of the layouts along the second dimension."""
        return Cells(*(field[:, index] for field in self))


class LayoutEncoder(nn.Module):
    """Starts with the backbone's first channels as descriptors, and one range for everything."""

    centre: Tensor
    projection: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("projection", torch.eye(channels, DESCRIPTOR_SIZE))
        last = nn.Linear(128, 1)
        nn.init.zeros_(last.weight)
        nn.init.constant_(last.bias, np.log(STARTING_RANGE_M))
        self.log_range = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 128), nn.SiLU(), last)

    def forward(self, features: Tensor, headers: Tensor) -> Tensor:
        """Feature maps (B, C, H, W) and their `layout_header`s to bytes (B, LAYOUT_BYTES)."""
        cells = cell_features(features)
        descriptors = functional.normalize((cells - self.centre) @ self.projection, dim=-1)
        levels = (descriptors / DESCRIPTOR_STEP + 8).floor().clamp(0, 15)
        ranges = ((self.log_range(cells) - LOG_RANGE_START) / LOG_RANGE_STEP).round().clamp(0, 255)
        packed = torch.cat([levels[..., 0::2] * 16 + levels[..., 1::2], ranges], dim=-1).to(torch.uint8)
        return torch.cat([headers, functional.pad(packed, (0, 0, 0, CELLS - packed.shape[1])).flatten(1)], dim=1)


def cell_grid(rows: int, columns: int) -> tuple[int, int]:
    """The rows and columns of the layout of a feature map."""
    return (rows, columns) if rows * columns <= CELLS else patch_grid(columns, rows, CELLS)


def cell_features(features: Tensor) -> Tensor:
    """(B, C, H, W) to (B, cells, C)."""
    grid = cell_grid(*features.shape[2:])
    if grid != features.shape[2:]:
        features = functional.interpolate(features, grid, mode="bilinear")
    return features.flatten(2).mT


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


def unpack(layouts: Tensor) -> Cells:
    optics = layouts[..., : 4 * OPTICS_SIZE].flatten().clone().view(torch.float32).view(*layouts.shape[:-1], -1)
    rows, columns = layouts[..., HEADER_BYTES : HEADER_BYTES + 2, None].long().clamp_min(1).unbind(-2)
    packed = layouts[..., HEADER_BYTES + 2 :].unflatten(-1, (CELLS, CELL_BYTES))
    index = torch.arange(CELLS, device=layouts.device)
    used = (index < rows * columns).float()
    levels = torch.stack([packed[..., :-1] >> 4, packed[..., :-1] & 15], dim=-1).flatten(-2)
    return Cells(
        descriptors=functional.normalize(levels - 7.5, dim=-1) * used[..., None],
        bearings=bearings(optics, (index % columns + 0.5) / columns, (index // columns % rows + 0.5) / rows),
        ranges=torch.exp(packed[..., -1] * LOG_RANGE_STEP + LOG_RANGE_START),
        used=used,
        columns=columns,
    )
