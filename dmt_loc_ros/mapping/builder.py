"""The whole build: recordings in, map out."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import MapError, SourceError
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.settings import BuildSettings, QuerySettings, RuntimeSettings, SourceSettings
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.registry import DEFAULT_KIND
from dmt_loc_ros.localization.map_network import load_feature_kind, load_network
from dmt_loc_ros.localization.pipeline import MIN_FEATURES, Pipeline
from dmt_loc_ros.mapping import appending, findings
from dmt_loc_ros.mapping.cache import CachedKeyframe
from dmt_loc_ros.mapping.camera_setup import mend_camera
from dmt_loc_ros.mapping.draft import DraftMap
from dmt_loc_ros.mapping.ingestion import IngestedRun, Ingestion, open_recording
from dmt_loc_ros.mapping.reconstruction import reconstruct_run
from dmt_loc_ros.mapping.validation import validate
from dmt_loc_ros.maps.contents import FEATURE_TABLE, MASK_TABLE, Keyframe, MapInfo, Run
from dmt_loc_ros.maps.corrections import Corrections, mask_table
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.networks.config import network_config
from dmt_loc_ros.networks.device import limit_threads
from dmt_loc_ros.networks.network import TokenNetwork
from dmt_loc_ros.sources.masks import read_masks
from dmt_loc_ros.training.fit import fit_heads
from dmt_loc_ros.training.views import TrainingView

_KEYFRAMES_TO_FIT_FEATURES = 24


def build_map(
    sources: Sequence[str | PathLike[str]],
    output: str | PathLike[str],
    settings: BuildSettings | None = None,
    source_settings: SourceSettings | None = None,
    runtime: RuntimeSettings | None = None,
    *,
    append: bool = False,
    progress: Progress = no_progress,
) -> MapInfo:
    """Build a map from bags, folders or journals. Any failure leaves an existing map as it was."""
    settings, runtime = settings or BuildSettings(), runtime or RuntimeSettings()
    if isinstance(sources, str) or not sources:
        raise SourceError("build_map needs a list of one or more sources")
    opened = [open_recording(Path(source), source_settings or SourceSettings(), settings) for source in sources]
    painted = read_masks(settings.mask)
    limit_threads(runtime)

    with MapWriter(Path(output), append=append) as writer:
        old = writer.existing
        if old is not None:
            settings = appending.settings_for(old.info, settings)
        network = TokenNetwork(network_config(settings), runtime) if old is None else load_network(old, runtime)
        progress(f"Running on {network.device}", 1, 1)

        files = _cache_files(writer)
        runs = [run for source in opened for run in Ingestion(source, settings, files, progress).runs()]
        _require_one_frame(runs, runs[0].names.map if old is None else old.info.frame_id)
        _mend_cameras(runs, Corrections() if old is None else old.corrections(), painted, settings, progress)
        route = [keyframe for run in runs for keyframe in run.route]

        kind, points = None, 0 if old is None else old.info.points
        if not settings.tokens_only:
            kind = (old and load_feature_kind(old)) or _fit_features(network, route)
            for run in runs:
                points = reconstruct_run(run, kind, functools.partial(_extract, network, kind), points, progress)
            _require_landmarks(route)

        info = _train(network, runs, settings, progress, writer.scratch) if old is None else old.info
        tokens = _write_keyframes(writer, network, runs, len(info.runs), progress)
        if kind is not None:
            info = info.model_copy(update={"features": kind.name, "points": points})
            info = _validated(DraftMap(info, old, route, tokens), network, kind, runs[-1], progress)

        masks = _masks(runs, len(info.runs))
        info = info.model_copy(update={"runs": (*info.runs, *_records(runs, len(old or ()), settings.tokens_only))})
        if old is None:
            writer.commit(info, network.heads(), {FEATURE_TABLE: kind.table if kind else {}, MASK_TABLE: masks})
        else:
            writer.commit(info, None, {MASK_TABLE: old.table(MASK_TABLE) | masks})
    return info


def _cache_files(writer: MapWriter) -> Iterator[Path]:
    for count in itertools.count(1):
        writer.require_room(count)
        yield writer.scratch / f"keyframe-{count}"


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


def _masks(runs: list[IngestedRun], first_run: int) -> dict[str, Array]:
    numbered = enumerate(runs, first_run)
    return mask_table({(number, 0): run.correction.mask for number, run in numbered if run.correction.mask})


def _require_landmarks(route: list[CachedKeyframe]) -> None:
    if max(keyframe.landmark_count for keyframe in route) < MIN_FEATURES:
        raise MapError(
            f"no points could be triangulated from the {len(route)} keyframe{'s' * (len(route) > 1)}. That takes two "
            "or more sharp, overlapping views from different positions, or depth images. --tokens-only needs neither"
        )


def _fit_features(network: TokenNetwork, route: list[CachedKeyframe]) -> FeatureKind:
    sample = route[:: len(route) // _KEYFRAMES_TO_FIT_FEATURES + 1]
    return DEFAULT_KIND.fit(_with_feature_map(network, keyframe) for keyframe in sample)


def _extract(network: TokenNetwork, kind: FeatureKind, keyframe: CachedKeyframe) -> Features:
    image, camera, feature_map = _with_feature_map(network, keyframe)
    return kind.describe(kind.detect(image, camera).outside(keyframe.mask), feature_map)


def _with_feature_map(network: TokenNetwork, keyframe: CachedKeyframe) -> tuple[Image, Camera, Array]:
    assert keyframe.camera is not None
    image = keyframe.read_image()
    return image, keyframe.camera, network.describe(image, keyframe.camera).feature_map


def _train(
    network: TokenNetwork, runs: list[IngestedRun], settings: BuildSettings, progress: Progress, scratch: Path
) -> MapInfo:
    views = [_training_view(number, keyframe) for number, run in enumerate(runs) for keyframe in run.route]
    fit = fit_heads(network, views, settings, progress, scratch)
    return MapInfo(
        kind="tokens-only" if settings.tokens_only else "default",
        frame_id=runs[0].names.map,
        network=network.config.model_dump(mode="json"),
        backbone_sha256=network.backbone_sha256,
        tokenizer_sha256=network.tokenizer_sha256(),
        trained_stages=tuple(fit.stages),
        calibration=fit.calibration,
    )


def _training_view(run: int, keyframe: CachedKeyframe) -> TrainingView:
    """Where a keyframe has landmarks, they give its ranges: they already include depth where that was needed."""
    return TrainingView(
        run=run,
        pose=keyframe.pose,
        camera=keyframe.camera,
        read_image=keyframe.read_image,
        read_depth=keyframe.read_depth if keyframe.has_depth and not keyframe.landmark_count else None,
        points=keyframe.arrays()["points"] if keyframe.landmark_count else None,
    )


def _write_keyframes(
    writer: MapWriter, network: TokenNetwork, runs: list[IngestedRun], first_run: int, progress: Progress
) -> Array:
    tokens, total = [], sum(len(run.route) for run in runs)
    for number, run in enumerate(runs, first_run):
        for keyframe in run.route:
            description = network.describe(keyframe.read_image(), keyframe.camera)
            keyframe.store({"layout": description.layout})
            poses = keyframe.recorded_pose, keyframe.pose
            writer.add(Keyframe(number, keyframe.stamp, *poses, description.token, keyframe.arrays()))
            tokens.append(description.token)
            progress("Writing tokens", len(tokens), total)
    return np.array(tokens)


def _validated(
    draft: DraftMap, network: TokenNetwork, kind: FeatureKind, last_run: IngestedRun, progress: Progress
) -> MapInfo:
    """The draft's description with its error model and look-alikes. What is amiss is noted in the last run."""
    info, pipeline = draft.info, Pipeline(draft, network, kind, QuerySettings())
    origin = appending.check_origin(draft, pipeline) if draft.first_new else None
    found = validate(draft, pipeline, progress)
    rejection = findings.self_rejection(found.placed, found.trials)
    last_run.notes += filter(None, [findings.look_alike_places(found.look_alikes), origin, rejection])
    model = appending.wider(info.calibration, found.error_model) if draft.first_new else found.error_model
    return info.model_copy(update={"calibration": model, "look_alikes": (*info.look_alikes, *found.look_alikes)})


def _records(runs: list[IngestedRun], first_id: int, tokens_only: bool) -> list[Run]:
    starts = first_id + np.cumsum([0, *(len(run.route) for run in runs)])
    return [run.record(int(start), tokens_only) for run, start in zip(runs, starts, strict=False)]
