"""The whole build: recordings in, map out."""

from collections.abc import Callable, Sequence
from itertools import groupby
from os import PathLike
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError, SourceError
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.settings import BuildSettings, QuerySettings, RuntimeSettings, SourceSettings
from dmt_loc_ros.features.features import MIN_FEATURES
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.localization.map_network import load_feature_kind, load_network
from dmt_loc_ros.localization.pipeline import Pipeline
from dmt_loc_ros.mapping import appending, findings
from dmt_loc_ros.mapping.cache import CachedKeyframe, KeyframeCache
from dmt_loc_ros.mapping.camera_setup import mend_camera
from dmt_loc_ros.mapping.checkpoints import Checkpoints
from dmt_loc_ros.mapping.draft import DraftMap, DraftRoute
from dmt_loc_ros.mapping.drift import follow_corrections
from dmt_loc_ros.mapping.drive import Drive
from dmt_loc_ros.mapping.ingestion import IngestedRun, Ingestion
from dmt_loc_ros.mapping.loops import close_loops
from dmt_loc_ros.mapping.reconstruction import Reconstruction, fit_features
from dmt_loc_ros.mapping.recordings import open_recording
from dmt_loc_ros.mapping.revisits import Revisits
from dmt_loc_ros.mapping.shared_points import share_points
from dmt_loc_ros.mapping.tokens import describe_keyframes, train
from dmt_loc_ros.mapping.validation import validate
from dmt_loc_ros.maps.contents import FEATURE_TABLE, MASK_TABLE, Finding, Keyframe, MapInfo, Run
from dmt_loc_ros.maps.corrections import Corrections, mask_table
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.networks.device import limit_threads, require_torch
from dmt_loc_ros.networks.network import TokenNetwork
from dmt_loc_ros.networks.opening import untrained_network
from dmt_loc_ros.sources.final_poses import WithFinalPoses
from dmt_loc_ros.sources.masks import read_masks
from dmt_loc_ros.sources.source import Source


