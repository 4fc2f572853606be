"""`dmt-loc explain`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dmt_loc_ros.cli.console import console
from dmt_loc_ros.cli.options import MapPath, MapSources, with_settings
from dmt_loc_ros.cli.results import REPORT
from dmt_loc_ros.core.files import replacing, require_replaceable
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings, SourceSettings


@with_settings
def explain(
    map_path: MapPath,
    source: Annotated[Path, typer.Argument(help="A rosbag, a TUM folder, a journal, or a record's .features file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML page to write.")],
    settings: QuerySettings,
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
    at: Annotated[float | None, typer.Option(metavar="STAMP", help="The image's time, in seconds.")] = None,
    map_source: MapSources = None,
) -> None:
    """Show why one image was placed or rejected."""
    require_replaceable(output, REPORT)

    from dmt_loc_ros.evaluation.explain_report import explain_report, features_report
    from dmt_loc_ros.localization.kept_features import SUFFIX
    from dmt_loc_ros.localization.localizer import Localizer
    from dmt_loc_ros.mapping.ingest.recordings import open_recording

    with replacing(output, REPORT) as page:
        if source.suffix == SUFFIX:
            page.write(features_report(Localizer(map_path, settings, runtime), source))
        else:
            recording = open_recording(source, source_settings, poses=False)
            posed = partial(open_recording, source, source_settings)
            map_sources = [open_recording(path, source_settings) for path in map_source or ()]
            page.write(explain_report(Localizer(map_path, settings, runtime), recording, posed, at, map_sources))
    console.print(f"Wrote {output}")
