"""Breaks between one frame's poses and the next's."""

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import invert, separation

JUMP_M, JUMP_DEG = 0.4, 12.0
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


def breaks_off(before: Frame, after: Frame) -> bool:
    """Whether the recorder, the clock or odometry has started anew between two keyframes, as after a power cut."""
    if before.session != after.session or after.stamp < before.stamp - _OUT_OF_ORDER_S:
        return True
    if not jump_between(before, after):
        return False
    (in_map, in_odom), (map_after, odom_after) = _of_the_base(before), _of_the_base(after)
    back_at_zero = _jumps(odom_after, np.eye(4)) < 1 < _jumps(in_odom, odom_after)
    return back_at_zero or _jumps(in_odom, odom_after) > 1 + 3 * _jumps(in_map, map_after)


def _of_the_base(frame: Frame) -> Pose:
    poses = np.array([frame.map_from_camera, frame.odom_from_camera])
    return poses if frame.base_from_camera is None else poses @ invert(frame.base_from_camera)


def _jumps(a: Pose, b: Pose) -> float:
    """The step between two poses, as a multiple of the least jump."""
    metres, degrees = separation(a, b)
    return float(max(metres / JUMP_M, degrees / JUMP_DEG))
