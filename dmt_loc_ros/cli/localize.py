"""`dmt-loc localize`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from dmt_loc_ros.cli.console import console, progress_bars
from dmt_loc_ros.cli.options import MapPath, SequenceFlag, with_settings
from dmt_loc_ros.cli.output import replacing
from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings, SourceSettings


@with_settings
def localize(
    map_path: MapPath,
    source: Annotated[Path, typer.Argument(help="A rosbag or a TUM folder. Its poses are ignored.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The JSON Lines file to write.")],
    settings: QuerySettings,
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
    frame: Annotated[
        str, typer.Option(help="Whose pose to give: 'camera', 'base', or 'auto' (base for a bag, camera for a folder).")
    ] = "auto",
    sequence: SequenceFlag = False,
) -> None:
    """Find the pose of every image in a recording."""
    from dmt_loc_ros.localization.localizer import Localizer
    from dmt_loc_ros.sources.opening import open_source
    from dmt_loc_ros.tracking.playback import Playback

    if output.resolve().is_relative_to(map_path.resolve()) or output.resolve() == source.resolve():
        raise SettingsError(f"writing to {output} would overwrite an input: choose another --output")
    recording = open_source(source, source_settings, poses=False, depth=False, odometry=sequence)
    localizer = Localizer(map_path, settings, runtime)
    localizer.warm_up()
    console.print(f"Running on {localizer.device}")

    outcomes: Counter[str] = Counter()
    playback = Playback(localizer, recording, frame, sequence)
    with replacing(output) as lines, progress_bars() as progress:
        for _, estimate in playback.answers():
            print(json.dumps(estimate.to_json()), file=lines)
            outcomes[estimate.reason.value if estimate.reason else "accepted"] += 1
            progress("Localizing", playback.frames_read, recording.count)
    for warning in playback.warnings:
        console.print(f"warning: {warning}")
    console.print(f"Wrote {output}: " + ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
