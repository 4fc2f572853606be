"""Closes the loops of drives with poses: where one disagrees with an earlier visit, it is moved to agree."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.progress import reporting
from dmt_loc_ros.core.transforms import pose_error
from dmt_loc_ros.geometry.pose_graph import Edges, relax
from dmt_loc_ros.mapping.draft import Draft, Drive
from dmt_loc_ros.mapping.ingest.jumps import distance_m
from dmt_loc_ros.mapping.link.revisits import KEYFRAMES_PER_TRIAL, Revisit, Revisits, edges_of, sample
from dmt_loc_ros.maps.contents import Finding

IN_A_ROW = 3
"""Fewer revisits that disagree may be bad solutions."""
EVERYWHERE = 0.8


def close_loops(revisits: Revisits, drive: Drive) -> bool:
    """Whether it has moved, as far along its route as each error may have built up. Earlier visits stand."""
    draft, own, poses = revisits.draft, drive.keyframes, revisits.draft.poses
    trials = reporting(own[sample(len(own))].tolist(), "Closing loops", draft.workshop.progress)
    found = list(filter(None, map(revisits.near_own_pose, trials)))
    rows = (list(row) for disagrees, row in groupby(found, lambda one: one.disagrees) if disagrees)
    if not (wrong := [one for row in rows if len(row) >= IN_A_ROW for one in row]):
        return False
    free, moving = np.zeros((2, len(poses)), dtype=bool)
    for one in wrong:
        place = int(np.argmax(own == one.keyframe))
        free[own] |= drive.within_drift(place, distance_m(one.pose, poses[one.keyframe]))
        moving[own] |= np.abs(np.arange(len(own)) - place) <= KEYFRAMES_PER_TRIAL
    free[[one.anchor for one in found if not moving[one.anchor]]] = False
    meeting, off = ([one for one in some if one.anchor < draft.first_new] for some in (found, wrong))
    if off and len(off) >= EVERYWHERE * len(meeting) and free[own].mean() < EVERYWHERE:
        raise MapError(
            f"{drive.name} is {np.median([one.gap[0] for one in off]):.2f} m off wherever it meets the map, and goes "
            "too far from there to be aligned. Record it again with the robot localized in the map's occupancy grid, "
            "or give --poses"
        )
    edges = Edges.join([edges_of(found), _route(drive, draft)])
    poses[free] = draft.given[free] = relax(poses, free, edges)[free]
    drive.runs[0].notes.append(_finding(wrong, int(free.sum())))
    return True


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
