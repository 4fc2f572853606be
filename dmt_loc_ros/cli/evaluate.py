"""`dmt-loc evaluate`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from dmt_loc_ros.cli.console import console, progress_bars
from dmt_loc_ros.cli.options import GridFile, GridTopic, MapPath, MapSources, SequenceFlag, with_settings
from dmt_loc_ros.cli.results import REPORT
from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.files import replacing, require_replaceable
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings, SourceSettings
from dmt_loc_ros.evaluation.settings import EvaluationSettings


@with_settings
def evaluate(
    map_path: MapPath,
    source: Annotated[Path, typer.Argument(help="Another recording, whose poses are the truth.")],
    evaluation: EvaluationSettings,
    settings: QuerySettings,
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page with plots and the failures.")] = None,
    map_source: MapSources = None,
    grid: GridFile = None,
    grid_topic: GridTopic = "",
    tum: Annotated[Path | None, typer.Option(help="A folder for TUM trajectories, which evo reads.")] = None,
    frame: Annotated[
        str,
        typer.Option(help="Whose pose to score: 'camera', 'base', or 'auto' (base for a bag, camera for a folder)."),
    ] = "auto",
    sequence: SequenceFlag = False,
) -> None:
    """Localize a recording, and compare the results with its own poses."""
    if (map_source or grid) and not report:
        raise SettingsError(
            f"{'--map-source' if map_source else '--grid'} is pictured in the report: add --report FILE.html"
        )
    from dmt_loc_ros.evaluation.trajectories import check_trajectory_folder, write_trajectories

    if report:
        require_replaceable(report, REPORT)
    if tum:
        check_trajectory_folder(tum)

    from dmt_loc_ros.evaluation.evaluation import evaluate_map
    from dmt_loc_ros.evaluation.score_tables import score_tables
    from dmt_loc_ros.evaluation.tables import print_tables
    from dmt_loc_ros.localization.localizer import Localizer
    from dmt_loc_ros.mapping.ingest.recordings import open_recording
    from dmt_loc_ros.sources.grids import read_grid

    recording = open_recording(source, source_settings, odometry=sequence)
    map_sources = [open_recording(path, source_settings) for path in map_source or ()]
    occupancy = read_grid(grid, grid_topic) if grid else None
    localizer = Localizer(map_path, settings, runtime)
    console.print(f"Running on {localizer.device}")
    with ExitStack() as stack:  # Opened first, so that a path that cannot be written wastes no run.
        page = stack.enter_context(replacing(report, REPORT)) if report else None
        if tum:
            tum.mkdir(parents=True, exist_ok=True)
        with progress_bars() as progress:
            result = evaluate_map(localizer, recording, evaluation, frame=frame, sequence=sequence, progress=progress)
        if tum:
            write_trajectories(tum, result.trials)
        if page:
            from dmt_loc_ros.evaluation.score_report import drive_sections
            from dmt_loc_ros.evaluation.site.readiness import Readiness
            from dmt_loc_ros.evaluation.site.report import site_report

            site = Readiness.of(localizer.map, occupancy, None, result.trials, str(grid), result.figures["warnings"])
            page.write(site_report(site, drive_sections(result, localizer, recording, site.plan, map_sources)))
    if as_json:
        print(json.dumps(result.figures, indent=2, allow_nan=False))
    else:
        print_tables(score_tables(result.figures))
    for warning in result.figures["warnings"]:
        console.print(f"warning: {warning}")
    if wrong := result.figures["wrong"]:
        console.print(f"warning: {wrong} accepted poses are wrong. `dmt-loc check` says where, and fails on them.")
    for written in filter(None, (report, tum)):
        console.print(f"Wrote {written}")
