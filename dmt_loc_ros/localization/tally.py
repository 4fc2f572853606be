"""What a place makes of the query's features, counted over each image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.features.features import Features

CELLS = 6, 8
"""Rows and columns. The matches in one cell stand or fall together, so it is cells that count as independent."""
_BINS_PER_CELL = 4
_BINS = _BINS_PER_CELL * np.array(CELLS)


@dataclass(frozen=True)
class Tally:
    """Counts (families, views, rows, columns), in bins that are finer than cells."""

    tested: Array
    """Features that lie where the map has a landmark."""
    agreed: Array
    """Those of them that the landmark chose by appearance alone, from the whole image."""
    chance_rates: Array
    """For each family, the share of tested features that agree at a wrong place."""

    def outside_boxes(self, side: float) -> tuple[Array, Array]:
        """The same with a box cut out, for each position of the box: (families, views, positions, rows, columns).

        `side` is the box's share of the image's width and of its height.
        """
        rows, columns = (_covered(bins, int(np.ceil(side * bins))) for bins in _BINS)

        def outside(counts: Array) -> Array:
            inside = (rows @ counts[:, :, None])[:, :, :, None] @ columns.transpose(0, 2, 1)
            return in_cells(counts)[:, :, None] - inside.reshape(*counts.shape[:2], -1, *CELLS)

        return outside(self.tested), outside(self.agreed)

    def overlaid(self, other: "Tally", cells: Array) -> "Tally":
        """With the counts of `other` in these cells (views, rows, columns)."""
        bins = np.kron(cells, np.ones((1, _BINS_PER_CELL, _BINS_PER_CELL))) > 0
        tested, agreed = np.where(bins, other.tested, self.tested), np.where(bins, other.agreed, self.agreed)
        return Tally(tested, agreed, self.chance_rates)


def binned(views: Sequence[Features], families: int) -> Array:
    """How many features each bin holds. Several on one pixel count once: SIFT repeats a blob for each orientation."""
    counts = np.zeros((families, len(views), *_BINS))
    for index, features in enumerate(views):
        first = np.unique(features.places @ [1, 1j] + features.families, return_index=True)[1]
        np.add.at(counts[:, index], (features.families[first], *bin_of(features.places[first], _BINS)), 1)
    return counts


def bin_of(places: Array, grid: ArrayLike) -> tuple[Array, Array]:
    """The rows and columns in a grid of that shape, of places that run from 0 to 1 in x and y."""
    rows, columns = np.minimum(places[:, ::-1] * grid, np.subtract(grid, 1)).astype(int).T
    return rows, columns


def in_cells(bins: Array) -> Array:
    return bins.reshape(*bins.shape[:2], CELLS[0], _BINS_PER_CELL, CELLS[1], _BINS_PER_CELL).sum(axis=(3, 5))


def _covered(bins: int, length: int) -> Array:
    """(positions, cells, bins) along one axis: which bins of each cell a box of that length covers."""
    offsets = np.arange(bins) - np.arange(bins - length + 1)[:, None, None]
    own = np.arange(bins) // _BINS_PER_CELL == np.arange(bins // _BINS_PER_CELL)[:, None]
    return 1.0 * (own & (offsets >= 0) & (offsets < length))
