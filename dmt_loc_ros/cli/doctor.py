"""`dmt-loc doctor`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dmt_loc_ros.cli.console import progress_bars
from dmt_loc_ros.cli.options import with_settings
from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.settings import RuntimeSettings, SourceSettings
from dmt_loc_ros.doctor.check import Check

if TYPE_CHECKING:
    from dmt_loc_ros.doctor.live import Capture


@with_settings
def doctor(
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
    source: Annotated[Path | None, typer.Argument(help="A rosbag, a TUM folder or a journal.")] = None,
    live: Annotated[bool, typer.Option("--live", help="Listen to the running ROS 2 system instead.")] = False,
    map_path: Annotated[Path | None, typer.Option("--map", help="A map to check, and to try the images on.")] = None,
    seconds: Annotated[float, typer.Option(min=1, max=600, help="How long to listen to the robot.")] = 5.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the checks as JSON.")] = False,
) -> None:
    """Check a recording or a live robot, a map and this computer, and say what to change.

    Given neither a recording nor a map, it listens to the robot.
    """
    if live and source is not None:
        raise SettingsError("give either a recording or --live")
    live = live or (source is None and map_path is None)
    subject = _listen(source_settings, seconds) if live else source

    from dmt_loc_ros.doctor.examination import examine

    with progress_bars() as progress:
        checks = list(examine(subject, map_path, source_settings, runtime, progress))
    if as_json:
        print(json.dumps([asdict(check) for check in checks], indent=2))
    else:
        print("\n".join(f"{check.status:8} {check.subject:13} {check.message}" for check in checks))
    if any(check.status == "error" for check in checks):
        raise typer.Exit(1)


def _listen(settings: SourceSettings, seconds: float) -> "Capture | Check":
    try:
        from dmt_loc_ros.ros.doctor.probe import listen
    except ImportError as error:
        fix = "source your ROS installation first, or give a recording"
        return Check("error", "source", f"the robot was not checked, because that needs ROS 2 ({error}): {fix}")
    return listen(settings, seconds)
