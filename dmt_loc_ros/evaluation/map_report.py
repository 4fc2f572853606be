"""What the report shows of the map itself."""

import numpy as np
from matplotlib.figure import Figure

from dmt_loc_ros.evaluation.map_summary import map_tables, summarize_map
from dmt_loc_ros.evaluation.page import embed_figure, embed_image
from dmt_loc_ros.evaluation.plan import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Plan, label, legend
from dmt_loc_ros.evaluation.staleness import Staleness
from dmt_loc_ros.maps.stored import StoredMap

_MARKS = {"weak_stretch": ("Weak stretch", RED, "o"), "look_alike": ("Look-alike places", PURPLE, "s")}
_OTHER_MARK = ("Other finding", ORANGE, "^")
_RUN_COLOURS = (BLUE, GREEN, ORANGE, PURPLE, RED, GREY)
_HIDDEN, _SHOWN = (20, 20, 20), (225, 228, 232)
_MOST_ARROWS = 150
_MOST_NUMBERS = 100


def map_sections(stored: StoredMap, plan: Plan) -> dict[str, object]:
    staleness = Staleness.of(stored)
    return {
        "map_tables": map_tables(summarize_map(stored)),
        "staleness": staleness.known and staleness.table(plan.positions(stored.poses)),
        "stale": staleness.known and embed_figure(stale_figure(stored, staleness, plan)),
        "route": embed_figure(route_figure(stored, plan)),
        "findings": embed_figure(findings_figure(stored, plan)),
        "masks": _masks(stored),
    }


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


def findings_figure(stored: StoredMap, plan: Plan) -> Figure:
    figure, plot = plan.canvas()
    positions = plan.positions(stored.poses)
    plot.plot(*positions.T, ".", color=GREY, markersize=3, label="Keyframes")
    marked: dict[tuple[str, str, str], set[int]] = {}
    for number, finding in enumerate((finding for run in stored.info.runs for finding in run.findings), 1):
        mark = _MARKS.get(finding.kind, _OTHER_MARK)
        marked.setdefault(mark, set()).update(finding.keyframes)
        if finding.keyframes and number <= _MOST_NUMBERS:
            for position in positions[_middles(finding.keyframes)]:
                label(plot, str(number), mark[1], position)
    for (name, colour, shape), keyframes in marked.items():
        if keyframes:
            plot.plot(*positions[list(keyframes)].T, shape, color=colour, fillstyle="none", label=name)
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
