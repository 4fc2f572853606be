"""`dmt-loc train`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from pydantic import Field

from dmt_loc_ros.cli.console import console, progress_bars
from dmt_loc_ros.cli.options import with_settings
from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings, Settings, SourceSettings

_BUILD = BuildSettings.model_fields


class TrainSettings(Settings):
    """The settings of a build that bear on training."""

    train_steps: int = Field(default=4000, ge=1, description="Training steps, and synthetic views to make.")
    same_scene: bool = Field(
        default=False, description="The sources share one map frame. Otherwise each is its own scene."
    )
    heads: str = _BUILD["heads"]  # type: ignore[assignment]
    depth: bool = _BUILD["depth"]  # type: ignore[assignment]
    backbone: str = _BUILD["backbone"]  # type: ignore[assignment]
    preset: str = _BUILD["preset"]  # type: ignore[assignment]
    keyframe_distance_m: float = _BUILD["keyframe_distance_m"]  # type: ignore[assignment]
    keyframe_angle_deg: float = _BUILD["keyframe_angle_deg"]  # type: ignore[assignment]
    seed: int = _BUILD["seed"]  # type: ignore[assignment]


@with_settings
def train(
    sources: Annotated[list[Path], typer.Argument(help="Rosbags, TUM folders, data set splits or journals.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The heads' file, such as heads.safetensors.")],
    settings: TrainSettings,
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
) -> None:
    """Train heads for `build --heads`. The same command resumes an interrupted run. Several GPUs: use torchrun."""
    from dmt_loc_ros.networks.device import require_torch

    require_torch("training")
    from dmt_loc_ros.mapping.pretraining import train_heads
    from dmt_loc_ros.training import workers

    build = BuildSettings(**settings.model_dump(exclude={"same_scene"}))
    scenes = [sources] if settings.same_scene else [[source] for source in sources]
    with workers.joined(runtime) as own_runtime, progress_bars() as progress:
        leading = workers.rank() == 0
        result = train_heads(scenes, output, build, source_settings, own_runtime, progress if leading else no_progress)
    if leading:
        console.print(f"Wrote {output}. Stages that beat their start: {', '.join(result.stages) or 'none'}")
        console.print(f"Use it with: dmt-loc build SOURCE -o MAP --heads {shlex.quote(str(output))}")
