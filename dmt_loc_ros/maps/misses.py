"""How often in a row each point was not found where it should have been."""

from dataclasses import dataclass, field

import numpy as np

from dmt_loc_ros.core.arrays import Array

MISSES_TABLE = "misses"
GONE = 3
"""A point that this many visits in a row have missed is gone. A person or a trolley hides it from fewer."""
MOST_POINTS = 500_000


@dataclass(frozen=True)
class Misses:
    """Only points that the last visit missed are listed, by their `StoredMap.point_keys`, in rising order."""

    points: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    counts: Array = field(default_factory=lambda: np.empty(0, np.uint8))

    @classmethod
    def from_table(cls, table: dict[str, Array]) -> "Misses":
        """They are only advice, so a malformed table counts as none."""
        points, counts = table.get("points", np.empty(0)), table.get("counts", np.empty(0))
        sound = (points.dtype, counts.dtype, points.ndim, points.shape) == (np.uint64, np.uint8, 1, counts.shape)
        return cls(points, counts) if sound else cls()

    @property
    def table(self) -> dict[str, Array]:
        return {"points": self.points, "counts": self.counts} if len(self.points) else {}

    def of(self, points: Array) -> Array:
        if not len(self.points):
            return np.zeros(len(points), np.uint8)
        places = np.minimum(np.searchsorted(self.points, points), len(self.points) - 1)
        return self.counts[places] * (self.points[places] == points)

    def after(self, found: Array, missed: Array) -> "Misses":
        """A visit. A point that any of its views found is not missed."""
        points = np.setdiff1d(np.union1d(self.points, missed), found)
        counts = np.minimum(self.of(points).astype(int) + np.isin(points, missed), 255).astype(np.uint8)
        return Misses(points, counts).where(np.sort(np.argsort(255 - counts, kind="stable")[:MOST_POINTS]))

    def where(self, keep: Array) -> "Misses":
        return Misses(self.points[keep], self.counts[keep])
