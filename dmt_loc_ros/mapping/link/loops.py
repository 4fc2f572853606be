"""Closes the loops of drives with poses: where one disagrees with an earlier visit, it is moved to agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.transforms import pose_error
from dmt_loc_ros.geometry.pose_graph import Edges, relax
from dmt_loc_ros.mapping.draft import Draft, Drive
from dmt_loc_ros.mapping.ingest.jumps import DRIFT, distance_m
from dmt_loc_ros.mapping.link.revisits import KEYFRAMES_PER_TRIAL, Revisit, Revisits, edges_of, sample
from dmt_loc_ros.maps.contents import Finding

IN_A_ROW = 3
"""Fewer revisits that disagree may be bad solutions."""
EVERYWHERE = 0.8


def close_loops(revisits: Revisits, drives: Sequence[Drive]) -> list[Drive]:
    """Returns the drives that have moved. Earlier visits stand, and so does the map that is added to."""
    draft, poses = revisits.draft, revisits.draft.poses
    found = [_revisits_of(drive, revisits) for drive in drives]
    clear = [_disagreeing(own) for own in found]
    if not any(clear):
        return []
    free = np.zeros(len(poses), dtype=bool)
    for drive, own in zip(drives, clear, strict=True):
        free[drive.keyframes] = _in_doubt(drive, revisits, own)
    free[_standing(found, clear, drives)] = False
    for drive, own, wrong in zip(drives, found, clear, strict=True):
        _require_alignable(drive, own, wrong, free[drive.keyframes], draft.first_new)

    ties = edges_of([one for own in found for one in own], poses)
    relaxed = relax(poses, free, Edges.join([ties, *(_route(drive, draft) for drive in drives)]))
    draft.poses[free] = draft.given[free] = relaxed[free]
    for drive, wrong in zip(drives, clear, strict=True):
        drive.runs[0].notes.extend([_finding(wrong, int(free[drive.keyframes].sum()))] if wrong else [])
    return [drive for drive, wrong in zip(drives, clear, strict=True) if wrong]


def _revisits_of(drive: Drive, revisits: Revisits) -> list[Revisit]:
    own, found = drive.keyframes, []
    trials = own[sample(len(own))].tolist()
    for done, keyframe in enumerate(trials, 1):
        found.append(revisits.near_own_pose(keyframe))
        revisits.draft.workshop.progress("Closing loops", done, len(trials))
    return list(filter(None, found))


def _disagreeing(found: list[Revisit]) -> list[Revisit]:
    rows = np.split(np.arange(len(found)), np.flatnonzero(np.diff([one.disagrees for one in found])) + 1)
    return [found[index] for row in rows if len(row) >= IN_A_ROW and found[row[0]].disagrees for index in row]


def _in_doubt(drive: Drive, revisits: Revisits, wrong: list[Revisit]) -> Array:
    """For each keyframe: whether it is near enough to a revisit that disagrees to share its error."""
    own, doubt = drive.keyframes, np.zeros(len(drive.keyframes), dtype=bool)
    for one in wrong:
        reach_m = distance_m(one.pose, revisits.draft.poses[one.keyframe]) / DRIFT
        doubt |= np.abs(drive.travel_m - drive.travel_m[own == one.keyframe]) < reach_m
    return doubt


def _standing(found: list[list[Revisit]], clear: list[list[Revisit]], drives: Sequence[Drive]) -> list[int]:
    """The anchors, unless they lie in a stretch that disagrees with a still earlier visit itself."""
    moving: set[int] = set()
    for drive, wrong in zip(drives, clear, strict=True):
        own = drive.keyframes
        for one in wrong:
            place = int(np.flatnonzero(own == one.keyframe)[0])
            moving.update(own[max(place - KEYFRAMES_PER_TRIAL, 0) : place + KEYFRAMES_PER_TRIAL + 1].tolist())
    return [one.anchor for own in found for one in own if one.anchor not in moving]


def _require_alignable(drive: Drive, found: list[Revisit], wrong: list[Revisit], free: Array, first_new: int) -> None:
    """A drive that is off wherever it meets the map is off everywhere, but can be put right only near there."""
    meeting, off = ([one for one in some if one.anchor < first_new] for some in (found, wrong))
    if off and len(off) >= EVERYWHERE * len(meeting) and free.mean() < EVERYWHERE:
        metres = np.median([one.gap[0] for one in off])
        raise MapError(
            f"{drive.name} is {metres:.2f} m off wherever it meets the map, and goes too far from there to be "
            "aligned. Record it again with the robot localized in the map's occupancy grid, or give --poses"
        )


def _route(drive: Drive, draft: Draft) -> Edges:
    """It gives way most where the images have contradicted the given poses."""
    poses, given = draft.poses[drive.keyframes], draft.given[drive.keyframes]
    edges = Edges.along(drive.keyframes, poses)
    contradiction = np.linalg.norm(np.diff(pose_error(poses, given), axis=0).reshape(-1, 2, 3), axis=2)
    return replace(
        edges, covariances=(np.sqrt(edges.covariances) + contradiction.repeat(3, axis=1)[:, None] * np.eye(6)) ** 2
    )


def _finding(wrong: list[Revisit], moved: int) -> Finding:
    metres, degrees = np.median([one.gap for one in wrong], axis=0)
    return Finding(
        kind="revisit",
        message=f"the poses are {metres:.2f} m and {degrees:.1f}° from those of an earlier visit to the same place, so "
        f"{moved} keyframes were moved to agree with that. If it is the earlier visit that is wrong, record it again",
        keyframes=tuple(sorted(one.keyframe for one in wrong)),
    )
