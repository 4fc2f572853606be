"""Faults of a route that its poses and landmarks give away."""

from collections.abc import Iterator, Sequence

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.covariance import MIN_HELD_OUT
from dmt_loc_ros.mapping.cache import CachedKeyframe
from dmt_loc_ros.mapping.jumps import JUMP_M, pose_jump
from dmt_loc_ros.maps.contents import Finding, LookAlike

LOST_M, LOST_DEG = 1.0, 30.0
WEAK_LANDMARKS = 40
FEWEST_PLACED = 0.4
_MOST_OF_A_KIND = 20


def jump(before: CachedKeyframe, after: CachedKeyframe) -> tuple[float, float] | None:
    return pose_jump(before.given_pose, before.odom_from_camera, after.given_pose, after.odom_from_camera)


def lost_at_start(route: Sequence[CachedKeyframe]) -> int:
    """How many keyframes precede an early, large jump: the localizer had not found the robot yet."""
    jumps = ((index, jump(route[index - 1], route[index])) for index in range(1, len(route) // 3 + 1))
    return max((index for index, size in jumps if size and (size[0] > LOST_M or size[1] > LOST_DEG)), default=0)


def jumps_along(route: Sequence[CachedKeyframe]) -> dict[int, tuple[float, float]]:
    """The metres and degrees of each jump, by the keyframe after it. Without odometry, it shows as a sudden speed."""
    if len(route) < 2:
        return {}
    given = np.array([keyframe.given_pose for keyframe in route])
    steps, turns = separation(given[1:], given[:-1])
    speeds = steps / np.maximum(np.diff([keyframe.stamp for keyframe in route]), 1e-3)
    sudden = (speeds > 4 * np.quantile(speeds, 0.8)) & (steps > max(JUMP_M, 4 * float(np.median(steps))))
    jumps = {}
    for index, after in enumerate(route[1:]):
        if after.odom_from_camera is None and sudden[index]:
            jumps[index + 1] = float(steps[index]), float(turns[index])
        elif size := jump(route[index], after):
            jumps[index + 1] = size
    return jumps


def pose_jumps(route: Sequence[CachedKeyframe], first_id: int) -> list[Finding]:
    findings = []
    for index, (metres, degrees) in jumps_along(route).items():
        message = (
            f"the pose jumps by {metres:.2f} m and {degrees:.0f}° at {route[index].stamp:.2f} s. The poses on one "
            "side may be wrong, and the map would repeat them: record again with the robot well localized"
        )
        findings.append(Finding(kind="pose_jump", message=message, keyframes=(first_id + index - 1, first_id + index)))
    return findings[:_MOST_OF_A_KIND]


def turns_on_the_spot(route: Sequence[CachedKeyframe], first_id: int) -> list[Finding]:
    """Turns with too little parallax to triangulate from. A depth camera does not need it."""
    if len(route) < 2:
        return []
    poses = np.array([keyframe.pose for keyframe in route])
    metres, degrees = separation(poses[1:], poses[:-1])
    turning = (metres < 0.3 * np.radians(degrees)) & ~np.array([keyframe.has_depth for keyframe in route[1:]])
    return [
        Finding(
            kind="turn_on_the_spot",
            message=f"the robot turns {degrees[start:stop].sum():.0f}° on the spot at {route[start].stamp:.2f} s, "
            "which gives little parallax: drive an arc there, or record depth",
            keyframes=tuple(range(first_id + start, first_id + stop + 1)),
        )
        for start, stop in _spans(turning)
        if degrees[start:stop].sum() > 60
    ][:_MOST_OF_A_KIND]


def weak_stretches(route: Sequence[CachedKeyframe], first_id: int) -> list[Finding]:
    weak = np.array([keyframe.landmark_count < WEAK_LANDMARKS for keyframe in route])
    return [
        Finding(
            kind="weak_stretch",
            message=f"{stop - start} keyframes from {route[start].stamp:.2f} s have few landmarks, so the robot may "
            "not find itself there: drive past again, slower or in better light, and use --append",
            keyframes=tuple(range(first_id + start, first_id + stop)),
        )
        for start, stop in _spans(weak)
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
