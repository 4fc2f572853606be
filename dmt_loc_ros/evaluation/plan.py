"""A map seen from above."""

from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.maps.stored import StoredMap

BLUE, GREEN, ORANGE, RED, PURPLE, GREY = "#0072b2", "#009e73", "#e69f00", "#d5301e", "#9b4fb5", "#8a8f98"

_GRID_PIXELS = 1000


@dataclass(frozen=True)
class Plan:
    """Which two of the map's axes are drawn, and what lies under the drawing."""

    axes: tuple[int, int] = (0, 1)
    grid: OccupancyGrid | None = None

    @classmethod
    def of(cls, stored: StoredMap, grid: OccupancyGrid | None = None) -> "Plan":
        """A robot's map has z up. In a data set any axis may be, and the images' own up says which."""
        if grid is not None or any(run.base_frame for run in stored.info.runs):
            return cls(grid=grid)
        up = -stored.poses[:, :3, 1].mean(axis=0)
        axis = int(np.abs(up).argmax())
        first, second = (axis + 1) % 3, (axis + 2) % 3
        return cls((first, second) if up[axis] > 0 else (second, first))

    def positions(self, poses: Array) -> Array:
        return np.reshape(poses, (-1, 4, 4))[:, self.axes, 3]

    def headings_rad(self, map_from_cameras: Array) -> Array:
        """Where the optical axes point."""
        return np.arctan2(map_from_cameras[:, self.axes[1], 2], map_from_cameras[:, self.axes[0], 2])

    def canvas(self) -> tuple[Figure, Axes]:
        figure = Figure(figsize=(9.5, 6.5))
        plot = figure.subplots()
        plot.set(xlabel=f"{'xyz'[self.axes[0]]} (m)", ylabel=f"{'xyz'[self.axes[1]]} (m)")
        if self.grid is not None:
            _draw_grid(plot, self.grid)
        plot.set_aspect("equal", adjustable="datalim")
        return figure, plot


def legend(plot: Axes) -> None:
    """Each name stands once, and is never read as a formula."""
    handles, names = plot.get_legend_handles_labels()
    if entries := {name.replace("$", r"\$"): handle for handle, name in zip(handles, names, strict=True)}:
        plot.legend(entries.values(), entries.keys(), loc="lower left", bbox_to_anchor=(0, 1), ncol=5, frameon=False)


def label(plot: Axes, text: str, colour: str, position: Array) -> None:
    box = {"boxstyle": "round,pad=0.2", "facecolor": colour, "edgecolor": "none"}
    plot.annotate(
        text, tuple(position), (6, 7), textcoords="offset points", color="white", fontsize=8, bbox=box, zorder=5
    )


def _draw_grid(plot: Axes, grid: OccupancyGrid) -> None:
    grid = grid.pooled(-(-max(grid.cells.shape) // _GRID_PIXELS))
    height, width = np.multiply(grid.cells.shape, grid.resolution_m)
    map_from_grid = Affine2D(grid.map_from_grid[np.ix_([0, 1, 3], [0, 1, 3])])
    shades = matplotlib.colormaps["Greys"].with_extremes(bad="#e3e5e8")
    picture = plot.imshow(np.ma.masked_less(grid.cells, 0), shades, Normalize(0, 125), origin="lower", zorder=0)
    picture.set(extent=(0, width, 0, height), transform=map_from_grid + plot.transData)
    plot.ignore_existing_data_limits = True
    plot.update_datalim(map_from_grid.transform([(0, 0), (width, 0), (0, height), (width, height)]))
    plot.use_sticky_edges = False
    plot.margins(0.02)
    plot.autoscale()
