"""`dmt-loc localize`."""

import json
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dmt_loc_ros.cli.console import console, progress_bars
from dmt_loc_ros.cli.options import MapPath, SequenceFlag, with_settings
from dmt_loc_ros.cli.results import POSES
from dmt_loc_ros.core.files import replacing, require_replaceable
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings, SourceSettings

if TYPE_CHECKING:
    from dmt_loc_ros.core.estimate import Estimate


@with_settings
def localize(
    map_path: MapPath,
    source: Annotated[Path, typer.Argument(help="A photo, a folder of them, a video, or any other recording.")],
    settings: QuerySettings,
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The JSON Lines file to write, instead of standard output.")
    ] = None,
    frame: Annotated[
        str, typer.Option(help="Whose pose to give: 'camera', 'base', or 'auto' (base for a bag, camera for a folder).")
    ] = "auto",
    sequence: SequenceFlag = False,
) -> None:
    """Find the pose of every image in a recording, whose own poses are ignored."""
    if output:
        require_replaceable(output, POSES)

    from dmt_loc_ros.localization.localizer import Localizer
    from dmt_loc_ros.maps.stored import no_scale
    from dmt_loc_ros.sources.opening import open_source
    from dmt_loc_ros.tracking.playback import Playback

    recording = open_source(source, source_settings, poses=False, depth=False, odometry=sequence)
    localizer = Localizer(map_path, settings, runtime)
    localizer.warm_up()
    console.print(f"Running on {localizer.device}")
    if not localizer.map.info.metric:
        console.print(f"warning: {no_scale(map_path)}")

    outcomes: Counter[str] = Counter()
    playback = Playback(localizer, recording, frame, sequence)
    with replacing(output, POSES) if output else nullcontext(sys.stdout) as lines, progress_bars() as progress:
        for moment, estimate in playback.answers():
            print(json.dumps(estimate.to_json() | {"image": moment.lead.file or None}), file=lines, flush=not output)
            outcomes[estimate.reason.value if estimate.reason else "accepted"] += 1
            if output or not sys.stdout.isatty():
                progress("Localizing", playback.frames_read, recording.count)
    for warning in playback.warnings:
        console.print(f"warning: {warning}")
    tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    if output:
        console.print(f"Wrote {output}: {tally}")
    else:
        console.print(_in_words(estimate) if outcomes.total() == 1 else f"Localized {source}: {tally}")


def _in_words(estimate: "Estimate") -> str:
    from dmt_loc_ros.core.transforms import position_sigma_m

    if not estimate.accepted or estimate.pose is None or estimate.covariance is None:
        return f"No pose: {estimate.explanation}."
    (x, y, z), sigma_m = estimate.pose[:3, 3], position_sigma_m(estimate.covariance)
    return f"The {estimate.frame} is at x {x:.2f} m, y {y:.2f} m, z {z:.2f} m, with a sigma of {sigma_m:.2f} m."
