"""`dmt-loc map`: the commands that change or export a stored map."""

import math
import shlex
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from dmt_loc_ros.cli.console import console, progress_bars
from dmt_loc_ros.cli.options import MapPath, with_settings
from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings, SourceSettings

map_app = typer.Typer(help="Edit a map, keep it up to date, undo its changes, or export it.", no_args_is_help=True)


class ExportFormat(str, Enum):
    ROBOT = "robot"
    COLMAP = "colmap"
    PLY = "ply"
    NAV2 = "nav2"


def undo_advice(map_path: Path) -> str:
    return f"To get the map back as it was: {shlex.join(['dmt-loc', 'map', 'undo', str(map_path)])}"


@map_app.command()
def remove(
    map_path: MapPath,
    run: Annotated[list[int] | None, typer.Option(help="A run's number in `dmt-loc info`. May be repeated.")] = None,
    area: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="X1 Y1 X2 Y2", help="Two opposite corners of a rectangle, in metres."),
    ] = None,
    misplaced: Annotated[
        bool, typer.Option("--misplaced", help="Their poses were wrong, so what they show is no look-alike.")
    ] = False,
) -> None:
    """Remove the keyframes of a run, or of an area. With both, those of that run in that area."""
    from dmt_loc_ros.mapping.edit.edits import remove_keyframes
    from dmt_loc_ros.maps.stored import StoredMap

    if not run and area is None:
        raise SettingsError("say what to remove, with --run N or --area X1 Y1 X2 Y2")
    removed, stored = remove_keyframes(map_path, run or (), area, misplaced=misplaced), StoredMap(map_path)
    console.print(f"Removed {removed} keyframes from {map_path}, which has {len(stored)} left.")
    if marked := {one.keyframe for one in stored.info.look_alikes if one.keyframe == one.other}:
        console.print(
            f"note: {len(marked)} of those look like a removed place, so their views stay ambiguous. If the removed "
            "keyframes only had wrong poses, undo this and remove them with --misplaced."
        )
    console.print(undo_advice(map_path))


@map_app.command()
def transform(
    map_path: MapPath,
    x: Annotated[float, typer.Option(help="Where the old origin lies in the new frame, in metres.")] = 0.0,
    y: Annotated[float, typer.Option(help="The same, along y.")] = 0.0,
    yaw_deg: Annotated[float, typer.Option(help="The turn about the old origin, anticlockwise.")] = 0.0,
    to_grid: Annotated[
        Path | None, typer.Option(help="A new grid, as a map_server YAML or a bag. The motion into it is found.")
    ] = None,
    from_grid: Annotated[Path | None, typer.Option(help="The grid that the map was made in, if it names none.")] = None,
) -> None:
    """Move the whole map. Each new pose is this transform times the old one."""
    from dmt_loc_ros.core.transforms import planar_pose
    from dmt_loc_ros.laser.registration import as_flags
    from dmt_loc_ros.mapping.edit.edits import move_to_grid, transform_map
    from dmt_loc_ros.sources.grids import read_grid

    if not all(map(math.isfinite, (x, y, yaw_deg))):
        raise SettingsError("--x, --y and --yaw-deg must be finite numbers")
    if (from_grid and not to_grid) or any((x, y, yaw_deg)) == bool(to_grid):
        raise SettingsError("give either a motion with --x, --y and --yaw-deg, or a grid with --to-grid")
    if to_grid is None:
        transform_map(map_path, motion := planar_pose(x, y, math.radians(yaw_deg)))
    elif found := move_to_grid(map_path, read_grid(to_grid), read_grid(from_grid) if from_grid else None):
        console.print(f"Aligned, the grids agree on {found.agreement:.0%} of their obstacles.")
        motion = found.new_from_old
    else:
        console.print(f"{map_path} is in {to_grid} already, and is unchanged.")
        return
    console.print(f"Moved {map_path} by {as_flags(motion)}.")
    console.print(undo_advice(map_path))


@map_app.command()
def tie(map_path: MapPath, grid: Annotated[Path, typer.Argument(help="A map_server YAML, or a bag.")]) -> None:
    """Say that the map is in this grid's frame as it is. Robots then refuse a grid with another origin."""
    from dmt_loc_ros.mapping.edit.edits import tie_map
    from dmt_loc_ros.sources.grids import read_grid

    tie_map(map_path, read_grid(grid))
    console.print(f"{map_path} is now tied to {grid}.")


@map_app.command()
def install(
    new: Annotated[Path, typer.Argument(help="A map that has been copied to this robot.")], map_path: MapPath
) -> None:
    """Check a copy, and put it in the place of the robot's map, all at once. `map undo` brings that one back."""
    from dmt_loc_ros.maps import installing
    from dmt_loc_ros.maps.stored import StoredMap

    stored = StoredMap(new)
    installing.install(stored, map_path, stored.packed_weights if stored.packed_weights.is_file() else None)
    console.print(
        f"{map_path} is now {stored.manifest.fingerprint}. A running relocalizer takes it up once its parameter "
        "'map' is set again."
    )


@map_app.command()
def merge(map_path: MapPath, other: Annotated[Path, typer.Argument(help="Another map, which stays as it is.")]) -> None:
    """Add what another map with the same origin has, or what an updated copy has learned."""
    from dmt_loc_ros.mapping.edit.merging import merge_maps

    with progress_bars() as progress:
        merged = merge_maps(map_path, other, progress)
    console.print(f"Merged {other} into {map_path}: {merged}.")
    for warning in merged.warnings:
        console.print(f"warning: {warning}")
    console.print(undo_advice(map_path))


