"""The page of `dmt-loc info --report`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.evaluation.coverage import SECTORS, Coverage
from dmt_loc_ros.evaluation.map_coverage import map_coverage
from dmt_loc_ros.evaluation.map_summary import map_tables, summarize_map
from dmt_loc_ros.evaluation.page import embed_figure, embed_image, render_page
from dmt_loc_ros.evaluation.plan import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Plan, legend
from dmt_loc_ros.evaluation.staleness import Staleness
from dmt_loc_ros.evaluation.tables import percent
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.maps.stored import StoredMap

_MARKS = {"weak_stretch": ("Weak stretch", RED, "o"), "look_alike": ("Look-alike places", PURPLE, "s")}
_OTHER_MARK = ("Other finding", ORANGE, "^")
_RUN_COLOURS = (BLUE, GREEN, ORANGE, PURPLE, RED, GREY)
_HIDDEN, _SHOWN = (20, 20, 20), (225, 228, 232)
_MOST_ARROWS = 150
_MOST_NUMBERS = 100


def map_report(stored: StoredMap, grid: OccupancyGrid | None = None) -> str:
    plan = Plan.of(stored, grid)
    coverage, chances = map_coverage(stored, plan)
    staleness = Staleness.of(stored)
    return render_page(
        "map.html",
        title=f"Map {stored.path}",
        warnings=[],
        tables=map_tables(summarize_map(stored)) + [staleness.table(plan.positions(stored.poses))] * staleness.known,
        stale=staleness.known and embed_figure(stale_figure(stored, staleness, plan)),
        has_grid=grid is not None,
        route=embed_figure(route_figure(stored, plan)),
        coverage=embed_figure(coverage_figure(coverage, chances, plan)),
        cell_m=f"{coverage.cell_m:g}",
        placed=percent(chances.mean()),
        findings=embed_figure(findings_figure(stored, plan)),
        masks=_masks(stored),
    )


def _masks(stored: StoredMap) -> list[tuple[str, str, str]]:
    """For each camera that has one: its name, the share that is hidden, and a picture."""
    return [
        (
            f"Run {run}, {stored.info.runs[run].cameras[camera].frame}",
            f"{mask.share:.1%}",
            embed_image(np.where(mask.hidden[:, :, None], _HIDDEN, _SHOWN).astype(np.uint8)),
        )
        for (run, camera), mask in stored.masks().items()
    ]


def route_figure(stored: StoredMap, plan: Plan) -> Figure:
    figure, plot = plan.canvas()
    positions, headings = plan.positions(stored.poses), plan.headings_rad(stored.poses)
    for run in np.unique(stored.runs):
        colour, route = _RUN_COLOURS[run % len(_RUN_COLOURS)], positions[stored.runs == run]
        style = "." if stored.info.runs[run].learned else ".-"
        plot.plot(*route.T, style, color=colour, linewidth=1, markersize=3, label=f"Run {run}" if run < 9 else None)
        plot.plot(*route[0], "o", color=colour, markerfacecolor="white", markersize=8)
    some = slice(None, None, -(-len(stored) // _MOST_ARROWS))
    arrows = np.cos(headings[some]), np.sin(headings[some])
    plot.quiver(*positions[some].T, *arrows, color="#333333", scale=45, width=0.002, zorder=3)
    legend(plot)
    return figure


def coverage_figure(coverage: Coverage, chances: Array, plan: Plan) -> Figure:
    figure, plot = plan.canvas()
    angles = (np.arange(SECTORS)[:, None] + np.linspace(-0.5, 0.5, 5)) * 2 * np.pi / SECTORS
    arcs = 0.48 * coverage.cell_m * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    wedges = np.concatenate([np.zeros((SECTORS, 1, 2)), arcs], axis=1)
    shapes = coverage.centres[:, None, None] + wedges
    groups = [
        ("Likely: over 75%", GREEN, chances > 0.75),
        ("Possible", ORANGE, (chances > 0.25) & (chances <= 0.75)),
        ("Unlikely: under 25%", "#d5d9de", chances <= 0.25),
    ]
    for label, colour, chosen in groups:
        plot.add_collection(PolyCollection(list(shapes[chosen]), facecolors=colour, edgecolors="white", linewidths=0.3))
        plot.plot([], [], "s", color=colour, label=label)
    plot.autoscale()
    legend(plot)
    return figure


def findings_figure(stored: StoredMap, plan: Plan) -> Figure:
    figure, plot = plan.canvas()
    positions = plan.positions(stored.poses)
    plot.plot(*positions.T, ".", color=GREY, markersize=3, label="Keyframes")
    marked: dict[tuple[str, str, str], set[int]] = {}
    for number, finding in enumerate((finding for run in stored.info.runs for finding in run.findings), 1):
        mark = _MARKS.get(finding.kind, _OTHER_MARK)
        marked.setdefault(mark, set()).update(finding.keyframes)
        if finding.keyframes and number <= _MOST_NUMBERS:
            _number(plot, number, mark[1], positions[_middles(finding.keyframes)])
    for (label, colour, shape), keyframes in marked.items():
        if keyframes:
            plot.plot(*positions[list(keyframes)].T, shape, color=colour, fillstyle="none", label=label)
    legend(plot)
    return figure


def stale_figure(stored: StoredMap, staleness: Staleness, plan: Plan) -> Figure:
    figure, plot = plan.canvas()
    positions = plan.positions(stored.poses)
    plot.plot(*positions.T, ".", color=GREY, markersize=3, label="Keyframes")
    plot.plot(*positions[staleness.stale].T, "o", color=ORANGE, label="Landmarks no longer found")
    plot.plot(*positions[staleness.failed].T, "x", color=RED, label="Failed queries")
    legend(plot)
    return figure


def _middles(keyframes: tuple[int, ...]) -> list[int]:
    """The middle keyframe of each of the longest few separate stretches."""
    ids = np.unique(keyframes)
    stretches = sorted(np.split(ids, np.flatnonzero(np.diff(ids) > 5) + 1), key=len, reverse=True)
    return [int(stretch[len(stretch) // 2]) for stretch in stretches[:6]]


def _number(plot: Axes, number: int, colour: str, places: Array) -> None:
    box = {"boxstyle": "round,pad=0.2", "facecolor": colour, "edgecolor": "none"}
    for place in places:
        plot.annotate(str(number), place, (6, 7), textcoords="offset points", color="white", fontsize=8, bbox=box)
