"""The one report of `check`, `info` and `evaluate`: the verdict and its plan first, and research figures last."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.evaluation.coverage import SECTORS
from dmt_loc_ros.evaluation.map_report import map_sections
from dmt_loc_ros.evaluation.page import embed_figure, render_page
from dmt_loc_ros.evaluation.plan import BLUE, GREEN, ORANGE, PURPLE, RED, label, legend
from dmt_loc_ros.evaluation.site.readiness import MOST_LISTED, Readiness
from dmt_loc_ros.evaluation.tables import Table, printable

HOW_TO_DRIVE = (
    "Record these in one drive that starts in a mapped place, in any order, and turn right round at each end. "
    "Then run `dmt-loc build DRIVE -o MAP --append`, and check again."
)


def site_lines(site: Readiness) -> Iterator[str]:
    """For a terminal."""
    yield site.verdict
    yield "By heading: " + ", ".join(f"{name} {share:.0%}" for name, share in site.by_heading.items())
    yield from filter(None, [site.drive_in_words])
    for title, items in (("Why it is not ready", site.problems), ("Good to know", site.cautions)):
        yield from [f"\n{title}:"] * bool(items)
        yield from (f"  - {printable(item)}" for item in items)
    if site.legs:
        yield "\nWhere to drive next:"
        yield from (f"  {number}. {leg}" for number, leg in enumerate(site.legs, 1))
        yield HOW_TO_DRIVE


def site_report(site: Readiness, drive: Mapping[str, object] | None = None) -> str:
    shares = site.by_heading
    headings = Table(
        "Standing still, by heading", ("Facing", *shares), [("Starts", *map("{:.0%}".format, shares.values()))]
    )
    return render_page(
        "site.html",
        title=f"The map {site.stored.path}, id {site.stored.manifest.fingerprint}",
        warnings=[],
        site=site,
        plan=embed_figure(site_figure(site)),
        how_to_drive=HOW_TO_DRIVE,
        headings=headings,
        drive=drive,
        **map_sections(site.stored, site.plan),
    )


def site_figure(site: Readiness) -> Figure:
    figure, plot = site.plan.canvas()
    _draw_wedges(plot, site)
    for number, (area, twin) in enumerate(site.gaps[:MOST_LISTED], 1):
        label(plot, f"Area {number}", RED, area.middle)
        if twin is not None:
            plot.plot(*twin.T, ":s", color=PURPLE, linewidth=2, label="Twins")
    for number, leg in enumerate(site.legs, 1):
        arrow = {"arrowstyle": "<|-|>", "color": BLUE, "linewidth": 2, "mutation_scale": 16}
        plot.annotate("", tuple(leg.end), tuple(leg.start), arrowprops=arrow)
        label(plot, str(number), BLUE, 0.8 * leg.start + 0.2 * leg.end)
        plot.plot([], [], color=BLUE, linewidth=2, label="Drive next")
    for name, style, colour, wrong in (("Drive: not placed", "x", "black", False), ("Drive: wrong", "D", RED, True)):
        failed = [one.truth for one in site.trials if one.wrong == wrong and (wrong or not one.estimate.accepted)]
        if failed:
            plot.plot(*site.plan.positions(np.array(failed)).T, style, color=colour, markersize=5, label=name)
    plot.autoscale()
    legend(plot)
    return figure


def _draw_wedges(plot: Axes, site: Readiness) -> None:
    angles, floor = (np.arange(SECTORS)[:, None] + np.linspace(-0.5, 0.5, 5)) * 2 * np.pi / SECTORS, site.floor
    arcs = np.pad(np.stack([np.cos(angles), np.sin(angles)], axis=-1), ((0, 0), (1, 0), (0, 0)))
    radii = 0.48 * np.sqrt(floor.areas_m2).clip(floor.cell_m / 3)
    shapes, chances = floor.positions[:, None, None] + radii[:, None, None, None] * arcs, site.prediction.standing
    groups: list[tuple[str, str, Array]] = [
        ("Over 75%", GREEN, chances > 0.75),
        ("25 to 75%", ORANGE, (chances > 0.25) & (chances <= 0.75)),
        ("Under 25%", "#c9ced6", chances <= 0.25),
        ("Look-alike: must move", PURPLE, site.look_alikes),
    ]
    for name, colour, chosen in groups:
        if chosen.any():
            plot.add_collection(PolyCollection(list(shapes[chosen]), facecolors=colour, linewidths=0))
            plot.plot([], [], "s", color=colour, label=name)
