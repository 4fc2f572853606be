"""`dmt-loc log`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from dmt_loc_ros.cli.console import console
from dmt_loc_ros.cli.options import GridFile, GridTopic
from dmt_loc_ros.cli.results import REPORT
from dmt_loc_ros.core.errors import MapError, SettingsError
from dmt_loc_ros.core.files import replacing


def log(
    records: Annotated[list[Path], typer.Argument(metavar="RECORD...", help="Each robot's folder MAP.record.")],
    whole: Annotated[bool, typer.Option("--all", help="Tell every start and every line.")] = False,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page, with their troubles on one plan.")] = None,
    map_path: Annotated[
        Path | None, typer.Option("--map", help="To draw on that plan. By default, the one beside the first record.")
    ] = None,
    grid: GridFile = None,
    grid_topic: GridTopic = "",
) -> None:
    """Tell what happened on each robot, and where they had trouble."""
    from dmt_loc_ros.evaluation.stories import MOST_STARTS, fleet_table, places_table, read_starts, troubles_of
    from dmt_loc_ros.evaluation.tables import print_tables, printable

    if (grid or map_path) and not report:
        raise SettingsError(f"{'--grid' if grid else '--map'} is drawn in the report: add --report FILE.html")
    robots = read_starts(records)
    for robot, starts in robots.items():
        shown = starts[0 if whole else -MOST_STARTS :]
        print(printable(robot) + f" (the last {len(shown)} of {len(starts)} starts)" * (shown != starts))
        for start in shown:
            print(f"  {printable(start.headline)}")
            print(*(f"    {time:8}  {printable(text)}" for time, text in start.lines(whole)), "", sep="\n")
    print_tables([fleet_table(robots), places_table(troubles_of(robots))])
    if report:
        from dmt_loc_ros.evaluation.fleet_report import fleet_report
        from dmt_loc_ros.maps.stored import StoredMap
        from dmt_loc_ros.sources.grids import read_grid

        stored = StoredMap(map_path) if map_path else None
        with suppress(MapError):  # A record may have been copied without its map.
            stored = stored or StoredMap(next(iter(robots.values()))[0].folder.with_suffix(""))
        with replacing(report, REPORT) as page:
            page.write(fleet_report(robots, stored, read_grid(grid, grid_topic) if grid else None, whole))
        console.print(f"Wrote {report}")
