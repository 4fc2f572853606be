"""Edits of a stored map that need no recording. Each is one commit, which `undo` reverses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.transforms import invert, pose_from
from dmt_loc_ros.localization.map_network import load_feature_kind
from dmt_loc_ros.mapping.draft import DraftMap
from dmt_loc_ros.mapping.drive import distance_m
from dmt_loc_ros.mapping.revisits import Revisits
from dmt_loc_ros.maps.contents import Finding, Keyframe, LookAlike, MapInfo, Run
from dmt_loc_ros.maps.pose_vectors import pose_vector
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter

LEAST_MOTION_M = 0.001


def remove_keyframes(
    path: Path,
    runs: Sequence[int] = (),
    area: tuple[float, float, float, float] | None = None,
    *,
    misplaced: bool = False,
) -> int:
    """Those of these runs whose camera stood between the corners x1 y1 x2 y2. Returns how many they were.

    What they show is still there, and stays a look-alike of what resembles it, unless their poses were `misplaced`.
    """
    with MapWriter(path, append=True) as writer:
        old = writer.edited
        if unknown := [run for run in runs if not 0 <= run < len(old.info.runs)]:
            last = len(old.info.runs) - 1
            raise MapError(f"{path} has no run {unknown[0]}, only 0 to {last}: `dmt-loc info` lists them.")
        removed = np.isin(old.runs, runs) if runs else np.ones(len(old), dtype=bool)
        if area is not None:
            low, high = np.sort(np.reshape(area, (2, 2)), axis=0)
            removed &= ((old.poses[:, :2, 3] >= low) & (old.poses[:, :2, 3] <= high)).all(axis=1)
        if not removed.any():
            raise MapError(f"{path} has no keyframes there, and is unchanged. `dmt-loc info --report` draws them.")
        if removed.all():
            raise MapError(f"That would remove every keyframe of {path}. To be rid of the map, delete its folder.")
        marks = () if misplaced else _marks_of(old, removed)
        writer.commit(rewrite(writer, ~removed, more_look_alikes=marks), None)
    return int(removed.sum())


def transform_map(path: Path, new_from_old: Pose) -> int:
    """Returns the number of keyframes. Landmarks are stored relative to them, and so move with them."""

    def moved(keyframe: Keyframe) -> Keyframe:
        return replace(keyframe, pose=new_from_old @ keyframe.pose, given_pose=new_from_old @ keyframe.given_pose)

    with MapWriter(path, append=True) as writer:
        if distance_m(new_from_old @ writer.edited.poses, writer.edited.poses).max() < LEAST_MOTION_M:
            raise MapError(f"That motion leaves {path} where it is, so it is unchanged.")
        info = rewrite(writer, np.ones(len(writer.edited), dtype=bool), moved)
        poses = (pose_vector(new_from_old @ pose_from(one.pose[:3], one.pose[3:])) for one in info.look_alikes)
        pairs = zip(info.look_alikes, poses, strict=True)
        look_alikes = tuple(one.model_copy(update={"pose": tuple(pose.tolist())}) for one, pose in pairs)
        writer.commit(info.model_copy(update={"look_alikes": look_alikes}), None)
        return len(writer)


def undo(path: Path) -> tuple[StoredMap, StoredMap]:
    """The map that was there, and the one that is now."""
    with MapWriter(path) as writer:
        writer.undo()
        return StoredMap(path, previous=True), StoredMap(path)


def rewrite(
    writer: MapWriter,
    kept: Array,
    change: Callable[[Keyframe], Keyframe] = lambda one: one,
    more_look_alikes: Sequence[LookAlike] = (),
) -> MapInfo:
    """Writes the keyframes that the mask marks. Returns the map's description, with their new counts and indices."""
    old, indices = writer.edited, np.cumsum(kept) - 1
    writer.clear()
    for index in np.flatnonzero(kept).tolist():
        writer.add(change(old.keyframe(index)))

    def finding(found: Finding) -> Finding:
        return found.model_copy(update={"keyframes": tuple(int(indices[one]) for one in found.keyframes if kept[one])})

    def run(record: Run, count: int) -> Run:
        findings = (
            finding(found) for found in record.findings if kept[list(found.keyframes)].any() or not found.keyframes
        )
        return record.model_copy(update={"keyframes": count, "findings": tuple(findings) if count else ()})

    counts = np.bincount(old.runs[kept], minlength=len(old.info.runs)).tolist()
    look_alikes = tuple(
        one.model_copy(update={"keyframe": int(indices[one.keyframe]), "other": int(indices[one.other])})
        for one in (*old.info.look_alikes, *more_look_alikes)
        if kept[one.keyframe] and kept[one.other]
    )
    return old.info.model_copy(update={"runs": tuple(map(run, old.info.runs, counts)), "look_alikes": look_alikes})


def _marks_of(old: StoredMap, removed: Array) -> list[LookAlike]:
    """The keyframes that stay and look like removed ones, each with where its view fits there.

    A build notes only a sample of the look-alikes, as queries find the rest. So the removed ones are asked again.
    """
    pairs = list(old.info.look_alikes)
    if kind := load_feature_kind(old):
        draft = DraftMap(old.info, old, [], np.empty((0, old.manifest.token_size)))
        trials = Revisits(draft, [], kind).anywhere(draft, np.flatnonzero(removed), ~removed)
        pairs += [one.look_alike for one in trials.values() if one and one.elsewhere]
    marks = []
    for one in (one for one in pairs if removed[one.keyframe] != removed[one.other]):
        stays, pose = one.keyframe, pose_from(one.pose[:3], one.pose[3:])
        if removed[stays]:
            stays, pose = one.other, old.poses[one.keyframe] @ invert(pose) @ old.poses[one.other]
        marks.append(LookAlike(keyframe=stays, other=stays, pose=tuple(pose_vector(pose))))
    return marks
