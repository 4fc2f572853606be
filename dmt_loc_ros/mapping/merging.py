"""Adds the keyframes of another map of the same site. It needs no recording, and does not run the network."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.frame import FrameNames
from dmt_loc_ros.core.motion import Motion
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.transforms import invert, pose_from
from dmt_loc_ros.features.conversion import converted
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.localization.map_network import load_feature_kind
from dmt_loc_ros.mapping import appending, findings
from dmt_loc_ros.mapping.cache import CachedKeyframe, KeyframeCache
from dmt_loc_ros.mapping.draft import DraftMap, DraftRoute
from dmt_loc_ros.mapping.drive import Drive
from dmt_loc_ros.mapping.ingestion import IngestedRun
from dmt_loc_ros.mapping.loops import close_loops
from dmt_loc_ros.mapping.revisits import Revisit, Revisits
from dmt_loc_ros.mapping.shared_points import share_points
from dmt_loc_ros.maps.contents import MASK_TABLE, Finding, LookAlike, MapInfo
from dmt_loc_ros.maps.corrections import mask_table
from dmt_loc_ros.maps.pose_vectors import pose_vector
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter


@dataclass(frozen=True)
class Merged:
    keyframes: int
    warnings: list[str]


def merge_maps(path: Path, other_path: Path, progress: Progress = no_progress) -> Merged:
    with MapWriter(path, append=True) as writer:
        old, other = writer.edited, StoredMap(other_path)
        _require_compatible(old, other)
        writer.require_room(len(other))
        kind, cache = load_feature_kind(old), KeyframeCache(writer.scratch)
        route, points = _cached(other, cache, kind, old.info.points)
        draft = DraftMap(old.info, old, route, other.tokens(np.arange(len(other))))
        for run in np.unique(other.runs).tolist():
            appending.require_new(f"run {run} of {other.path}", draft, len(old) + np.flatnonzero(other.runs == run))
        notes: list[Finding] = []
        look_alikes: list[LookAlike] = []
        if kind is not None:
            notes, look_alikes = _align(old, other, draft, kind, progress)
        for index, cached in enumerate(route):
            keyframe = replace(other.keyframe(index), pose=cached.pose, arrays=cached.arrays(), id=None)
            writer.add(replace(keyframe, run=keyframe.run + len(old.info.runs)))
        masks = mask_table({(run + len(old.info.runs), camera): mask for (run, camera), mask in other.masks().items()})
        info = _joined(old, other, route, notes, look_alikes).model_copy(update={"points": points})
        writer.commit(info, None, {MASK_TABLE: old.table(MASK_TABLE) | masks})
    return Merged(len(other), [note.message for note in notes])


def _require_compatible(old: StoredMap, other: StoredMap) -> None:
    ours, theirs, refusal = old.info, other.info, f"{other.path} cannot be merged into {old.path}"
    if other.path.samefile(old.path):
        raise MapError(f"{refusal}: they are the same map.")
    for what, mine, its in (
        ("kind", ours.kind, theirs.kind),
        ("frame", ours.frame_id, theirs.frame_id),
        ("backbone", ours.backbone_sha256[:12], theirs.backbone_sha256[:12]),
    ):
        if mine != its:
            raise MapError(f"{refusal}: its {what} is '{its}', not '{mine}'. Add its recordings with --append instead.")
    if ours.kind == "tokens-only" and ours.tokenizer_sha256 != theirs.tokenizer_sha256:
        raise MapError(
            f"{refusal}: they were trained apart, and a tokens-only map has no geometry to make up for that. "
            "Add its recordings with --append instead."
        )


def _cached(
    other: StoredMap, cache: KeyframeCache, kind: FeatureKind | None, first_point: int
) -> tuple[list[CachedKeyframe], int]:
    """Its keyframes, with landmarks in this map's terms, and the next unused point id."""
    route, own_kind = [], load_feature_kind(other)
    points = np.unique(np.concatenate([other.point_keys(index) for index in range(len(other))]) if kind else [])
    for index, (stamp, given, pose) in enumerate(
        zip(other.stamps.tolist(), other.given_poses, other.poses, strict=True)
    ):
        route.append(CachedKeyframe(cache, stamp, given, pose, pose, None, None, (0, 0), False, Motion(np.empty(0))))
        arrays = other.arrays(index)
        if kind and own_kind:
            landmarks = Landmarks.from_arrays(arrays, own_kind)
            ids = first_point + np.searchsorted(points, other.point_keys(index))
            landmarks = replace(landmarks, point_ids=ids, descriptors=converted(landmarks, own_kind, kind))
            arrays |= landmarks.to_arrays(kind)
        route[-1].store(arrays)
    return route, first_point + len(points)


def _align(
    old: StoredMap, other: StoredMap, draft: DraftMap, kind: FeatureKind, progress: Progress
) -> tuple[list[Finding], list[LookAlike]]:
    """Each of the other's runs is a drive that is added to the map."""
    numbers = np.unique(other.runs).tolist()
    members = ([draft.route[index] for index in np.flatnonzero(other.runs == number).tolist()] for number in numbers)
    drives = [Drive([IngestedRun(str(other.path), None, FrameNames(), None, own)]) for own in members]
    revisits, trials = Revisits(draft, drives, kind), dict[int, Revisit | None]()
    for done, drive in enumerate(drives, 1):
        trials |= revisits.anywhere(draft, revisits.indices(drive), revisits.before(drives[0]))
        progress("Comparing the maps", done, len(drives))
    if problem := appending.other_origin(str(other.path), draft.poses, trials):
        raise MapError(f"cannot merge: {problem}")
    close_loops(revisits, drives, progress)
    share_points(Revisits(DraftRoute(old, draft.route), drives, kind), old.info.first_shared_point)
    pairs = [one.look_alike for one in trials.values() if one and one.elsewhere]
    notes = [note for drive in drives for note in drive.runs[0].notes]
    return [*notes, *filter(None, [findings.look_alike_places(pairs)])], pairs


def _joined(
    old: StoredMap, other: StoredMap, route: list[CachedKeyframe], notes: list[Finding], found: list[LookAlike]
) -> MapInfo:
    def finding(one: Finding) -> Finding:
        return one.model_copy(update={"keyframes": tuple(index + len(old) for index in one.keyframes)})

    def look_alike(one: LookAlike) -> LookAlike:
        pose = route[one.other].pose @ invert(other.poses[one.other]) @ pose_from(one.pose[:3], one.pose[3:])
        return LookAlike(keyframe=one.keyframe + len(old), other=one.other + len(old), pose=tuple(pose_vector(pose)))

    runs = [run.model_copy(update={"findings": tuple(map(finding, run.findings))}) for run in other.info.runs]
    runs[-1] = runs[-1].model_copy(update={"findings": (*runs[-1].findings, *notes)})
    return old.info.model_copy(
        update={
            "runs": (*old.info.runs, *runs),
            "look_alikes": (*old.info.look_alikes, *map(look_alike, other.info.look_alikes), *found),
            "calibration": appending.wider(old.info.calibration, other.info.calibration),
        }
    )
