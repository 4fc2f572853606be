"""`dmt-loc build`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from dmt_loc_ros.cli.console import console, progress_bars
from dmt_loc_ros.cli.map_commands import undo_advice
from dmt_loc_ros.cli.options import with_settings
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings, SourceSettings


@with_settings
def build(
    sources: Annotated[
        list[Path],
        typer.Argument(help="Rosbags, journals, data sets, photos, videos, or COLMAP, nerfstudio or RTAB-Map files."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The map's folder.")],
    settings: BuildSettings,
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
    append: Annotated[bool, typer.Option("--append", help="Add to the map instead of replacing it.")] = False,
    poses: Annotated[
        Path | None, typer.Option(help="A TUM trajectory or a bag, whose poses replace the recording's own.")
    ] = None,
) -> None:
    """Build a map from recordings."""
    from dmt_loc_ros.mapping.builder import build_map
    from dmt_loc_ros.maps.stored import StoredMap, no_scale

    start = time.monotonic()
    with progress_bars() as progress:
        info = build_map(
            sources, output, settings, source_settings, runtime, append=append, poses=poses, progress=progress
        )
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
    if not info.metric:
        console.print(f"note: {no_scale(output)}")
    previous = stored.manifest.previous
    if previous and not append:
        names = ", ".join(dict.fromkeys(run.name for run in previous.info.runs if run.keyframes))
        console.print(
            f"note: this replaced a map of {previous.keyframes} keyframes from {names}; --append adds to one."
        )
        console.print(undo_advice(output))
    for run in info.runs[len(previous.info.runs) if previous and append else 0 :]:
        for finding in run.findings:
            console.print(f"warning: {run.name}: {finding.message}")
