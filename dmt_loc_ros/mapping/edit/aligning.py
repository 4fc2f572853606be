"""Gives a map the scale and the frame of a drive through it."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import ImageError, MapError, SourceError
from dmt_loc_ros.core.frame import FrameNames
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.progress import Progress, no_progress, reporting
from dmt_loc_ros.core.settings import RuntimeSettings, SourceSettings
from dmt_loc_ros.core.transforms import compose, invert, separation
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.ingest.jumps import breaks_off
from dmt_loc_ros.mapping.ingest.keyframes import UPDATE_SPACING, KeyframeSelector
from dmt_loc_ros.mapping.ingest.recordings import MappingSource, map_from_start
from dmt_loc_ros.mapping.pipeline import finish
from dmt_loc_ros.mapping.workshop import Workshop
from dmt_loc_ros.maps.edits import Similarity
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.sources.frame_roles import is_odom
from dmt_loc_ros.sources.source import Source

MOST_FIXES, FEWEST_FIXES, AGREEING = 100, 4, 0.6
ODOMETRY_M = 10.0
"""Odometry is used for that much travel from the first fix. Beyond it, drift costs more than further fixes give."""
OUTLIER_M, OUTLIER_DEG, OUTLIER_MEDIANS = 0.05, 10.0, 3.0
LEVER_M = 0.3
"""A camera's axes count as points this far from it, which settles the roll about a straight drive."""
SHORTEST_M, SCALE_SIGMA = 0.25, 0.02
"""The fixes' least RMS distance from their middle, and the most doubt of the scale that they may leave."""


@dataclass(frozen=True)
class Alignment:
    similarity: Similarity
    fixes: int
    residual_m: float
    """RMS, between the map's positions and the drive's."""


def align_map(
    path: Path,
    source: Path,
    source_settings: SourceSettings | None = None,
    runtime: RuntimeSettings | None = None,
    progress: Progress = no_progress,
) -> Alignment:
    drive = MappingSource.of(source, source_settings)
    if not drive.posed:
        raise SourceError(f"{source} has neither poses nor odometry, so it cannot give a scale: record a robot's drive")
    with MapWriter(path, append=True) as writer:
        draft = Draft(Workshop(writer))
        if draft.kind is None:
            raise MapError(f"{path} is a tokens-only map, whose poses are too coarse to align: use `map transform`.")
        frame_id, fixes = _fixes(Localizer(path, None, runtime, _stored=writer.edited), drive, progress)
        on_odometry, frame_id = is_odom(frame_id), FrameNames.map if is_odom(frame_id) else frame_id
        found = fit_similarity(*np.reshape(fixes, (-1, 2, 4, 4)).swapaxes(0, 1))
        model, draft.similarity = draft.info.calibration, found.similarity
        scaled_m = model.position_floor_m * (found.similarity.scale if model.held_out else 1.0)
        model = model.model_copy(update={"position_floor_m": max(scaled_m, found.residual_m / np.sqrt(3))})
        draft.describe(frame_id=frame_id, metric=True, calibration=model)
        draft.grid = None if on_odometry else drive.grid(frame_id)
        finish(draft, f"align to {drive.name}")
    return found


def fit_similarity(in_map: Pose, in_drive: Pose) -> Alignment:
    """From poses of the same views. A few may be wrong."""
    if len(in_map) < FEWEST_FIXES:
        raise MapError(
            f"the map recognises only {len(in_map)} views of the drive, and an alignment takes {FEWEST_FIXES}. Drive a "
            "few metres where the map's images were taken, looking the same way"
        )
    ours, theirs = in_map[:, :3, 3], in_drive[:, :3, 3]
    scale = float(np.median(pdist(theirs) / pdist(ours).clip(1e-9)))
    motions = in_drive @ invert(Similarity(scale=scale).of(in_map))
    similarity = min(
        (Similarity(one, scale) for one in motions), key=lambda one: np.median(separation(one.of(in_map), in_drive)[0])
    )
    for _ in range(3):
        metres, degrees = separation(similarity.of(in_map), in_drive)
        agree = (metres < max(OUTLIER_M, OUTLIER_MEDIANS * np.median(metres))) & (degrees < OUTLIER_DEG)
        if agree.sum() < max(FEWEST_FIXES, AGREEING * len(agree)):
            raise MapError(
                "the poses that the map gives the drive's views do not fit the drive's own. Check that those are the "
                "camera's, and drive where the site has no look-alike"
            )
        similarity = least_squares(in_map[agree], in_drive[agree], similarity.scale)
    residual_m = float(np.sqrt(np.mean(separation(similarity.of(in_map), in_drive)[0][agree] ** 2)))
    spread_m = np.sqrt(theirs[agree].var(axis=0).sum())
    if spread_m < SHORTEST_M or residual_m > SCALE_SIGMA * spread_m * np.sqrt(3 * agree.sum()):
        raise MapError(
            f"the {agree.sum()} recognised views of the drive lie within about {spread_m:.2f} m of their middle, which "
            "is too short to give the scale. Drive further through the mapped place"
        )
    return Alignment(similarity, int(agree.sum()), residual_m)


def least_squares(in_map: Pose, in_drive: Pose, rough_scale: float) -> Similarity:
    ours, theirs = (poses[:, :3, 3] - poses[:, :3, 3].mean(axis=0) for poses in (in_map, in_drive))
    our_axes, their_axes = (LEVER_M * poses[:, :3, :3].swapaxes(1, 2).reshape(-1, 3) for poses in (in_map, in_drive))
    turn = Rotation.align_vectors(np.vstack([theirs, their_axes]), np.vstack([rough_scale * ours, our_axes]))[0]
    scale = float(np.sum(theirs * turn.apply(ours)) / max(np.sum(ours**2), 1e-18))
    shift = in_drive[:, :3, 3].mean(axis=0) - scale * turn.apply(in_map[:, :3, 3].mean(axis=0))
    return Similarity(compose(turn.as_matrix(), shift), scale)


def _fixes(localizer: Localizer, drive: Source, progress: Progress) -> tuple[str, list[tuple[Pose, Pose]]]:
    """The drive's frame, and the camera's poses in the map and in that frame. They end where the drive breaks off."""
    fixes: list[tuple[Pose, Pose]] = []
    selector, first, last = KeyframeSelector(UPDATE_SPACING), None, None
    for frame in reporting(drive.frames(), f"Localizing {drive.name}", progress, drive.count):
        if not selector.take(frame):
            continue
        if last is None or breaks_off(last, frame) or last.names.map != frame.names.map:
            if len(fixes) >= FEWEST_FIXES:
                break
            fixes, first = [], frame
        last, frame = frame, localizer.corrected(localizer.calibrated(frame))
        with suppress(ImageError):
            estimate = localizer.localize_views(localizer.views_of(Moment((frame,))))
            if estimate.accepted and estimate.pose is not None and frame.map_from_camera is not None:
                fixes.append((estimate.pose, frame.map_from_camera))
        driven_m = sum(separation(before, after)[0] for (_, before), (_, after) in pairwise(fixes))
        if len(fixes) == MOST_FIXES or (is_odom(frame.names.map) and driven_m > ODOMETRY_M):
            break
    if first is None or first.map_from_camera is None or not is_odom(first.names.map):
        return first.names.map if first else FrameNames.map, fixes
    map_from_odom = map_from_start(first.map_from_camera, first.base_from_camera)
    return first.names.map, [(ours, map_from_odom @ theirs) for ours, theirs in fixes]
