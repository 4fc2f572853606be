"""Steps between poses: how long they are, and where they break."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.localization.covisibility import DEG_PER_M
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe
from dmt_loc_ros.sources.frame_roles import is_odom

JUMP_M, JUMP_DEG = 0.4, 12.0
LOST_M, LOST_DEG = 1.0, 30.0
"""A pose that is further off is not inexact, but wrong."""
DRIFT = 0.02
"""An error of the poses is taken to have built up at no less than this share of the travel."""
_OUT_OF_ORDER_S = 1.0
"""A rig's cameras may be that late for each other."""


def pose_jump(
    pose_before: Pose | None, odom_before: Pose | None, pose_after: Pose | None, odom_after: Pose | None
) -> tuple[float, float] | None:
    """The metres and degrees by which the pose in the map has jumped, going by odometry."""
    if pose_before is None or odom_before is None or pose_after is None or odom_after is None:
        return None
    metres, degrees = separation(pose_after, pose_before @ invert(odom_before) @ odom_after)
    return (float(metres), float(degrees)) if metres > JUMP_M or degrees > JUMP_DEG else None


def jump_between(before: Frame, after: Frame) -> tuple[float, float] | None:
    return pose_jump(before.map_from_camera, before.odom_from_camera, after.map_from_camera, after.odom_from_camera)


def jump(before: CachedKeyframe, after: CachedKeyframe) -> tuple[float, float] | None:
    return pose_jump(before.given_pose, before.odom_from_camera, after.given_pose, after.odom_from_camera)


def jumps_along(route: Sequence[CachedKeyframe], given: Pose) -> dict[int, tuple[float, float]]:
    """The metres and degrees of each jump, by the keyframe after it. Without odometry, it shows as a sudden speed."""
    if len(route) < 2:
        return {}
    steps, turns = separation(given[1:], given[:-1])
    speeds = steps / np.maximum(np.diff([keyframe.stamp for keyframe in route]), 1e-3)
    sudden = (speeds > 4 * np.quantile(speeds, 0.8)) & (steps > max(JUMP_M, 4 * float(np.median(steps))))
    jumps = {}
    for index, (before, after) in enumerate(pairwise(route)):
        if after.odom_from_camera is None and sudden[index]:
            jumps[index + 1] = float(steps[index]), float(turns[index])
        elif size := pose_jump(given[index], before.odom_from_camera, given[index + 1], after.odom_from_camera):
            jumps[index + 1] = size
    return jumps


def breaks_off(before: Frame, after: Frame) -> bool:
    """Whether the recorder, the clock or odometry has started anew between two keyframes, as after a power cut."""
    if (before.session, before.names.map) != (
        after.session,
        after.names.map,
    ) or after.stamp < before.stamp - _OUT_OF_ORDER_S:
        return True
    if not (jump_between(before, after) or (is_odom(after.names.map) and after.odom_from_camera is not None)):
        return False
    (in_map, in_odom), (map_after, odom_after) = _of_the_base(before), _of_the_base(after)
    if is_odom(after.names.map):
        return _jumps(odom_after, np.eye(4)) < 1 and _jumps(in_odom, odom_after) > 3
    back_at_zero = _jumps(odom_after, np.eye(4)) < 1 < _jumps(in_odom, odom_after)
    return back_at_zero or _jumps(in_odom, odom_after) > 1 + 3 * _jumps(in_map, map_after)


def _of_the_base(frame: Frame) -> Pose:
    poses = np.array([frame.map_from_camera, frame.odom_from_camera])
    return poses if frame.base_from_camera is None else poses @ invert(frame.base_from_camera)


def _jumps(a: Pose, b: Pose) -> float:
    """The step between two poses, as a multiple of the least jump."""
    metres, degrees = separation(a, b)
    return float(max(metres / JUMP_M, degrees / JUMP_DEG))


def travel_m(poses: Pose) -> Array:
    """Along a route, up to each pose. A turn counts as a distance too."""
    return np.cumsum([0.0, *distance_m(poses[1:], poses[:-1])])


def distance_m(a: Pose, b: Pose) -> Array:
    metres, degrees = separation(a, b)
    return metres + degrees / DEG_PER_M
