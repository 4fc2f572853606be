"""Edits of a stored map that need no recording. Each is one commit, which `undo` reverses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.transforms import invert, pose_from
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.registration import Registration, as_flags, misfit, register
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.ingest.jumps import distance_m
from dmt_loc_ros.mapping.link.revisits import Revisits
from dmt_loc_ros.mapping.pipeline import finish
from dmt_loc_ros.mapping.workshop import Workshop
from dmt_loc_ros.maps.contents import LookAlike
from dmt_loc_ros.maps.edits import Similarity
from dmt_loc_ros.maps.manifest import Manifest, read_manifest
from dmt_loc_ros.maps.pose_vectors import pose_vector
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
        old, draft = writer.edited, Draft(Workshop(writer))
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
        draft.kept, draft.erased = ~removed, True
        draft.add_look_alikes(() if misplaced else _marks_of(draft, removed))
        finish(draft, f"remove {removed.sum()} keyframes")
    return int(removed.sum())


def transform_map(path: Path, new_from_old: Pose) -> None:
    """Landmarks are stored relative to their keyframes, and so move with them."""
    with MapWriter(path, append=True) as writer:
        draft = Draft(Workshop(writer))
        if distance_m(new_from_old @ draft.poses, draft.poses).max() < LEAST_MOTION_M:
            raise MapError(f"That motion leaves {path} where it is, so it is unchanged.")
        draft.similarity = Similarity(new_from_old)
        finish(draft, f"transform {as_flags(new_from_old)}")


def move_to_grid(path: Path, new: OccupancyGrid, old: OccupancyGrid | None = None) -> Registration | None:
    """From the grid that the map names, or else from `old`. Returns None if it was in the new one already."""
    with MapWriter(path, append=True) as writer:
        draft, own = Draft(Workshop(writer)), writer.edited.grid
        if own and own.difference(new) == 0:
            return None
        if own and old and misfit(own, old) and misfit(own, new):
            raise MapError(f"{path} is in another grid than --from-grid. It knows its own, so leave that flag out.")
        if not (start := own or old):
            raise MapError(f"{path} does not name the grid that it was made in: give both --from-grid and --to-grid.")
        found, draft.grid = register(start, new), new
        draft.similarity = Similarity(found.new_from_old)
        finish(draft, f"transform {as_flags(found.new_from_old)}, into a new grid")
    return found


def tie_map(path: Path, grid: OccupancyGrid) -> None:
    """Says that its poses hold in that grid as they are."""
    with MapWriter(path, append=True) as writer:
        draft = Draft(Workshop(writer))
        writer.edited.require_metric()
        draft.grid = grid
        finish(draft, "tie to a grid")


def undo(path: Path, to: str = "") -> tuple[Manifest, Manifest]:
    """The generation that was the map, and the one that is now. `to` is as in `Manifest.earlier`."""
    with MapWriter(path) as writer:
        writer.undo(to)
        restored = read_manifest(writer.path)
        return restored.history[0], restored


def _marks_of(draft: Draft, removed: Array) -> list[LookAlike]:
    """The keyframes that stay and look like removed ones, each with where its view fits there.

    A build notes only a sample of the look-alikes, as queries find the rest. So the removed ones are asked again.
    """
    pairs = list(draft.info.look_alikes)
    if draft.kind:
        trials = Revisits(draft).anywhere(np.flatnonzero(removed), ~removed)
        pairs += [one.look_alike for one in trials.values() if one and one.elsewhere]
    marks = []
    for one in (one for one in pairs if removed[one.keyframe] != removed[one.other]):
        stays, pose = one.keyframe, pose_from(one.pose[:3], one.pose[3:])
        if removed[stays]:
            stays, pose = one.other, draft.poses[one.keyframe] @ invert(pose) @ draft.poses[one.other]
        marks.append(LookAlike(keyframe=stays, other=stays, pose=tuple(pose_vector(pose))))
    return marks
