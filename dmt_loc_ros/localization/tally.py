"""What a place makes of the query's features, counted over each image."""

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
    expected: Array
    """The same, each weighed by how recognisable its landmarks are."""
    agreed: Array
    """The tested features that the landmark chose by appearance alone, from the whole image."""
    chance_rates: Array
    """For each family, the share of tested features that agree at a wrong place."""

    @property
    def counts(self) -> tuple[Array, Array, Array]:
        return self.tested, self.expected, self.agreed

    def of(self, families: slice) -> "Tally":
        return Tally(*(column[families] for column in vars(self).values()))

    def outside_boxes(self, side: float) -> list[Array]:
        """The same with a box cut out, for each position of the box: (families, views, positions, rows, columns).

        `side` is the box's share of the image's width and of its height.
        """
        rows, columns = (_covered(bins, int(np.ceil(side * bins))) for bins in _BINS)

        def outside(counts: Array) -> Array:
            inside = (rows @ counts[:, :, None])[:, :, :, None] @ columns.transpose(0, 2, 1)
            return in_cells(counts)[:, :, None] - inside.reshape(*counts.shape[:2], -1, *CELLS)

        return list(map(outside, self.counts))

    def overlaid(self, other: "Tally", cells: Array) -> "Tally":
        """With the counts of `other` in these cells (views, rows, columns)."""
        bins = np.kron(cells, np.ones((1, _BINS_PER_CELL, _BINS_PER_CELL))) > 0
        tested, expected, agreed = np.where(bins, other.counts, self.counts)
        return Tally(tested, expected, agreed, self.chance_rates)


def binned(features: Features, weights: Array, families: int) -> Array:
    """The weight of features in each bin (families, rows, columns) of one view.

    Of several on one pixel, only the heaviest counts: SIFT repeats a blob for each orientation.
    """
    order = np.flatnonzero(weights)
    order = order[np.argsort(-weights[order], kind="stable")]
    first = order[np.unique(features.places[order] @ [1, 1j] + features.families[order], return_index=True)[1]]
    bins = np.ravel_multi_index((features.families[first], *bin_of(features.places[first], _BINS)), (families, *_BINS))
    return np.bincount(bins, weights[first], families * _BINS.prod()).reshape(families, *_BINS).astype(float)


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
