"""Whether a map's poses hold in an occupancy grid."""

import shlex
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.registration import has_the_walls_of, misfit
from dmt_loc_ros.maps.stored import StoredMap

_QUICK_S = 0.1
"""An unchanged grid is judged within that."""


def grid_problem(stored: StoredMap, grid: OccupancyGrid, file: str = "GRID.yaml") -> str:
    """With the commands that mend it. Empty if the grid fits, or the map names none."""
    if stored.grid is None or not (why := misfit(stored.grid, grid)):
        return ""
    move = shlex.join(["dmt-loc", "map", "transform", str(stored.path), "--to-grid", file])
    tie = shlex.join(["dmt-loc", "map", "tie", str(stored.path), file])
    return (
        f"the occupancy grid is not the one that the map was made in: {why}. Load the map's own grid, or move the map "
        f"into this one with `{move}`. If the grid has kept its origin, run `{tie}`"
    )


class GridCheck:
    """Whether any of some maps fits the grid that is published. A changed one takes a second or two, on a thread."""

    def __init__(self, maps: Sequence[StoredMap]) -> None:
        self._maps, self._thread = maps, ThreadPoolExecutor(1, "grid")
        self._grid: OccupancyGrid | None = None
        self._verdict: Future[str] | None = None

    def problem(self, grid: OccupancyGrid | None) -> str | None:
        """None until it is known. SLAM publishes its grid again and again, and the verdict holds for those."""
        if grid is None or not self._maps:
            return ""
        if grid is not self._grid:
            if not (self._grid and has_the_walls_of(self._grid, grid)):
                self._verdict = self._thread.submit(self._judge, grid)
                wait([self._verdict], _QUICK_S)
            self._grid = grid
        return self._verdict.result() if self._verdict and self._verdict.done() else None

    def _judge(self, grid: OccupancyGrid) -> str:
        problems = [grid_problem(stored, grid) for stored in self._maps]
        return problems[0] if all(problems) else ""
