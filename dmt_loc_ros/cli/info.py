"""`dmt-loc info`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from dmt_loc_ros.cli.console import console
from dmt_loc_ros.cli.options import GridFile, GridTopic, MapPath
from dmt_loc_ros.cli.results import REPORT
from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.files import replacing, require_replaceable


def info(
    map_path: MapPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check every byte of the map against its checksums.")
    ] = False,
    report: Annotated[Path | None, typer.Option(help="Write the HTML page of `dmt-loc check`.")] = None,
    grid: GridFile = None,
    grid_topic: GridTopic = "",
) -> None:
    """Describe a map."""
    from dmt_loc_ros.evaluation.map_summary import map_tables, summarize_map
    from dmt_loc_ros.evaluation.tables import print_tables
    from dmt_loc_ros.maps.stored import StoredMap

    if grid and not report:
        raise SettingsError("--grid is drawn in the report: add --report FILE.html")
    if report:
        require_replaceable(report, REPORT)
    stored = StoredMap(map_path)
    if verify:
        stored.verify()
        console.print("Every checksum holds.")
    if report:
        from dmt_loc_ros.evaluation.site.readiness import Readiness
        from dmt_loc_ros.evaluation.site.report import site_report
        from dmt_loc_ros.sources.grids import read_grid

        occupancy = read_grid(grid, grid_topic) if grid else None
        with replacing(report, REPORT) as page:
            page.write(site_report(Readiness.of(stored, occupancy, grid_file=str(grid))))
        console.print(f"Wrote {report}")
    summary = summarize_map(stored)
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        print_tables(map_tables(summary))
