"""The entry point of `dmt-loc`."""

import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from dmt_loc_ros.cli.build import build
from dmt_loc_ros.cli.check import check
from dmt_loc_ros.cli.console import console
from dmt_loc_ros.cli.demo import demo
from dmt_loc_ros.cli.doctor import doctor
from dmt_loc_ros.cli.evaluate import evaluate
from dmt_loc_ros.cli.explain import explain
from dmt_loc_ros.cli.info import info
from dmt_loc_ros.cli.localize import localize
from dmt_loc_ros.cli.log import log
from dmt_loc_ros.cli.map_commands import map_app
from dmt_loc_ros.cli.train import train
from dmt_loc_ros.core.errors import DmtLocError

app = typer.Typer(
    help="Tell a robot where it is from one camera image.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (build, check, localize, evaluate, explain, info, log, doctor, train, demo):
    app.command()(command)
app.add_typer(map_app, name="map")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"dmt-loc {version('dmt_loc_ros')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A file's name need not be UTF-8.
    try:
        app(prog_name="dmt-loc")
    except (DmtLocError, OSError) as error:
        console.print(f"error: {error}")
        sys.exit(1)
