"""Keeps a map up to date: adds what is new in the confirmed stretches of a recording, and retires what is gone."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings, SourceSettings
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.features.features import FLOOR
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.localization.map_network import load_feature_kind
from dmt_loc_ros.mapping.cache import CachedKeyframe, KeyframeCache
from dmt_loc_ros.mapping.checkpoints import Checkpoints
from dmt_loc_ros.mapping.confirmed import ConfirmedStretches
from dmt_loc_ros.mapping.draft import DraftRoute
from dmt_loc_ros.mapping.drive import Drive
from dmt_loc_ros.mapping.edits import rewrite
from dmt_loc_ros.mapping.findings import WEAK_LANDMARKS
from dmt_loc_ros.mapping.ingestion import IngestedRun
from dmt_loc_ros.mapping.moved import moved_points
from dmt_loc_ros.mapping.reconstruction import Reconstruction
from dmt_loc_ros.mapping.recordings import open_recording
from dmt_loc_ros.mapping.revisits import Revisits
from dmt_loc_ros.mapping.shared_points import same_points, share_points
from dmt_loc_ros.mapping.tokens import describe_keyframes
from dmt_loc_ros.maps.contents import MASK_TABLE, Keyframe, MapInfo, Run
from dmt_loc_ros.maps.corrections import Masks, mask_table
from dmt_loc_ros.maps.manifest import read_manifest
from dmt_loc_ros.maps.misses import GONE, MISSES_TABLE, Misses
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.networks.device import limit_threads
from dmt_loc_ros.tracking.visit import cell_shares

KNOWN, NOVEL = 0.3, 0.25
"""A cell is new if the map has under the first share of its landmarks. A view is, if the second lies in such cells."""
LAYERS, VIEWPOINT_M, VIEWPOINT_DEG = 2, 0.4, 20.0
"""A viewpoint keeps that many learned keyframes, the newest. This bounds a map's size by the ground that it covers."""
_COMPARED = 8


@dataclass(frozen=True)
class Update:
    fingerprint: str
    """Of the map as the update left it."""
    views: int
    confirmed: int
    added: int = 0
    retired: int = 0
    retired_points: int = 0
    warnings: tuple[str, ...] = ()

    @property
    def changed(self) -> bool:
        return bool(self.added or self.retired or self.retired_points)


def update_map(
    path: Path,
    source: Path,
    settings: QuerySettings | None = None,
    source_settings: SourceSettings | None = None,
    runtime: RuntimeSettings | None = None,
    progress: Progress = no_progress,
    fingerprint: str | None = None,
) -> Update:
    """The map is not written if nothing is confirmed. Given a `fingerprint`, only the map that has it is updated."""
    recording = open_recording(source, source_settings, poses=False, odometry=True)
    with MapWriter(path, append=True) as writer:
        old, checkpoints = writer.edited, Checkpoints(writer.checkpoints)
        if fingerprint not in (None, old.manifest.fingerprint):
            raise MapError(f"{path} has changed since the relocalizer loaded it: set the parameter 'map' again.")
        if (kind := load_feature_kind(old)) is None:
            raise MapError(f"{path} is a tokens-only map, whose poses are too coarse to learn from: use --append.")
        localizer = Localizer(path, settings, runtime, _stored=old)
        stretches = ConfirmedStretches(localizer, recording, KeyframeCache(writer.scratch), progress)
        runs = list(stretches.runs())
        update = Update(
            old.manifest.fingerprint, stretches.views, stretches.confirmed, warnings=tuple(recording.warnings)
        )
        if not runs:
            return update

        threads = limit_threads(runtime or RuntimeSettings())
        reconstruction = Reconstruction(localizer.network, kind, old.info.points, checkpoints, threads, progress)
        for run in runs:
            reconstruction.of(run)
        route, drives = [keyframe for run in runs for keyframe in run.route], [Drive([run]) for run in runs]
        revisits = Revisits(DraftRoute(old, route), drives, kind)
        misses = stretches.visit.added_to(Misses.from_table(old.table(MISSES_TABLE)))
        misses = misses.with_gone(moved_points(revisits, old))
        kept = _choose(revisits, old, misses)
        share_points(revisits, old.info.first_shared_point)

        gone = misses.counts >= GONE
        new = [keyframe for keyframe in route if kept[revisits.draft.index[keyframe]]]
        update = replace(update, added=len(new), retired=int(np.sum(~kept[: len(old)])), retired_points=int(gone.sum()))
        info, tables = old.info, {MISSES_TABLE: misses.where(~gone).table}
        if update.changed:
            info = rewrite(writer, kept[: len(old)], lambda keyframe: _without(keyframe, old, misses))
            tokens = describe_keyframes(localizer.network, new, checkpoints, threads, progress)
            info, masks = _add(writer, info, runs, dict(zip(new, tokens, strict=True)))
            info = info.model_copy(update={"points": reconstruction.next_point_id})
            tables[MASK_TABLE] = old.table(MASK_TABLE) | masks
        writer.commit(info, None, tables)
        return replace(update, fingerprint=read_manifest(writer.path).fingerprint)


