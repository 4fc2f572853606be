"""`dmt-loc demo`."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from dmt_loc_ros.cli.console import console, progress_bars
from dmt_loc_ros.core.errors import DmtLocError
from dmt_loc_ros.core.files import ResultKind, require_replaceable
from dmt_loc_ros.ros.demo.loopback import loopback_command, loopback_environment

_MARK = ".dmt-loc-demo"
_FOLDER = ResultKind(
    "the demo's folder", lambda path: path.is_dir() and ((path / _MARK).exists() or not any(path.iterdir()))
)


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")] = Path("demo_output"),
    rate: Annotated[float, typer.Option(min=0.05, max=2.0, help="Playback speed; lower it on a slow machine.")] = 1.0,
) -> None:
    """Map a rendered building, then localize in it with the real node, through a cold start and a kidnap."""
    _require_ros()
    _claim(output)

    from dmt_loc_ros.demo import picture, routes, scoring
    from dmt_loc_ros.demo.recording import write_bag
    from dmt_loc_ros.demo.transcript import Transcript
    from dmt_loc_ros.mapping.builder import build_map

    mapping, drive = routes.mapping_drive(), routes.kidnap_drive()
    console.print("1/3 Rendering two drives as rosbags")
    with progress_bars() as progress:
        mapping_bag = write_bag(mapping, output / "mapping_bag", image_hz=3, progress=progress)
        kidnap_bag = write_bag(drive, output / "kidnap_bag", light=0.85, seed=1, progress=progress)
    console.print("2/3 Building a map from the first, without depth")
    with progress_bars() as progress:
        build_map([mapping_bag], output / "map", progress=progress)
    console.print("3/3 Playing the second to the relocalizer node: beside a stand-in for AMCL, and then in its place")
    _play(output, kidnap_bag, rate)

    transcript = Transcript.load(output)
    picture.draw(transcript, drive, mapping, output / "demo.png")
    passed, summary = scoring.verdict(transcript, drive)
    steered, steering = scoring.verdict_in_place_of_amcl(transcript, drive)
    results = Console(markup=False, emoji=False, highlight=False)
    results.print(scoring.timeline(transcript, drive))
    results.print(f"\nBeside AMCL: {summary}\n{steering}\nPicture: {output / 'demo.png'}", soft_wrap=True)
    if not (passed and steered):
        raise DmtLocError(f"the demo fell short; see {output / 'relocalizer.log'}, or try --rate 0.5 on a busy machine")


def _require_ros() -> None:
    for package in ("rclpy", "tf2_msgs"):
        if importlib.util.find_spec(package) is None:
            raise DmtLocError(f"the demo needs ROS 2 and cannot import {package}: source ROS 2, or run `make demo`")


def _claim(output: Path) -> None:
    """Bags are replaced, so the folder must be new, empty, or an earlier demo's."""
    require_replaceable(output, _FOLDER)
    output.mkdir(parents=True, exist_ok=True)
    (output / _MARK).touch()
    for bag in (output / "mapping_bag", output / "kidnap_bag"):
        if bag.exists():
            shutil.rmtree(bag)


def _play(output: Path, bag: Path, rate: float) -> None:
    command = [sys.executable, "-m", "dmt_loc_ros.cli.demo_session", str(output), str(bag), str(rate)]
    with subprocess.Popen(loopback_command(command), env=loopback_environment()) as session:
        try:
            status = session.wait()
        finally:
            session.terminate()  # Not a kill: it has a node of its own to stop.
    if status:
        raise DmtLocError(f"the live part of the demo ended with status {status}")
