"""The demo's picture: the drive over the laser map, what the camera saw, and the errors over time."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dmt_loc_ros.demo import floorplan
from dmt_loc_ros.demo.drives import TICK_HZ, Drive
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.robot import photograph
from dmt_loc_ros.demo.transcript import Transcript

_FIX, _SEED, _AMCL, _KIDNAP = "tab:blue", "tab:green", "tab:orange", "tab:red"
_TF = "tab:purple"
_STAND_IN = "AMCL stand-in (odometry from each seed)"


def draw(transcript: Transcript, drive: Drive, mapping: Drive, path: Path) -> None:
    figure = Figure(figsize=(13, 7), layout="constrained")
    figure.suptitle("dmt_loc_ros in a rendered building: a cold start, then a kidnap")
    axes = figure.subplot_mosaic("PPPab;PPPEE")
    _building(axes["P"])
    _routes(axes["P"], transcript, drive, mapping)
    _errors(axes["E"], transcript, drive)
    for name, seed in zip("ab", transcript.seeds, strict=False):
        axes[name].imshow(photograph(drive.map_from_base[seed.tick(drive)], np.random.default_rng(0))[0])
        axes[name].set_title(f"The view at the seed of {seed.seconds:.1f} s", fontsize=10)
    for name in "ab":
        axes[name].set_axis_off()
    figure.savefig(path, dpi=110)


def _building(axes: Axes) -> None:
    grid = occupancy_grid()
    (west, south), (height, width) = grid.map_from_grid[:2, 3], np.multiply(grid.cells.shape, grid.resolution_m)
    shades = np.where(grid.cells < 0, 12, grid.cells * 0.7)
    axes.imshow(shades, "Greys", vmin=0, vmax=100, origin="lower", extent=(west, west + width, south, south + height))
    for name, area in [("not mapped", floorplan.UNMAPPED), *(("look-alike", area) for area in floorplan.LOOK_ALIKE)]:
        axes.add_patch(Rectangle(area.corners[0], area.east - area.west, area.north - area.south, alpha=0.08))
        axes.text(area.east - 0.2, area.south + 0.3, name, ha="right", color="dimgray")
    axes.set(xlabel="x (m)", ylabel="y (m)")


def _routes(axes: Axes, transcript: Transcript, drive: Drive, mapping: Drive) -> None:
    axes.plot(*mapping.map_from_base[:, :2, 3].T, color="silver", linewidth=1, label="mapping drive")
    legs = np.split(drive.map_from_base[:, :2, 3], [round(seconds * TICK_HZ) for seconds in drive.kidnaps_s])
    for index, leg in enumerate(legs):
        axes.plot(*leg.T, color="black", linewidth=1.2, label=None if index else "truth")
        if index:
            axes.annotate(
                "", leg[0], legs[index - 1][-1], arrowprops={"arrowstyle": "->", "color": _KIDNAP, "ls": "--"}
            )
    axes.plot([], [], "--", color=_KIDNAP, label="kidnap")
    for poses, style, colour, size, name in (
        (transcript.amcl, ".", _AMCL, 5, "AMCL stand-in"),
        (transcript.fixes, "o", _FIX, 5, "fix"),
        (transcript.seeds, "*", _SEED, 17, "seed"),
    ):
        axes.plot([p.x for p in poses], [p.y for p in poses], style, color=colour, markersize=size, label=name)
    axes.legend(loc="upper right", framealpha=1)


def _errors(axes: Axes, transcript: Transcript, drive: Drive) -> None:
    for poses, style, colour, name in ((transcript.amcl, ".-", _AMCL, _STAND_IN), (transcript.fixes, "o", _FIX, "fix")):
        errors = [max(pose.error(drive)[0], 1e-4) for pose in poses]
        axes.plot([pose.seconds for pose in poses], errors, style, color=colour, markersize=4, label=name)
    by_tf = [(pose.seconds, max(pose.error(drive)[0], 1e-4)) for pose in transcript.steered]
    axes.plot(*np.reshape(by_tf, (-1, 2)).T, ".", color=_TF, markersize=2, label="by our transform, in place of AMCL")
    for seed in transcript.seeds:
        axes.axvline(seed.seconds, color=_SEED)
    for seconds in drive.kidnaps_s:
        axes.axvline(seconds, color=_KIDNAP, linestyle="--")
    axes.set(xlabel="time (s)", ylabel="position error (m)", yscale="log", ylim=(7e-5, 100))
    axes.legend(loc="upper left", fontsize=8)