def build_map(
    sources: Sequence[str | PathLike[str]],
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
    """Build a map from bags, folders or journals. Any failure leaves an existing map as it was.

    `poses` is a TUM trajectory or a bag, whose poses replace those of the sources.
    """
    settings, runtime = settings or BuildSettings(), runtime or RuntimeSettings()
    if isinstance(sources, str) or not sources:
        raise SourceError("build_map needs a list of one or more sources")
    opened = [_open(Path(source), poses, source_settings or SourceSettings(), settings) for source in sources]
    return build_from(
        opened, Path(output), settings, runtime, append=append, progress=progress, once_locked=_once_locked
    )


def build_from(
    opened: Sequence[Source],
    output: Path,
    settings: BuildSettings,
    runtime: RuntimeSettings,
    *,
    append: bool = False,
    progress: Progress = no_progress,
    once_locked: Callable[[], None] = lambda: None,
) -> MapInfo:
    """`once_locked` may refuse the build for what the map holds, which no other writer can change from then on."""
    painted = read_masks(settings.mask)
    threads = limit_threads(runtime)
    if (settings.train or settings.heads) and not append:
        require_torch("training, which --no-train leaves out,", threads)

    with MapWriter(output, append=append) as writer:
        once_locked()
        old, checkpoints = writer.existing, Checkpoints(writer.checkpoints)
        if old is not None:
            settings = appending.settings_for(old.info, settings)
        network = untrained_network(settings, runtime) if old is None else load_network(old, runtime)
        progress(f"Running on {network.device}", 1, 1)
        if any(writer.checkpoints.iterdir()):
            progress("Resuming an interrupted build", 1, 1)

        cache = KeyframeCache(writer.scratch, writer.require_room)
        recordings = [Ingestion(source, settings, cache, progress).runs() for source in opened]
        drives = [drive for recording in recordings for drive in _drives(recording)]
        runs = [run for drive in drives for run in drive.runs]
        _require_one_frame(runs, runs[0].names.map if old is None else old.info.frame_id)
        _mend_cameras(runs, Corrections() if old is None else old.corrections(), painted, settings, progress)
        route = [keyframe for run in runs for keyframe in run.route]
        for drive in drives:
            follow_corrections(drive)

        kind, structure = None, {}
        if not settings.tokens_only:
            kind = (old and load_feature_kind(old)) or fit_features(network, route, checkpoints)
            kind.match_on(network.device)
            reconstruction = Reconstruction(
                network, kind, old.info.points if old else 0, checkpoints, threads, progress
            )
            _reconstruct(drives, route, old, kind, reconstruction, progress)
            structure = {"features": kind.name, "points": reconstruction.next_point_id}

        network, info = (network, old.info) if old else train(network, runs, settings, checkpoints, progress)
        info = info.model_copy(update=structure)
        tokens = describe_keyframes(network, route, checkpoints, threads, progress)
        draft = DraftMap(info, old, route, tokens)
        for recording in recordings:
            own = np.array([draft.index[keyframe] for run in recording for keyframe in run.route])
            appending.require_new(recording[0].name, draft, own)
        if kind is not None:
            drives = _of_one_origin(draft, drives, kind)
            runs = [run for drive in drives for run in drive.runs]
            route = [keyframe for run in runs for keyframe in run.route]
            tokens = tokens[: len(route)]
            info = _validated(DraftMap(info, old, route, tokens), runs[-1], network, kind, threads, progress)

        numbers = (number for number, run in enumerate(runs, len(info.runs)) for _ in run.route)
        for number, one, token in zip(numbers, route, tokens, strict=True):
            writer.add(Keyframe(number, one.stamp, one.recorded_pose, one.pose, token, one.arrays(), one.camera_number))
        masks = _masks(runs, len(info.runs))
        info = info.model_copy(update={"runs": (*info.runs, *_records(runs, len(old or ()), settings.tokens_only))})
        if old is None:
            writer.commit(info, network.heads(), {FEATURE_TABLE: kind.table if kind else {}, MASK_TABLE: masks})
        else:
            writer.commit(info, None, {MASK_TABLE: old.table(MASK_TABLE) | masks})
    return info


def _open(path: Path, poses: str | PathLike[str] | None, reading: SourceSettings, settings: BuildSettings) -> Source:
    source = open_recording(path, reading, poses=poses is None, depth=settings.depth, odometry=poses is not None)
    return source if poses is None else WithFinalPoses(source, Path(poses), reading)


def _drives(runs: list[IngestedRun]) -> list[Drive]:
    return [Drive(list(own), resumed=number > 0) for number, own in groupby(runs, key=lambda run: run.drive)]


def _require_one_frame(runs: list[IngestedRun], frame_id: str) -> None:
    for run in runs:
        if run.names.map != frame_id:
            raise SourceError(f"{run.name} has its poses in '{run.names.map}', but the map is in '{frame_id}'")


def _mend_cameras(
    runs: list[IngestedRun],
    known: Corrections,
    painted: Callable[[str], Mask | None],
    settings: BuildSettings,
    progress: Progress,
) -> None:
    """The longest run comes first, so that one which is too short to show a fault starts from what that found."""
    for done, run in enumerate(sorted(runs, key=lambda run: -len(run.route)), 1):
        mend_camera(
            run, known.of(run.camera, run.names.camera, run.base_from_camera), painted(run.names.camera), settings
        )
        known.add(run.camera_record, run.correction)
        progress("Checking the camera", done, len(runs))


def _reconstruct(
    drives: list[Drive],
    route: list[CachedKeyframe],
    old: StoredMap | None,
    kind: FeatureKind,
    reconstruction: Reconstruction,
    progress: Progress,
) -> None:
    """A drive that a loop closure has bent is reconstructed again, so that its landmarks fit the new poses."""
    for run in (run for drive in drives for run in drive.runs):
        reconstruction.of(run)
    if max(keyframe.landmark_count for keyframe in route) < MIN_FEATURES:
        raise MapError(
            f"no points could be triangulated from the {len(route)} keyframe{'s' * (len(route) > 1)}. That takes two "
            "or more sharp, overlapping views from different positions, or depth images. --tokens-only needs neither"
        )
    for drive in close_loops(Revisits(DraftRoute(old, route), drives, kind), drives, progress):
        for run in drive.runs:
            reconstruction.of(run)
    share_points(Revisits(DraftRoute(old, route), drives, kind), old.info.first_shared_point if old else 0)


def _masks(runs: list[IngestedRun], first_run: int) -> dict[str, Array]:
    numbered = enumerate(runs, first_run)
    return mask_table({(number, 0): run.correction.mask for number, run in numbered if run.correction.mask})


def _of_one_origin(draft: DraftMap, drives: list[Drive], kind: FeatureKind) -> list[Drive]:
    """Refuses a recording with another origin. One whose origin changes at a restart is used up to there."""
    revisits = Revisits(draft, drives, kind)
    for number, drive in list(enumerate(drives))[0 if draft.old else 1 :]:
        trials = revisits.anywhere(draft, revisits.indices(drive), revisits.before(drive))
        if not (problem := appending.other_origin(drive.runs[0].name, draft.poses, trials)):
            continue
        if draft.old or not all(later.resumed for later in drives[number:]):
            raise MapError(f"cannot {'append' if draft.old else 'build'}: {problem}")
        message = f"the recording is left out from its restart at {drive.keyframes[0].stamp:.2f} s on: {problem}"
        drives[number - 1].runs[-1].notes.append(Finding(kind="origin", message=message))
        return drives[:number]
    return drives


def _validated(
    draft: DraftMap, last: IngestedRun, network: TokenNetwork, kind: FeatureKind, threads: int, progress: Progress
) -> MapInfo:
    """The draft's description with its error model and look-alikes. What is amiss is noted in the `last` run."""
    info = draft.info
    found = validate(draft, Pipeline(draft, network, kind, QuerySettings(), remeasure=True), threads, progress)
    rejection = findings.self_rejection(found.placed, found.trials)
    last.notes += filter(None, [findings.look_alike_places(found.look_alikes), rejection])
    model = appending.wider(info.calibration, found.error_model) if draft.old else found.error_model
    return info.model_copy(update={"calibration": model, "look_alikes": (*info.look_alikes, *found.look_alikes)})


def _records(runs: list[IngestedRun], first_id: int, tokens_only: bool) -> list[Run]:
    starts = first_id + np.cumsum([0, *(len(run.route) for run in runs)])
    return [run.record(int(start), tokens_only) for run, start in zip(runs, starts, strict=False)]
