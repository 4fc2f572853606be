"""Where a map no longer serves, going by its updates and by the relocalizer's record."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.evaluation.tables import Table, percent
from dmt_loc_ros.maps.misses import MISSES_TABLE, Misses
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.tracking.service_record import QueryNote, ServiceRecord

STALE_SHARE = 0.25
"""Of a keyframe's landmarks, missed by the last visit that looked for them."""
_PLACE_M, _MOST_ROWS = 2.0, 15


@dataclass(frozen=True)
class Staleness:
    missed: Array
    """For each keyframe, the share of its landmarks."""
    queries: list[tuple[int, QueryNote]]
    """Those whose place is known, each with the index of its keyframe."""
    lost: int
    """The failures at no known place."""

    @classmethod
    def of(cls, stored: StoredMap) -> "Staleness":
        record, updates = ServiceRecord(stored), Misses.from_table(stored.table(MISSES_TABLE))
        missed, points = np.zeros(len(stored)), np.union1d(record.misses.points, updates.points)
        misses = Misses(points, np.ones(len(points), np.uint8))
        for keyframe in range(len(stored) if len(points) and stored.info.kind == "default" else 0):
            counts = misses.of(stored.point_keys(keyframe))
            missed[keyframe] = counts.sum() / max(len(counts), 1)
        indices = {lasting: index for index, lasting in enumerate(stored.keyframe_ids.tolist())}
        queries = [(indices[note.keyframe], note) for note in record.queries if note.keyframe in indices]
        return cls(missed, queries, sum(bool(note.failure) and note.keyframe is None for note in record.queries))

    @property
    def known(self) -> bool:
        return bool(self.queries or self.lost or self.missed.any())

    @property
    def stale(self) -> Array:
        return np.flatnonzero(self.missed >= STALE_SHARE)

    @property
    def failed(self) -> Array:
        return np.array([keyframe for keyframe, note in self.queries if note.failure], dtype=np.intp)

    def table(self, positions: Array) -> Table:
        """`positions` (n, 2) are the keyframes'."""
        cells = [tuple(cell) for cell in np.floor(positions / _PLACE_M).astype(int).tolist()]
        troubles = Counter(cells[keyframe] for keyframe in (*self.failed, *self.stale))
        rows = []
        for cell, _ in troubles.most_common(_MOST_ROWS):
            here = np.array([one == cell for one in cells])
            notes = [note for keyframe, note in self.queries if here[keyframe]]
            failures = Counter(note.failure for note in notes if note.failure)
            reasons = ", ".join(f"{count} {reason}" for reason, count in failures.most_common())
            x, y = positions[here].mean(axis=0)
            tally = f"{failures.total()} of {len(notes)}"
            rows.append((f"{x:.1f}, {y:.1f}", tally, reasons or "-", percent(self.missed[here].max())))
        note = (
            f"A further {self.lost} queries failed while the robot's place was unknown. " * bool(self.lost)
            + "'carried' means that the pose rested on earlier views or the laser."
        )
        header = "Near x, y", "Failed queries", "Why", "Landmarks missed, at worst"
        return Table("Stale places", header if rows else (), rows or [("none", "")], note)
