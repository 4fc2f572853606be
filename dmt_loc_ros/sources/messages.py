"""The few fields we read from ROS messages, whether rclpy or a bag reader made them."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.sources.track import pose_from_values
from dmt_loc_ros.sources.transform_buffer import frame_name


def header_of(message: Any) -> Any:
    """Foxglove's messages have no header, but its two fields."""
    if hasattr(message, "header"):
        return message.header
    return SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)


def stamp_of(message: Any) -> float:
    stamp = header_of(message).stamp
    return stamp.sec + stamp.nanosec / 1e9


def frame_of(message: Any) -> str:
    return frame_name(header_of(message).frame_id)


def child_of(message: Any) -> str:
    """The frame whose pose a message gives, if it says."""
    return frame_name(getattr(message, "child_frame_id", ""))


def pose_of(message: Any) -> Pose | None:
    """From a TransformStamped, PoseStamped, PoseWithCovarianceStamped or Odometry. None if it is invalid."""
    if hasattr(message, "transform"):
        p, q = message.transform.translation, message.transform.rotation
    else:
        pose = getattr(message.pose, "pose", message.pose)
        p, q = pose.position, pose.orientation
    return pose_from_values(p.x, p.y, p.z, q.x, q.y, q.z, q.w)


def position_sigma_of(message: Any) -> float | None:
    """The larger of the standard deviations along x and y, if the message has any."""
    covariance = getattr(getattr(message, "pose", None), "covariance", None)
    variance = 0.0 if covariance is None else float(max(covariance[0], covariance[7]))
    return math.sqrt(variance) if 0 < variance < math.inf else None


def scan_of(message: Any, base_from_laser: Pose) -> Scan:
    ranges = np.array(message.ranges, dtype=np.float64)
    ranges[~((ranges >= message.range_min) & (ranges < message.range_max))] = np.inf
    return Scan.from_ranges(
        base_from_laser, message.angle_min + message.angle_increment * np.arange(len(ranges)), ranges
    )
