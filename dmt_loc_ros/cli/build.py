"""`dmt-loc build`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from dmt_loc_ros.cli.console import console, progress_bars
from dmt_loc_ros.cli.options import with_settings
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings, SourceSettings


@with_settings
def build(
    sources: Annotated[list[Path], typer.Argument(help="Rosbags, TUM folders or map_builder journals.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The map's folder.")],
    settings: BuildSettings,
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
    append: Annotated[bool, typer.Option("--append", help="Add to the map instead of replacing it.")] = False,
) -> None:
    """Build a map from recordings."""
    from dmt_loc_ros.mapping.builder import build_map
    from dmt_loc_ros.maps.stored import StoredMap

    start = time.monotonic()
    with progress_bars() as progress:
        info = build_map(sources, output, settings, source_settings, runtime, append=append, progress=progress)
    stored = StoredMap(output)
    megabytes = sum(stored.sizes().values()) / 1e6
    console.print(
        f"Built {output} in {time.monotonic() - start:.0f} s: a {info.kind} map in the frame '{info.frame_id}'"
    )
    console.print(f"  Keyframes       {len(stored)} ({megabytes:.1f} MB)")
    console.print(f"  Trained stages  {', '.join(info.trained_stages) or 'none'}")
    held_out = info.calibration.held_out
    basis = f"fitted on {held_out} held-out views" if held_out else "conservative defaults: too few views to hold out"
    console.print(f"  Covariance      {basis}")
    for run in info.runs[-len(sources) :]:
        for finding in run.findings:
            console.print(f"warning: {run.name}: {finding.message}")
