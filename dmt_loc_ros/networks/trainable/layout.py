"""Writes and reads batches of layouts."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dmt_loc_ros.networks.head_weights import RANGE_WIDTH, STARTING_RANGE_M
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
        last = nn.Linear(RANGE_WIDTH, 1)
        nn.init.zeros_(last.weight)
        nn.init.constant_(last.bias, np.log(STARTING_RANGE_M))
        self.log_range = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, RANGE_WIDTH), nn.SiLU(), last)

    def forward(self, features: Tensor, headers: Tensor) -> Tensor:
        """Feature maps (B, C, H, W) and their `layout_header`s to bytes (B, LAYOUT_BYTES)."""
        cells = cell_features(features)
        descriptors = functional.normalize((cells - self.centre) @ self.projection, dim=-1)
        levels = (descriptors / DESCRIPTOR_STEP + 8).floor().clamp(0, 15)
        ranges = ((self.log_range(cells) - LOG_RANGE_START) / LOG_RANGE_STEP).round().clamp(0, 255)
        packed = torch.cat([levels[..., 0::2] * 16 + levels[..., 1::2], ranges], dim=-1).to(torch.uint8)
        return torch.cat([headers, functional.pad(packed, (0, 0, 0, CELLS - packed.shape[1])).flatten(1)], dim=1)


def cell_features(features: Tensor) -> Tensor:
    """(B, C, H, W) to (B, cells, C)."""
    grid = cell_grid(*features.shape[2:])
    if grid != features.shape[2:]:
        features = functional.interpolate(features, grid, mode="bilinear")
    return features.flatten(2).mT


def unpack(layouts: Tensor) -> Cells:
    optics = layouts[..., : 4 * OPTICS_SIZE].flatten().clone().view(torch.float32).view(*layouts.shape[:-1], -1)
    rows, columns = layouts[..., HEADER_BYTES : HEADER_BYTES + 2, None].long().clamp_min(1).unbind(-2)
    packed = layouts[..., HEADER_BYTES + 2 :].unflatten(-1, (CELLS, CELL_BYTES))
    index = torch.arange(CELLS, device=layouts.device)
    used = (index < rows * columns).float()
    levels = torch.stack([packed[..., :-1] >> 4, packed[..., :-1] & 15], dim=-1).flatten(-2)
    return Cells(
        descriptors=functional.normalize(levels - 7.5, dim=-1) * used[..., None],
        bearings=_bearings(optics, (index % columns + 0.5) / columns, (index // columns % rows + 0.5) / rows),
        ranges=torch.exp(packed[..., -1] * LOG_RANGE_STEP + LOG_RANGE_START),
        used=used,
        columns=columns,
    )


def _bearings(optics: Tensor, across: Tensor, down: Tensor) -> Tensor:
    """Unit directions (..., N, 3) in the optical frame, of positions (..., N) under optics (..., 6)."""
    centre_x, centre_y, aspect, first, third, fifth = optics[..., None].unbind(-2)
    x, y = across - centre_x, (down - centre_y) * aspect
    squared = x * x + y * y + 1e-12
    radius = squared.sqrt()
    angle = radius * (first + squared * (third + squared * fifth))
    scale = angle.sin() / radius
    return torch.stack([x * scale, y * scale, angle.cos()], dim=-1)
