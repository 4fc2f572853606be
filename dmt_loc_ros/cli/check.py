"""`dmt-loc check`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from dmt_loc_ros.cli.console import console, progress_bars
from dmt_loc_ros.cli.options import GridFile, GridTopic, MapPath, with_settings
from dmt_loc_ros.cli.results import REPORT
from dmt_loc_ros.core.files import replacing
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings, SourceSettings
from dmt_loc_ros.evaluation.settings import CheckSettings


@with_settings
def check(
    map_path: MapPath,
    needs: CheckSettings,
    settings: QuerySettings,
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
    drive: Annotated[Path | None, typer.Argument(help="Another recording, to check the predictions against.")] = None,
    grid: GridFile = None,
    grid_topic: GridTopic = "",
    report: Annotated[Path | None, typer.Option(help="Write an HTML page with the plan.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of sentences.")] = False,
) -> None:
    """Say whether the site is ready for robots, and where to drive if not. Exits with 1 unless it is."""
    from dmt_loc_ros.evaluation.evaluation import evaluate_map
    from dmt_loc_ros.evaluation.score_report import drive_sections
    from dmt_loc_ros.evaluation.site.check_drive import CheckDrive
    from dmt_loc_ros.evaluation.site.readiness import Readiness
    from dmt_loc_ros.evaluation.site.report import site_lines, site_report
    from dmt_loc_ros.localization.localizer import Localizer
    from dmt_loc_ros.maps.stored import StoredMap
    from dmt_loc_ros.sources.grids import read_grid

    stored, occupancy, sections = StoredMap(map_path), read_grid(grid, grid_topic) if grid else None, None
    stored.verify()
    with ExitStack() as stack:
        page = stack.enter_context(replacing(report, REPORT)) if report else None
        if drive is None:
            site = Readiness.of(stored, occupancy, needs, grid_file=str(grid))
        else:
            localizer = Localizer(map_path, settings, runtime, _stored=stored)
            with progress_bars() as progress:
                source = CheckDrive(drive, source_settings, localizer, progress)
                result = evaluate_map(localizer, source, progress=progress)
            site = Readiness.of(stored, occupancy, needs, result.trials, str(grid), result.figures["warnings"])
            sections = drive_sections(result, localizer, source, site.plan) if page else None
        print(json.dumps(site.to_json(), indent=2) if as_json else "\n".join(site_lines(site)), flush=True)
        if page:
            page.write(site_report(site, sections))
    if report:
        console.print(f"Wrote {report}")
    if not site.ready:
        raise typer.Exit(1)
