"""Follows the corrections of map -> odom. When SLAM closes a loop, the poses that it gave before were drifting."""

from itertools import pairwise

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.features.sift import Sift
from dmt_loc_ros.geometry.epipolar import essential_of, sampson_sigmas
from dmt_loc_ros.geometry.pose_graph import Edges, relax
from dmt_loc_ros.mapping.draft import Draft, Drive
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe
from dmt_loc_ros.mapping.ingest.jumps import distance_m
from dmt_loc_ros.mapping.reconstruct.tracks import MIN_PAIR_MATCHES
from dmt_loc_ros.maps.contents import Finding

CORRECTION_M, CORRECTION_DEG = 0.15, 3.0
ABOVE_NOISE = 4.0
"""A correction is this many times the size that four in five steps of map -> odom stay under."""
_SLACK = 2.0
"""Odometry has its own noise, so the images may fit it this much worse than they do the jump, and still bear it out."""


def follow_corrections(draft: Draft) -> None:
    for drive in draft.drives:
        if drive.runs[0].recorded and not drive.learned:
            _follow(draft, drive, [draft.images[one] for one in drive.keyframes.tolist()])


def _follow(draft: Draft, drive: Drive, keyframes: list[CachedKeyframe]) -> None:
    """Spreads each correction over the stretch that led up to it."""
    if len(keyframes) < 3 or any(one.odom_from_camera is None or one.camera is None for one in keyframes):
        return
    given, odometry = np.array([(one.given_pose, one.odom_from_camera) for one in keyframes]).swapaxes(0, 1)
    edges = Edges.along(np.arange(len(given)), given)
    driven = invert(odometry[:-1]) @ odometry[1:]
    metres, degrees = separation(edges.motions, driven)
    jumps = np.flatnonzero(_stands_out(metres, CORRECTION_M) | _stands_out(degrees, CORRECTION_DEG))
    if not (steps := [step for step in jumps.tolist() if _images_bear_out_odometry(drive, keyframes[step + 1].stamp)]):
        return

    free = np.zeros(len(given), dtype=bool)
    for step in steps:
        free[1 : step + 1] |= drive.within_drift(step, distance_m(edges.motions[step], driven[step]))[1 : step + 1]
    edges.motions[steps] = driven[steps]
    draft.poses[drive.keyframes] = draft.given[drive.keyframes] = relax(given, free, edges)
    draft.interpolated.update(drive.keyframes[free].tolist())
    worst = max(steps, key=lambda step: metres[step])
    message = (
        f"the robot's localizer corrected itself {len(steps)} time{'s' * (len(steps) > 1)}, by {metres[worst]:.2f} m "
        f"and {degrees[worst]:.1f}° at {keyframes[worst + 1].stamp:.2f} s, and the {free.sum()} keyframes that led up "
        "to that were moved to match. If you have SLAM's final trajectory, --poses is more exact"
    )
    drive.runs[0].notes.append(Finding(kind="loop_closure", message=message))


def _stands_out(sizes: Array, least: float) -> Array:
    return sizes > max(least, ABOVE_NOISE * float(np.quantile(sizes, 0.8)))


def _images_bear_out_odometry(drive: Drive, stamp: float) -> bool:
    """They do not if the robot was carried, or its wheels slipped: then the poses before the jump were right."""
    routes = (run.recorded.route for run in drive.runs if run.recorded)
    across = ((a, b) for route in routes for a, b in pairwise(route) if a.stamp < stamp <= b.stamp)
    return any(_fit_odometry(*pair) for pair in across)


def _fit_odometry(before: CachedKeyframe, after: CachedKeyframe) -> bool:
    assert before.camera and after.camera and before.odom_from_camera is not None and after.odom_from_camera is not None
    first = Sift.detect(before.read_image(), before.camera).outside(before.mask)
    second = Sift.detect(after.read_image(), after.camera).outside(after.mask)
    ours, theirs = Sift().match(first, second).sure_pairs.T
    if len(ours) < MIN_PAIR_MATCHES:
        return False
    bearings, whiteners = (
        (first.bearings[ours], second.bearings[theirs]),
        (first.whiteners[ours], second.whiteners[theirs]),
    )

    def misfit(start: Pose, end: Pose) -> float:
        return float(np.median(sampson_sigmas(essential_of(invert(end) @ start), bearings, whiteners)))

    by_jump = max(misfit(before.given_pose, after.given_pose), 1.0)
    return misfit(before.odom_from_camera, after.odom_from_camera) < _SLACK * by_jump
