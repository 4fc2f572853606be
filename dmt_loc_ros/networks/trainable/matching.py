"""Where each cell of an anchor's layout is seen in the query's."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dmt_loc_ros.networks.cpu.alignment import CHANCE_COSINE, MUTUAL_TEMPERATURE, PEAK_TEMPERATURE
from dmt_loc_ros.networks.layout import CELLS
from dmt_loc_ros.networks.trainable.layout import Cells


class Matches(NamedTuple):
    """One entry for each cell of each anchor: (B, k, CELLS, ...)."""

    bearings: Tensor
    """In the query's frame, finer than its grid."""
    weights: Tensor
    """From 0 to 1: high where the two cells are alike and choose each other."""


def match(query: Cells, cosines: Tensor) -> Matches:
    """Queries (B, 1, ...), and how alike their cells are to their anchors' (B, k, anchor's cells, query's cells)."""
    peak, best = cosines.max(dim=-1)
    rival = cosines.amax(dim=-2).gather(-1, best)
    weights = functional.relu(peak - CHANCE_COSINE) / (1 - CHANCE_COSINE) * ((peak - rival) / MUTUAL_TEMPERATURE).exp()

    around, inside = _neighbourhood(best, query)
    shares = ((cosines.gather(-1, around) - peak[..., None]) / PEAK_TEMPERATURE).exp() * inside
    candidates = query.bearings.expand(*best.shape, 3).gather(-2, around.flatten(-2)[..., None].expand(-1, -1, -1, 3))
    seen = (shares[..., None] * candidates.unflatten(-2, (CELLS, -1))).sum(dim=-2)
    return Matches(functional.normalize(seen, dim=-1), weights)


def _neighbourhood(cells: Tensor, query: Cells) -> tuple[Tensor, Tensor]:
    """The 3x3 cells around each of `cells`, and which of them lie within the query's grid."""
    steps, columns = torch.arange(9, device=cells.device), query.columns[..., None]
    across = cells[..., None] % columns + (steps % 3 - 1)
    around = cells[..., None] + (steps // 3 - 1) * columns + (steps % 3 - 1)
    inside = (across >= 0) & (across < columns) & (around >= 0) & (around < query.used.sum(dim=-1)[..., None, None])
    return around.clamp(0, CELLS - 1), inside
