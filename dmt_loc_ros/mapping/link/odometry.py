"""Drives that have only odometry: each finds its place, its loops are closed, and its whole route is adjusted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.mapping.draft import Draft, Drive
from dmt_loc_ros.mapping.ingest.recordings import map_from_start
from dmt_loc_ros.mapping.link.closing import closed
from dmt_loc_ros.mapping.link.recognition import contradicts, recognitions
from dmt_loc_ros.mapping.link.revisits import Revisit, Revisits
from dmt_loc_ros.mapping.link.route_graph import RouteGraph, seen_steps
from dmt_loc_ros.mapping.validate.findings import WEAK_LANDMARKS
from dmt_loc_ros.maps.contents import Finding

FEWEST_RECOGNITIONS = 3
"""It takes that many to place a drive, or to refute a place for it."""
CLEAR_VIEW, SHORT_M, SHORT_DEG = 2 * WEAK_LANDMARKS, 0.7, 10.0
"""Two views with that many landmarks must share some, if no more lies between them."""


def map_on_odometry(draft: Draft, posed: Sequence[Drive], drives: Sequence[Drive]) -> None:
    """In a map that has nothing else, the longest comes first, and the earliest that is placed gives the origin."""
    waiting = sorted(
        (part for drive in drives for part in _unbroken(draft, drive)), key=lambda one: -len(one.keyframes)
    )
    graph, placed, own_frame = RouteGraph.of(draft.poses), list(posed), not (draft.old or posed)
    while found := _next_placed(draft, graph, placed, waiting, own_frame):
        drive, graph = found
        waiting.remove(drive)
        placed.append(drive)
        graph = _with_loops(draft, graph, placed, own_frame)
    draft.poses[:] = graph.poses
    for drive in waiting:
        _leave_out(draft, drive, placed)
    own = np.concatenate([np.empty(0, int), *(drive.keyframes for drive in placed[len(posed) :])])
    draft.bend = graph.bend(own, own_frame) if len(own) else draft.bend
    if own_frame:
        first = min(placed, key=lambda drive: drive.keyframes.min())
        recorded = next(run.recorded for run in first.runs if first.keyframes[0] in run.keyframes)
        assert recorded is not None
        draft.poses[own] = map_from_start(draft.poses[first.keyframes[0]], recorded.base_from_camera) @ draft.poses[own]
    draft.given[own] = draft.poses[own]


def _unbroken(draft: Draft, drive: Drive) -> Iterator[Drive]:
    """Its parts, between the places where the robot was carried."""
    own, steps = drive.keyframes, (step for run in drive.runs for step in pairwise(run.keyframes.tolist()))
    cuts = [draft.stamps[after] for before, after in steps if draft.kind and _carried(draft, before, after)]
    for before, after in seen_steps(draft, drive):  # By another camera of a rig.
        cuts = [stamp for stamp in cuts if not draft.stamps[before] < stamp <= draft.stamps[after]]
    for part in np.split(np.arange(len(own)), np.unique(np.searchsorted(draft.stamps[own], cuts))):
        yield replace(drive, keyframes=own[part], travel_m=drive.travel_m[part])


def _carried(draft: Draft, before: int, after: int) -> bool:
    """The view has changed to another, though the wheels hardly turned."""
    first, second = draft.adjusted[before], draft.adjusted[after]
    metres, degrees = separation(draft.given[before], draft.given[after])
    if first.ties or min(first.landmarks, second.landmarks) < CLEAR_VIEW or metres > SHORT_M or degrees > SHORT_DEG:
        return False
    earlier, later = (Glance.at(draft.images[one].read_image()) for one in (before, after))
    return later.follows(earlier, float(metres)) is False


def _next_placed(
    draft: Draft, graph: RouteGraph, placed: list[Drive], waiting: list[Drive], own_frame: bool
) -> tuple[Drive, RouteGraph] | None:
    if own_frame and not placed:
        return waiting[0], graph.with_drive(draft, waiting[0], None)
    for drive in waiting if draft.kind else ():
        if tie := _place_of(draft, graph, drive, Revisits(draft, [*placed, drive])):
            return drive, graph.with_drive(draft, drive, tie)
    return None


def _place_of(draft: Draft, graph: RouteGraph, drive: Drive, revisits: Revisits) -> Revisit | None:
    """A recognition to hang the drive from. Those that its route can reconcile make up one place for it.

    A copy of a place is recognised as surely as the place. So among several, only what contradicts each can decide.
    """
    usable = revisits.before(drive)
    left = found = list(recognitions(revisits, drive, lambda _: usable))
    places = []
    while left:
        hung = graph.with_drive(draft, drive, tie := min(left, key=lambda one: np.trace(one.covariance)))
        fitting = [one for one in found if one is tie or hung.admits(one)]
        left = [one for one in left if one not in fitting]
        if len(fitting) >= FEWEST_RECOGNITIONS:
            for one in fitting:
                hung = hung.with_loop(one)
            draft.poses[:] = hung.relaxed().poses
            against = sum(contradicts(revisits, one.keyframe, usable) for one in found if one not in fitting)
            places.append((tie, against < FEWEST_RECOGNITIONS))
    draft.poses[:] = graph.poses
    standing = [tie for tie, stands in places if stands]
    return standing[0] if len(standing) == 1 else None


def _with_loops(draft: Draft, graph: RouteGraph, placed: list[Drive], own_frame: bool) -> RouteGraph:
    """The last drive gets a note of them."""
    drive, (graph, loops) = placed[-1], closed(draft, graph, placed) if draft.kind else (graph, [])
    draft.poses[:], gaps_m = graph.poses, [loop.gap[0] for loop in loops]
    if not own_frame or len(placed) > 1:
        message = f"from {draft.stamps[drive.keyframes[0]]:.2f} s it has only odometry, and was placed by what it saw"
    else:
        outcome = (
            f"Places were seen again, in {len(gaps_m)} of the views tried, which corrected the route by up to "
            f"{max(gaps_m):.2f} m"
            if gaps_m
            else "No place was seen again, so nothing has corrected its drift: end a drive along its first metres"
        )
        message = (
            f"it has only odometry, so the map's origin is where it started. {outcome}. `dmt-loc map export --format "
            "nav2` makes a grid in that frame. For a grid that you have, run `dmt-loc map align` first"
        )
    drive.runs[0].notes.append(Finding(kind="odometry", message=message))
    return graph


def _leave_out(draft: Draft, drive: Drive, placed: list[Drive]) -> None:
    """A part of a recording. A whole one is refused."""
    why = (
        "and was not recognised at one place of the map. Start it along a mapped route that has no look-alike"
        if draft.kind
        else "which cannot be placed in a tokens-only map"
    )
    if not (rest := [one for one in placed if one.name == drive.name]):
        raise MapError(f"cannot {'append' if draft.old else 'build'}: {drive.name} has only odometry, {why}")
    start, end = draft.stamps[drive.keyframes[[0, -1]]]
    part = f"the {len(drive.keyframes)} keyframes from {start:.2f} s to {end:.2f} s were left out"
    rest[0].runs[0].notes.append(Finding(kind="unplaced", message=f"{part}: that part has only odometry, {why}"))
    draft.leave_out(drive.keyframes)
