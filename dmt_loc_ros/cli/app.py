"""The entry point of `dmt-loc`."""

import importlib
import importlib.util
import sys

import typer

from dmt_loc_ros.cli.console import console
from dmt_loc_ros.core.errors import DmtLocError

app = typer.Typer(
    help="Tell a robot where it is from one camera image.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name in ("build", "localize", "evaluate", "info", "doctor", "train", "demo"):
    if importlib.util.find_spec(f"dmt_loc_ros.cli.{name}"):
        app.command()(getattr(importlib.import_module(f"dmt_loc_ros.cli.{name}"), name))


def main() -> None:
    try:
        app(prog_name="dmt-loc")
    except (DmtLocError, OSError) as error:
        console.print(f"error: {error}")
        sys.exit(1)
