"""Localize each frame of a recording, and keep the answer beside the truth."""

from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.evaluation.metrics import RECALL_RANKS, Figures, measure
from dmt_loc_ros.evaluation.settings import EvaluationSettings
from dmt_loc_ros.evaluation.trial import Trial
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.maps.stored import StoredMap, no_scale
from dmt_loc_ros.sources.source import Source
from dmt_loc_ros.tracking.playback import Playback

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Evaluation:
    trials: list[Trial]
    """One for each frame of the source, or each moment of a rig, in order."""
    figures: Figures
    """What `dmt-loc evaluate --json` prints."""


def evaluate_map(
    localizer: Localizer,
    source: Source,
    settings: EvaluationSettings | None = None,
    *,
    frame: str = "auto",
    sequence: bool = False,
    progress: Progress = no_progress,
) -> Evaluation:
    """`frame` is 'camera', 'base', the name of either, or 'auto': the base where there is one."""
    stored, trials, notes = localizer.map, [], {}
    playback = Playback(localizer, source, frame, sequence)
    settings = _with_reach(settings or EvaluationSettings(), stored)
    localizer.warm_up()
    for moment, estimate in playback.answers(lambda *frames: notes.update(dict.fromkeys(_doubts(stored, *frames)))):
        trials.append(_trial(localizer, moment, estimate, settings))
        progress("Localizing", playback.frames_read, source.count)
    if not trials:
        raise SourceError(f"{source.name} has no image with a true pose; `dmt-loc localize` needs none")
    context: Figures = {"map": str(stored.path), "source": source.name, "frame": trials[0].estimate.frame}
    context |= {"device": localizer.device, "sequence": sequence, **settings.model_dump()}
    warnings = [*notes, *playback.warnings]
    return Evaluation(trials, context | measure(trials) | {"warnings": warnings})


def _with_reach(settings: EvaluationSettings, stored: StoredMap) -> EvaluationSettings:
    if settings.reach_m:
        return settings
    return settings.model_copy(update={"reach_m": max(1.0, round(2 * stored.spacing_m(), 2))})


def _doubts(stored: StoredMap, recorded: Frame, query: Frame) -> list[str]:
    doubts = []
    if not stored.info.metric:
        doubts.append(no_scale(stored.path))
    if query.names.map != stored.info.frame_id:
        doubts.append(f"the true poses are in '{query.names.map}', but the map is in '{stored.info.frame_id}'")
    if stored.keyframes_of(recorded):
        doubts.append("some queries are the map's own keyframes, which flatters every figure: use another recording")
    if not np.array_equal(np.asarray(query.map_from_camera), np.asarray(recorded.map_from_camera)):
        doubts.append("the true poses were given the corrections that the map has for this camera's stamps or mount")
    return doubts


def _trial(localizer: Localizer, moment: Moment, estimate: Estimate, settings: EvaluationSettings) -> Trial:
    frame, camera_from_target = moment.lead, moment.camera_from_body
    if frame.map_from_camera is None:
        raise SourceError(f"the image at {frame.stamp:.3f} s has no true pose: open the source with its poses")
    by_similarity = _most_similar(localizer, frame)
    return Trial(
        truth=frame.map_from_camera @ camera_from_target,
        estimate=replace(estimate, inlier_pixels=np.empty((0, 2))),
        nearest_token=localizer.map.poses[by_similarity[0]] @ camera_from_target if by_similarity else None,
        in_reach=_in_reach(localizer.map, frame.map_from_camera, settings),
        by_similarity=by_similarity,
    )


def _most_similar(localizer: Localizer, frame: Frame) -> tuple[int, ...]:
    """Asked afresh, so that the baseline owes nothing to the query's settings or its early exits."""
    try:
        token = localizer.network.describe(frame.read_image(), frame.camera).token
    except ImageError:
        return ()
    return tuple(localizer.map.nearest(token, max(RECALL_RANKS))[0].tolist())


def _in_reach(stored: StoredMap, map_from_camera: Pose, settings: EvaluationSettings) -> frozenset[int]:
    metres, degrees = separation(stored.poses, map_from_camera)
    near = (metres <= settings.reach_m + _ROUNDING) & (degrees <= settings.reach_deg + _ROUNDING)
    return frozenset(np.flatnonzero(near).tolist())