def _choose(revisits: Revisits, old: StoredMap, misses: Misses) -> Array:
    """A mask of the old and new keyframes that the map will have."""
    poses, new = revisits.draft.poses, list(revisits.draft.index.values())
    kept = np.arange(len(poses)) < len(old)
    learned = revisits.draft.learned | ~kept
    for keyframe in range(len(old)):
        gone = misses.of(old.point_keys(keyframe)) >= GONE
        kept[keyframe] = not gone.any() or np.count_nonzero(~gone) >= WEAK_LANDMARKS
    for keyframe in new:
        if _is_novel(revisits, keyframe, kept):
            kept[keyframe] = True
            metres, degrees = separation(poses, poses[keyframe])
            layers = np.flatnonzero(kept & learned & (metres < VIEWPOINT_M) & (degrees < VIEWPOINT_DEG))
            kept[layers[:-LAYERS]] = False
    kept[[index for pair in old.info.look_alikes for index in (pair.keyframe, pair.other)]] = True
    return kept


def _is_novel(revisits: Revisits, keyframe: int, kept: Array) -> bool:
    landmarks = revisits.landmarks(keyframe)
    if np.count_nonzero(upright := landmarks.families != FLOOR) < WEAK_LANDMARKS:
        return False
    known = np.zeros(len(landmarks), dtype=bool)
    for other in revisits.overlapping(keyframe, kept)[:_COMPARED]:
        known[same_points(revisits, keyframe, other)[:, 0]] = True
    return bool(np.mean(cell_shares(landmarks.places[upright], known[upright])[1] < KNOWN) >= NOVEL)


def _without(keyframe: Keyframe, old: StoredMap, misses: Misses) -> Keyframe:
    """With only the landmarks that are not gone."""
    left = misses.of(old.keys_of(keyframe.arrays["point_ids"], keyframe.run)) < GONE
    return replace(keyframe, arrays=keyframe.arrays | {name: keyframe.arrays[name][left] for name in Landmarks.ARRAYS})


def _add(
    writer: MapWriter, info: MapInfo, runs: list[IngestedRun], tokens: dict[CachedKeyframe, Array]
) -> tuple[MapInfo, dict[str, Array]]:
    """All that one camera ever learns goes into one run, so that the map's description does not grow either."""
    records, masks = list(info.runs), Masks()
    for run in runs:
        for keyframe in (one for one in run.route if one in tokens):
            same = (
                i for i, record in enumerate(records) if record.learned and record.cameras[0].is_like(run.camera_record)
            )
            if (number := next(same, len(records))) == len(records):
                cameras = (run.camera_record,)
                records.append(
                    Run(name="updates", keyframes=0, cameras=cameras, base_frame=run.names.base, learned=True)
                )
            records[number] = records[number].model_copy(update={"keyframes": records[number].keyframes + 1})
            masks |= {(number, 0): run.correction.mask} if run.correction.mask else {}
            poses = keyframe.given_pose, keyframe.pose
            writer.add(Keyframe(number, keyframe.stamp, *poses, tokens[keyframe], keyframe.arrays()))
    return info.model_copy(update={"runs": tuple(records)}), mask_table(masks)
