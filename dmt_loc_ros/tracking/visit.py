"""Which of the map's points the confirmed views of one visit have found, and which they have missed."""

from typing import TYPE_CHECKING

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.localization.tally import CELLS, bin_of
from dmt_loc_ros.maps.misses import Misses

if TYPE_CHECKING:  # It is slow to import.
    from dmt_loc_ros.localization.answer import Sighting
    from dmt_loc_ros.maps.stored import StoredMap

AS_MAPPED = 0.4
"""A keyframe's light is today's if this share of its landmarks is found in some cells. By night, nothing is gone."""
_FEWEST_CELLS, _FEWEST_IN_A_CELL = 3, 4
_NEXT_TO_NONE = 0.15
"""Single landmarks are often overlooked. They are missed only in a cell of which under this share is found."""
_NO_POINTS = np.empty(0, np.uint64)


class Visit:
    def __init__(self, found: Array = _NO_POINTS, missed: Array = _NO_POINTS) -> None:
        self._found: set[int] = set(found.tolist())
        self._missed: set[int] = set(missed.tolist())

    def arrays(self) -> dict[str, Array]:
        return {"found": np.fromiter(self._found, np.uint64), "missed": np.fromiter(self._missed, np.uint64)}

    def see(self, sighting: "Sighting", stored: "StoredMap") -> None:
        assert sighting.answer.reporting is not None
        place, solver = sighting.place, sighting.answer.reporting.solver
        for view, anchors in solver.overlapping(place.pose, place.anchors).items():
            for anchor in anchors:
                rows, places, found = view.expected(anchor, place.pose)
                points = stored.point_keys(anchor)[rows]
                self._found.update(points[found].tolist())
                self._missed.update(points[_missed(places, found)].tolist())

    def add(self, other: "Visit") -> None:
        self._found |= other._found
        self._missed |= other._missed

    def added_to(self, misses: Misses) -> Misses:
        return misses.after(*self.arrays().values())


def cell_shares(places: Array, marked: Array) -> tuple[Array, Array]:
    """For each place in an image: how many its cell holds, and the share of those that are marked."""
    cells = np.ravel_multi_index(bin_of(places, CELLS), CELLS)
    counts = np.bincount(cells)[cells]
    return counts, np.bincount(cells, marked)[cells] / counts


def _missed(places: Array, found: Array) -> Array:
    counts, shares = cell_shares(places, found)
    as_mapped = np.sum(1 / counts[(counts >= _FEWEST_IN_A_CELL) & (shares >= AS_MAPPED)]) > _FEWEST_CELLS - 0.5
    return (shares < _NEXT_TO_NONE) & as_mapped
