"""Heads without a map: longer training, on several scenes, for `build` to start from."""

import contextlib
import itertools
import shutil
from collections.abc import Sequence
from pathlib import Path

import torch

from dmt_loc_ros.core.errors import SettingsError, SourceError
from dmt_loc_ros.core.files import require_replaceable
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings, SourceSettings
from dmt_loc_ros.mapping.checkpoints import Checkpoints, checksum
from dmt_loc_ros.mapping.ingest.cache import KeyframeCache
from dmt_loc_ros.mapping.ingest.ingestion import Ingestion
from dmt_loc_ros.mapping.ingest.recordings import open_recording
from dmt_loc_ros.networks.config import network_config
from dmt_loc_ros.networks.device import limit_threads
from dmt_loc_ros.networks.opening import open_backbone
from dmt_loc_ros.networks.trainable.network import TrainableNetwork
from dmt_loc_ros.networks.weights import file_sha256
from dmt_loc_ros.sources.source import Source
from dmt_loc_ros.training import workers
from dmt_loc_ros.training.fit import FitResult, fit_heads
from dmt_loc_ros.training.heads_file import HEADS, save_heads
from dmt_loc_ros.training.stretches import FEWEST_KEYFRAMES
from dmt_loc_ros.training.views import TrainingView


def train_heads(
    scenes: Sequence[Sequence[Path]],
    output: Path,
    settings: BuildSettings,
    source_settings: SourceSettings,
    runtime: RuntimeSettings,
    progress: Progress = no_progress,
) -> FitResult:
    """Train on scenes, each a list of recordings in one map frame. The same call resumes an interrupted one."""
    require_replaceable(output, HEADS)
    settings = settings.model_copy(update={"tokens_only": True, "train": True})
    opened = [[open_recording(path, source_settings, depth=settings.depth) for path in scene] for scene in scenes]
    torch.set_num_threads(limit_threads(runtime))
    config = network_config(settings)
    network = TrainableNetwork(config, open_backbone(config, runtime))
    progress(f"Running on {network.device}", 1, 1)

    unfinished = output.with_name(f"{output.name}.unfinished")
    try:
        unfinished.mkdir(parents=True, exist_ok=True)
        views = read_views(opened, settings, unfinished, progress)
        heads = Path(settings.heads).expanduser()
        inputs = [network.backbone_sha256, settings, heads.is_file() and file_sha256(heads)]
        seen = (checksum({"pose": one.pose, "image": one.read_image()}) for one in views)
        inputs += [*seen, *((one.scene, one.run, one.camera, one.read_depth is None) for one in views)]
        result = fit_heads(network, views, settings, progress, scratch := Checkpoints(unfinished).path(inputs))
    except OSError as error:
        raise SettingsError(f"cannot work in {unfinished} ({error.strerror}): choose another --output") from error
    finally:
        with contextlib.suppress(OSError):
            unfinished.rmdir()

    workers.agree(True)
    if workers.rank() == 0:
        save_heads(output, network, result.stages)
        shutil.rmtree(scratch)
        with contextlib.suppress(OSError):  # It may hold the work of a run with other settings.
            unfinished.rmdir()
    return result


def read_views(
    scenes: Sequence[Sequence[Source]], settings: BuildSettings, cache: Path, progress: Progress
) -> list[TrainingView]:
    """The keyframes of each scene, with their images cached in a folder."""
    images, runs, views = KeyframeCache(cache), itertools.count(), []
    for scene, sources in enumerate(scenes):
        ingested = [run for source in sources for run in Ingestion(source, settings, images, progress).runs()]
        ingested = [run for run in ingested if run.drive >= 0]
        if (count := sum(len(run.route) for run in ingested)) < FEWEST_KEYFRAMES:
            raise SourceError(
                f"{sources[0].name} gives {count} keyframes, but training needs {FEWEST_KEYFRAMES} of each scene, to "
                "hold some out: record a longer route, or lower --keyframe-distance-m"
            )
        for one, run in zip(ingested, runs, strict=False):
            views += [
                TrainingView(
                    run, k.given_pose, k.camera, k.read_image, k.read_depth if k.has_depth else None, scene=scene
                )
                for k in one.route
            ]
    return views
