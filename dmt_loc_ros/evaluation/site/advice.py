"""Where to drive next: the straight legs, each there and back, that would add most to the map."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.evaluation.coverage import SECTORS
from dmt_loc_ros.evaluation.site.free_floor import FreeFloor, ranges_m
from dmt_loc_ros.evaluation.tables import spot

MOST_LEGS, LONGEST_M, SHORTEST_M = 8, 12.0, 1.0
REACH_M = 1.25
"""A leg maps the floor within this distance."""
SIDEWAYS = 0.4
"""What a leg gives the views across it, as a share of what it gives those along it."""
WORTH_M2 = 0.5
"""A leg must make up for that much floor, at all headings."""
_DIRECTIONS = 16


@dataclass(frozen=True)
class Leg:
    start: Array
    end: Array

    def __str__(self) -> str:
        return f"From {spot(self.start)} to {spot(self.end)}, turn round, and drive back."


def next_legs(floor: FreeFloor, lacking: Array) -> list[Leg]:
    """The most useful first. `lacking` (cells, sectors) is the chance that a view is not recognised."""
    if floor.drivable is None:
        return []
    angles, longest_m = np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS, max(LONGEST_M, 2 * floor.cell_m)
    lengths = np.minimum(
        ranges_m(floor.drivable, floor.positions, _DIRECTIONS) - floor.drivable.resolution_m, longest_m
    )
    starts, directions = np.nonzero(lengths >= SHORTEST_M)
    steps = lengths[starts, directions, None] * np.column_stack([np.cos(angles), np.sin(angles)])[directions]
    along = (
        floor.positions[starts, None] + np.linspace(0, 1, int(longest_m / floor.cell_m) + 1)[:, None] * steps[:, None]
    )
    legs, cells = np.repeat(np.arange(len(starts)), along.shape[1]), floor.tree.query(along)[1].ravel()
    passed = csr_matrix((np.ones(len(legs), dtype=bool), (legs, cells)), shape=(len(starts), len(floor)))
    mapped = (passed @ floor.neighbours(max(REACH_M, floor.cell_m))).astype(np.float32)
    across = np.abs(np.sin(angles[:, None] - np.arange(SECTORS) * 2 * np.pi / SECTORS))
    given, lacking_m2, chosen = 1 - (1 - SIDEWAYS) * across**2, lacking * floor.areas_m2[:, None] / SECTORS, list[Leg]()
    while len(chosen) < MOST_LEGS and len(starts):
        gains = (mapped @ (lacking_m2 @ given.T))[np.arange(len(starts)), directions]
        if gains[best := int(gains.argmax())] < WORTH_M2:
            break
        chosen.append(Leg(along[best, 0], along[best, -1]))
        lacking_m2[mapped[best].indices] *= 1 - given[directions[best]]
    return chosen
