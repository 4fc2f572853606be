"""Adds what another map of the same site has. It needs no recording, and does not run the network."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.features.conversion import converted
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.localization.map_network import load_feature_kind
from dmt_loc_ros.mapping.checkpoints import checksum
from dmt_loc_ros.mapping.draft import Draft, Drive
from dmt_loc_ros.mapping.edit.layers import learned_at
from dmt_loc_ros.mapping.edit.outcome import Outcome
from dmt_loc_ros.mapping.ingest.jumps import travel_m
from dmt_loc_ros.mapping.link.linking import already_held, same_keyframe
from dmt_loc_ros.mapping.pipeline import finish
from dmt_loc_ros.mapping.workshop import Workshop
from dmt_loc_ros.maps.contents import Keyframe
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter


def merge_maps(path: Path, other_path: Path, progress: Progress = no_progress) -> Outcome:
    """Keyframes that both have are not added, so an updated copy gives only what it has learned and retired."""
    with MapWriter(path, append=True) as writer:
        old, other, draft = writer.edited, StoredMap(other_path), Draft(Workshop(writer, progress=progress))
        _require_compatible(old, other)
        held = _held(other, old)
        draft.take_grid(None if held else other.grid, str(other.path))
        add_runs_of(other, draft, held)
        if draft.kind and held:
            _retire_as(other, old, draft, held)
        if not (draft.runs or len(draft.retired)):
            raise already_held(len(other), str(other.path))
        finish(draft, f"merge {other.path}")
    return Outcome.of(draft)


def _require_compatible(old: StoredMap, other: StoredMap) -> None:
    ours, theirs, refusal = old.info, other.info, f"{other.path} cannot be merged into {old.path}"
    if other.path.samefile(old.path):
        raise MapError(f"{refusal}: they are the same map.")
    old.require_metric()
    other.require_metric()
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


def _held(other: StoredMap, old: StoredMap) -> dict[int, int]:
    """For each of its keyframes that the map has too, the index there."""
    found = (same_keyframe(other.keyframe(one), old.stamps, old.given_poses, old.tokens) for one in range(len(other)))
    return {theirs: ours for theirs, ours in enumerate(found) if ours is not None}


def add_runs_of(other: StoredMap, draft: Draft, held: Mapping[int, int]) -> None:
    """As one drive, with landmarks in the draft's terms. What the map has dropped of a run that both have stays out."""
    writer, kind = draft.workshop.writer, load_feature_kind(other)
    shared = np.isin(other.runs, other.runs[list(held)]) & ~other.learned
    known = shared & (other.keyframe_ids < writer.edited.manifest.next_keyframe_id)
    if not (new := [one for one in np.argsort(other.runs, kind="stable").tolist() if not (known[one] or one in held)]):
        return
    writer.require_room(len(new))
    indices = {**held, **{one: index for index, one in enumerate(new, draft.first_new)}}
    points = np.unique(np.concatenate([other.point_keys(one) for one in new]) if kind else [])

    def taken(index: int) -> Keyframe:
        arrays = (keyframe := other.keyframe(index)).arrays
        if kind and draft.kind:
            if checksum(kind.table) != checksum(draft.kind.table):
                own = Landmarks.from_arrays(arrays, kind)
                arrays |= replace(own, descriptors=converted(own, kind, draft.kind)).to_arrays(draft.kind)
            ids = draft.info.points + np.searchsorted(points, other.point_keys(index))
            arrays["point_ids"] = ids.astype(np.uint32)
        return keyframe

    for number, own in groupby(new, key=other.runs.__getitem__):
        masks = {camera: mask for (run, camera), mask in other.masks().items() if run == number}
        draft.add_run(other.info.runs[number].renumbered(indices), map(taken, own), masks)
    keyframes = np.arange(draft.first_new, len(draft.poses))
    draft.drives.append(Drive(str(other.path), draft.runs, keyframes, travel_m(draft.poses[keyframes])))
    pairs = (one.renumbered(indices) for one in other.info.look_alikes if not {one.keyframe, one.other} <= held.keys())
    draft.add_look_alikes(filter(None, pairs))
    draft.describe(points=draft.info.points + len(points))
    if not other.learned[new].all():
        draft.describe(calibration=draft.info.calibration.covering(other.info.calibration))


def _retire_as(copy: StoredMap, old: StoredMap, draft: Draft, held: Mapping[int, int]) -> None:
    """The points that a copy's keyframes have lost, and the keyframes that it has learned others in place of."""
    gone = [draft.retired]
    for theirs, ours in held.items():
        left, own = ({row.tobytes() for row in copy.arrays(theirs)["points"]}, old.arrays(ours)["points"])
        stays = np.array([row.tobytes() in left for row in own], dtype=bool)
        if stays.sum() > len(left) / 2:  # A map that was built anew from the same recording has other points.
            gone.append(old.point_keys(ours)[~stays])
    draft.retired = np.unique(np.concatenate(gone))
    shared = np.isin(old.runs, old.runs[list(held.values())]) & ~old.learned
    for missing in np.setdiff1d(np.flatnonzero(shared), list(held.values())).tolist():
        draft.kept[missing] = not (learned_at(draft, old.poses[missing]) >= len(old)).any()
