"""A map from recordings, or more recordings for a map."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from dmt_loc_ros.core.errors import MapError, SourceError
from dmt_loc_ros.core.frame import FrameNames
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings, SourceSettings
from dmt_loc_ros.mapping.calibrate.camera_setup import mend_cameras
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.ingest.colmap_poses import posed_by_colmap
from dmt_loc_ros.mapping.ingest.ingestion import Ingestion
from dmt_loc_ros.mapping.ingest.recordings import MappingSource
from dmt_loc_ros.mapping.ingest.run import IngestedRun
from dmt_loc_ros.mapping.pipeline import finish
from dmt_loc_ros.mapping.workshop import Workshop
from dmt_loc_ros.maps.contents import MapInfo
from dmt_loc_ros.maps.corrections import Corrections
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.networks.device import GET_TORCH, has_torch, limit_threads, require_torch
from dmt_loc_ros.sources.masks import read_masks
from dmt_loc_ros.sources.source import Source


def build_map(
    sources: Sequence[str | PathLike[str] | Source],
    output: str | PathLike[str],
    settings: BuildSettings | None = None,
    source_settings: SourceSettings | None = None,
    runtime: RuntimeSettings | None = None,
    *,
    append: bool = False,
    poses: str | PathLike[str] | None = None,
    progress: Progress = no_progress,
    _once_locked: Callable[[], None] = lambda: None,
) -> MapInfo:
    """Build a map from recordings with poses, with odometry, or with images alone. A failure leaves the old map.

    `poses` is a TUM trajectory or a bag, whose poses replace those of the sources. `_once_locked` may refuse the
    build for what the map holds, which no other writer can change from then on.
    """
    settings, runtime = settings or BuildSettings(), runtime or RuntimeSettings()
    if isinstance(sources, str) or not sources:
        raise SourceError("build_map needs a list of one or more sources")
    opened = [MappingSource.of(source, source_settings, settings.depth, poses) for source in sources]
    painted, unposed = read_masks(settings.mask), [source for source in opened if not source.posed]
    if unposed and (append or settings.tokens_only or len(unposed) < len(opened)):
        raise SourceError(
            f"{unposed[0].name} has neither poses nor odometry, so it can only make a default map of its own. "
            "`dmt-loc map align` then gives that a robot's frame, and `dmt-loc map merge` adds it to another"
        )
    if settings.train and not (append or has_torch()):
        progress(f"Not training, since torch is missing (`{GET_TORCH}` adds it). The map works without", 1, 1)
        settings = settings.model_copy(update={"train": False})
    if (settings.train or settings.heads) and not append:
        require_torch("training" if settings.train else "--heads", limit_threads(runtime))

    with MapWriter(Path(output), append=append) as writer:
        _once_locked()
        old = writer.existing
        workshop = Workshop(writer, settings if old is None else _settings_for(old, settings), runtime, progress)
        progress(f"Running on {workshop.network.backbone.runs_on}", 1, 1)
        if any(writer.checkpoints.iterdir()):
            progress("Resuming an interrupted build", 1, 1)
        if unposed:
            recordings = [[posed_by_colmap(unposed, painted(FrameNames.camera), workshop)]]
        else:
            recordings = [Ingestion(source, workshop.settings, workshop.cache, progress).runs() for source in opened]
            recordings = mend_cameras(recordings, old.corrections() if old else Corrections(), painted, workshop)
        frame_id = _one_frame([run for runs in recordings for run in runs], old)
        draft = Draft(workshop, None if old else _first_info(workshop, frame_id, metric=not unposed))
        for source, runs in zip(opened, recordings, strict=False):
            if not (unposed or all(run.on_odometry for run in runs)):
                draft.take_grid(source.grid(frame_id), source.name)
            for number in sorted({run.drive for run in runs}):
                draft.add_drive([run for run in runs if run.drive == number], resumed=number != 0)
        return finish(draft, f"{'append' if append else 'build'} {', '.join(source.name for source in opened)}")


def _settings_for(old: StoredMap, settings: BuildSettings) -> BuildSettings:
    """Appending keeps the map's kind and its network, since retraining would change every token."""
    old.require_metric()
    if settings.tokens_only and old.info.kind != "tokens-only":
        raise MapError("cannot append with --tokens-only to a map that has local features: leave the flag out")
    if settings.backbone not in (BuildSettings().backbone, old.info.network.get("backbone")):
        raise MapError(f"cannot append with the backbone '{settings.backbone}': a map keeps the one that built it")
    return settings.model_copy(update={"tokens_only": old.info.kind == "tokens-only"})


def _one_frame(runs: list[IngestedRun], old: StoredMap | None) -> str:
    posed = [run for run in runs if not run.on_odometry]
    frame_id = old.info.frame_id if old else posed[0].names.map if posed else FrameNames.map
    if other := next((run for run in posed if run.names.map != frame_id), None):
        raise SourceError(f"{other.name} has its poses in '{other.names.map}', but the map is in '{frame_id}'")
    return frame_id


def _first_info(workshop: Workshop, frame_id: str, metric: bool) -> MapInfo:
    return MapInfo(
        kind="tokens-only" if workshop.settings.tokens_only else "default",
        frame_id=frame_id,
        metric=metric,
        network=workshop.network.config.model_dump(mode="json"),
        backbone_sha256=workshop.network.backbone_sha256,
        tokenizer_sha256=workshop.network.tokenizer_sha256(),
    )
