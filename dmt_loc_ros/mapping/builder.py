"""The whole build: recordings in, map out."""

import itertools
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError, SourceError
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings, SourceSettings
from dmt_loc_ros.localization.geometric_pose import MIN_INLIERS
from dmt_loc_ros.localization.map_network import load_network
from dmt_loc_ros.mapping import appending
from dmt_loc_ros.mapping.rehearsal import Rehearsal, rehearse
from dmt_loc_ros.mapping.spool import Spooled
from dmt_loc_ros.mapping.survey import Survey, Surveyor
from dmt_loc_ros.maps.contents import Finding, Keyframe, MapInfo, Run
from dmt_loc_ros.maps.journal import JournalSource, is_journal
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.networks.config import network_config
from dmt_loc_ros.networks.device import limit_threads
from dmt_loc_ros.networks.network import TokenNetwork
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.sources.source import Source
from dmt_loc_ros.training.fit import fit_heads
from dmt_loc_ros.training.views import TrainingView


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
    opened = [_open(Path(source), source_settings or SourceSettings(), settings) for source in sources]
    limit_threads(runtime)

    with MapWriter(Path(output), append=append) as writer:
        old = writer.existing
        if old is not None:
            settings = appending.settings_for(old.info, settings)
        network = TokenNetwork(network_config(settings), runtime) if old is None else load_network(old, runtime)
        progress(f"Running on {network.device}", 1, 1)

        files = _spool_files(writer)
        surveys = [survey for source in opened for survey in Surveyor(source, settings, files, progress).surveys()]
        _check(surveys, settings, None if old is None else old.info)
        info = _train(network, surveys, settings, progress, writer.scratch) if old is None else old.info

        first_id = 0 if old is None else len(old)
        tokens = _write_keyframes(writer, network, surveys, info, progress)
        calibration = info.calibration
        if not settings.tokens_only:
            route = [keyframe for survey in surveys for keyframe in survey.route]
            rehearsal = rehearse(route, tokens, first_id, progress)
            calibration, notes = rehearsal.calibration, [_look_alikes(rehearsal)]
            info = info.model_copy(update={"look_alikes": (*info.look_alikes, *rehearsal.twins)})
            if old is not None:
                calibration = appending.wider(info.calibration, calibration)
                notes.append(appending.check_origin(old, route, tokens))
            surveys[-1].notes += filter(None, notes)

        runs = _runs(surveys, first_id, settings.tokens_only)
        info = info.model_copy(update={"runs": (*info.runs, *runs), "calibration": calibration})
        writer.commit(info, network.heads() if old is None else None)
    return info


def _open(path: Path, source_settings: SourceSettings, settings: BuildSettings) -> Source:
    return JournalSource(path) if is_journal(path) else open_source(path, source_settings, depth=settings.depth)


def _spool_files(writer: MapWriter) -> Iterator[Path]:
    for count in itertools.count(1):
        writer.require_room(count)
        yield writer.scratch / f"keyframe-{count}"


def _check(surveys: list[Survey], settings: BuildSettings, old: MapInfo | None) -> None:
    frame_id = surveys[0].names.map if old is None else old.frame_id
    for survey in surveys:
        if survey.names.map != frame_id:
            raise SourceError(f"{survey.name} has its poses in '{survey.names.map}', but the map is in '{frame_id}'")
    route = [keyframe for survey in surveys for keyframe in survey.route]
    if not settings.tokens_only and max(keyframe.landmark_count for keyframe in route) < MIN_INLIERS:
        raise MapError(
            f"no points could be triangulated from the {len(route)} keyframe{'s' * (len(route) > 1)}. That takes two "
            "or more sharp, overlapping views from different positions, or depth images. --tokens-only needs neither"
        )


def _train(
    network: TokenNetwork, surveys: list[Survey], settings: BuildSettings, progress: Progress, scratch: Path
) -> MapInfo:
    views = [_training_view(run, keyframe) for run, survey in enumerate(surveys) for keyframe in survey.route]
    fit = fit_heads(network, views, settings, progress, scratch)
    return MapInfo(
        kind="tokens-only" if settings.tokens_only else "default",
        frame_id=surveys[0].names.map,
        network=network.config.model_dump(mode="json"),
        backbone_sha256=network.backbone_sha256,
        tokenizer_sha256=network.tokenizer_sha256(),
        trained_stages=tuple(fit.stages),
        calibration=fit.calibration,
    )


def _training_view(run: int, keyframe: Spooled) -> TrainingView:
    """Where a keyframe has landmarks, they give its ranges: they already include depth where that was needed."""
    return TrainingView(
        run=run,
        pose=keyframe.pose,
        camera=keyframe.camera,
        read_image=keyframe.read_image,
        read_depth=keyframe.read_depth if keyframe.has_depth and not keyframe.landmark_count else None,
        points=keyframe.landmark_arrays()["points"] if keyframe.landmark_count else None,
    )


def _write_keyframes(
    writer: MapWriter, network: TokenNetwork, surveys: list[Survey], info: MapInfo, progress: Progress
) -> Array:
    tokens, total = [], sum(len(survey.route) for survey in surveys)
    for run, survey in enumerate(surveys, len(info.runs)):
        for keyframe in survey.route:
            description = network.describe(keyframe.read_image(), keyframe.camera)
            arrays = {"layout": description.layout} | (keyframe.landmark_arrays() if info.kind == "default" else {})
            writer.add(Keyframe(run, keyframe.stamp, keyframe.given_pose, keyframe.pose, description.token, arrays))
            tokens.append(description.token)
            progress("Writing tokens", len(tokens), total)
    return np.array(tokens)


def _runs(surveys: list[Survey], first_id: int, tokens_only: bool) -> list[Run]:
    starts = first_id + np.cumsum([0, *(len(survey.route) for survey in surveys)])
    return [survey.run(int(start), tokens_only) for survey, start in zip(surveys, starts, strict=False)]


def _look_alikes(rehearsal: Rehearsal) -> Finding | None:
    if not rehearsal.twins:
        return None
    keyframes = sorted({keyframe for twin in rehearsal.twins for keyframe in (twin.keyframe, twin.other)})
    return Finding(
        kind="look_alike",
        message=f"{len(keyframes)} of the keyframes tried look like another place. The robot will have to move there "
        "before it is sure; `dmt-loc info --report` shows where",
        keyframes=tuple(keyframes),
    )
