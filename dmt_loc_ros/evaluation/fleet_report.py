"""The page of `dmt-loc log --report`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from dmt_loc_ros.evaluation.page import embed_figure, render_page
from dmt_loc_ros.evaluation.plan import GREY, Plan, legend
from dmt_loc_ros.evaluation.stories import MOST_STARTS, Start, Trouble, fleet_table, places_table, troubles_of
from dmt_loc_ros.evaluation.tables import printable
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.maps.stored import StoredMap

_SHAPES = "os^Dv"


def fleet_report(
    robots: dict[str, list[Start]], stored: StoredMap | None, grid: OccupancyGrid | None, whole: bool
) -> str:
    """Each floor has its plan. The map and the grid lie under that of their own."""
    troubles = troubles_of(robots)
    plans = []
    for floor in sorted({one.floor for one in troubles if one.pose}) or [""]:
        here = not (floor and stored and stored.path.name != floor)
        plan, own = (
            Plan(grid=(grid or (stored and stored.grid) or None) if here else None),
            [one for one in troubles if one.floor == floor],
        )
        plans.append((floor, embed_figure(_figure(own, list(robots), plan, stored if here else None))))
    return render_page(
        "log.html",
        title="What happened on the robots",
        warnings=[],
        tables=[fleet_table(robots), places_table(troubles)],
        plans=plans,
        robots={robot: starts[0 if whole else -MOST_STARTS :] for robot, starts in robots.items()},
        whole=whole,
    )


def _figure(troubles: Sequence[Trouble], robots: Sequence[str], plan: Plan, stored: StoredMap | None) -> Figure:
    figure, plot = plan.canvas()
    if stored:
        plot.plot(*plan.positions(stored.poses).T, ".", color=GREY, markersize=3, label="Keyframes")
    for number, robot in enumerate(robots):
        if poses := [one.pose for one in troubles if one.robot == robot and one.pose]:
            (x, y, yaw), colour, name = np.transpose(poses), f"C{number}", printable(robot)[:60]
            plot.plot(
                x, y, _SHAPES[number // 10 % len(_SHAPES)], color=colour, markersize=9, alpha=0.7, label=f" {name}"
            )
            plot.quiver(x, y, np.cos(yaw), np.sin(yaw), color=colour, scale=25, width=0.004)
    legend(plot)
    return figure
