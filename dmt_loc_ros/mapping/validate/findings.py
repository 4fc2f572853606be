"""Faults of a route that its poses and landmarks give away."""

from collections.abc import Iterator, Sequence

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.covariance import MIN_HELD_OUT
from dmt_loc_ros.mapping.draft import Draft, NewRun
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe
from dmt_loc_ros.mapping.ingest.jumps import jumps_along
from dmt_loc_ros.maps.contents import Finding, LookAlike

WEAK_LANDMARKS = 40
FEWEST_PLACED = 0.4
_MOST_OF_A_KIND = 20


def of_route(draft: Draft, run: NewRun) -> list[Finding]:
    if run.recorded is None or run.recorded.collection or run.record.learned:
        return []
    own, route, first = run.keyframes, run.recorded.route, int(run.keyframes[0])
    found = [] if run.record.on_odometry else pose_jumps(route, draft.given[own], first)
    if draft.kind:
        adjusted, stamps = [draft.adjusted[one] for one in own.tolist()], draft.stamps[own]
        found += turns_on_the_spot(stamps, draft.poses[own], np.array([one.with_depth for one in adjusted]), first)
        found += weak_stretches(stamps, np.array([one.landmarks for one in adjusted]), first)
    return found


def pose_jumps(route: Sequence[CachedKeyframe], given: Pose, first_id: int) -> list[Finding]:
    findings = []
    for index, (metres, degrees) in jumps_along(route, given).items():
        message = (
            f"the pose jumps by {metres:.2f} m and {degrees:.0f}° at {route[index].stamp:.2f} s. The poses on one "
            "side may be wrong, and the map would repeat them: record again with the robot well localized"
        )
        findings.append(Finding(kind="pose_jump", message=message, keyframes=(first_id + index - 1, first_id + index)))
    return findings[:_MOST_OF_A_KIND]


def turns_on_the_spot(stamps: Array, poses: Pose, with_depth: Array, first_id: int) -> list[Finding]:
    """Turns with too little parallax to triangulate from. A depth camera does not need it."""
    metres, degrees = separation(poses[1:], poses[:-1])
    turning = (metres < 0.3 * np.radians(degrees)) & ~with_depth[1:]
    return [
        Finding(
            kind="turn_on_the_spot",
            message=f"the robot turns {degrees[start:stop].sum():.0f}° on the spot at {stamps[start]:.2f} s, "
            "which gives little parallax: drive an arc there, or record depth",
            keyframes=tuple(range(first_id + start, first_id + stop + 1)),
        )
        for start, stop in _spans(turning)
        if degrees[start:stop].sum() > 60
    ][:_MOST_OF_A_KIND]


def weak_stretches(stamps: Array, landmarks: Array, first_id: int) -> list[Finding]:
    return [
        Finding(
            kind="weak_stretch",
            message=f"{stop - start} keyframes from {stamps[start]:.2f} s have few landmarks, so the robot may "
            "not find itself there: drive past again, slower or in better light, and use --append",
            keyframes=tuple(range(first_id + start, first_id + stop)),
        )
        for start, stop in _spans(landmarks < WEAK_LANDMARKS)
        if stop - start >= 3
    ][:_MOST_OF_A_KIND]


def look_alike_places(look_alikes: Sequence[LookAlike]) -> Finding | None:
    if not look_alikes:
        return None
    keyframes = sorted({keyframe for one in look_alikes for keyframe in (one.keyframe, one.other)})
    return Finding(
        kind="look_alike",
        message=f"{len(keyframes)} of the keyframes tried look like another place. The robot will have to move there "
        "before it is sure; `dmt-loc info --report` shows where",
        keyframes=tuple(keyframes),
    )


def self_rejection(placed: int, trials: int) -> Finding | None:
    if trials < MIN_HELD_OUT or placed >= FEWEST_PLACED * trials:
        return None
    return Finding(
        kind="self_rejection",
        message=f"the map places only {placed} of {trials} of its own views when they are held out, so it will reject "
        "most queries. Unless another finding gives the cause, the keyframes overlap too little, the images are poor, "
        "or the poses are not this camera's",
    )


def _spans(flags: Array) -> Iterator[tuple[int, int]]:
    """Start and stop of each unbroken row of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)