@map_app.command()
@with_settings
def update(
    map_path: MapPath,
    source: Annotated[Path, typer.Argument(help="A rosbag, a TUM folder or a journal. Its poses are ignored.")],
    settings: QuerySettings,
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
    fingerprint: Annotated[
        str | None, typer.Option(hidden=True, help="For the relocalizer: that of its map. The new one is printed.")
    ] = None,
) -> None:
    """Learn what has changed from a recording, wherever the map confirms its pose."""
    from dmt_loc_ros.mapping.edit.updating import update_map

    with progress_bars() as progress:
        done = update_map(map_path, source, settings, source_settings, runtime, progress, fingerprint)
    if fingerprint:
        typer.echo(done.fingerprint)
    for warning in done.outcome.warnings:
        console.print(f"warning: {warning}")
    if not done.confirmed:
        console.print(
            f"None of the {done.views} views of {source} lies in a confirmed stretch, so {map_path} is unchanged. "
            "To add new ground, use `dmt-loc build --append`."
        )
        return
    console.print(f"Updated {map_path} from {done.confirmed} of {done.views} views: {done.outcome}.")
    console.print(
        undo_advice(map_path) if done.outcome.changed else "That is no change, so an undo reverses the one before."
    )


@map_app.command()
@with_settings
def align(
    map_path: MapPath,
    drive: Annotated[Path, typer.Argument(help="A short recording in the mapped place, with poses or odometry.")],
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
) -> None:
    """Give a map the scale and the frame of a robot's drive."""
    from dmt_loc_ros.mapping.edit.aligning import align_map

    with progress_bars() as progress:
        done = align_map(map_path, drive, source_settings, runtime, progress)
    console.print(
        f"Aligned {map_path} to {done.fixes} views of {drive}, with a scale of {done.similarity.scale:.4g}. "
        f"The two now agree to {100 * done.residual_m:.1f} cm (RMS)."
    )
    console.print(undo_advice(map_path))


@map_app.command()
def history(map_path: MapPath) -> None:
    """List the generations that the map keeps, the present one first."""
    from dmt_loc_ros.maps.stored import StoredMap

    present = StoredMap(map_path).manifest
    for one in (present, *present.history):
        when = f"{one.written.astimezone():%Y-%m-%d %H:%M}" if one.written else "undated"
        change = (one.change or "by an earlier release") + " (present)" * (one is present)
        typer.echo(f"{one.fingerprint}  {when:16}  {one.keyframes:7,} keyframes  {repr(change)[1:-1]}")


@map_app.command()
def undo(
    map_path: MapPath,
    to: Annotated[str, typer.Option(metavar="ID", help="A generation's id in `map history`, or its start.")] = "",
) -> None:
    """Go back to the map as it was before its last change, or to any generation. A second undo reverses this."""
    from dmt_loc_ros.mapping.edit import edits

    undone, restored = edits.undo(map_path, to)
    instead = f", not {undone.keyframes}" if undone.keyframes != restored.keyframes else ""
    then = f"in generation {restored.fingerprint}" if to else "before its last change"
    console.print(f"{map_path} is as it was {then}: {restored.keyframes} keyframes{instead}.")


@map_app.command()
def export(
    map_path: MapPath,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The folder, PLY file or YAML file to make. A grid's is MAP.yaml."),
    ] = None,
    form: Annotated[
        ExportFormat | None,
        typer.Option(
            "--format", help="By default 'ply' or 'nav2' for a name that ends in .ply or .yaml, and else 'robot'."
        ),
    ] = None,
    weights: Annotated[str, typer.Option(help=RuntimeSettings.model_fields["weights"].description)] = "",
    no_weights: Annotated[bool, typer.Option("--no-weights", help="For a robot that has them already.")] = False,
    robot_radius_m: Annotated[
        float, typer.Option(min=0, max=5, help="For a grid: this far from the robot's path, the floor was driven over.")
    ] = 0.2,
) -> None:
    """Copy a map with its backbone's weights for an offline robot, or write it as a grid, a COLMAP model or points."""
    from dmt_loc_ros.mapping.export.formats import export_colmap, export_for_robot, export_grid, export_ply

    if output is None and form is not ExportFormat.NAV2:
        raise SettingsError("say where to, with --output")
    output = output or Path(f"{map_path.resolve()}.yaml")
    form = form or {".ply": ExportFormat.PLY, ".yaml": ExportFormat.NAV2}.get(output.suffix.lower())
    if form is ExportFormat.COLMAP:
        images, points = export_colmap(map_path, output)
        console.print(f"Wrote {output}, a COLMAP model of {images:,} images and {points:,} points.")
    elif form is ExportFormat.PLY:
        console.print(f"Wrote {output}, a cloud of {export_ply(map_path, output):,} points.")
    elif form is ExportFormat.NAV2:
        written, grid = export_grid(map_path, output, robot_radius_m)
        console.print(
            f"Wrote {written}, a grid with {(grid.cells == 0).sum() * grid.resolution_m**2:,.0f} m² of free floor."
        )
        if not (grid.cells > 0).any():
            console.print(
                "note: the drives had no scans or depth, so obstacles are only unknown. "
                "Set the planner's allow_unknown to false."
            )
    else:
        megabytes = export_for_robot(map_path, output, None if no_weights else weights) / 1e6
        console.print(
            f"Wrote {megabytes:.1f} MB to {output}. Copy the folder to the robot, and run `map install` there."
        )
