"""Between our types and ROS messages."""

import array
import math
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseWithCovarianceStamped, Quaternion
from geometry_msgs.msg import Pose as PoseMessage
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from dmt_loc_ros.core.arrays import Array, Covariance, Image, Pose
from dmt_loc_ros.core.transforms import pose_from, quaternion_xyzw

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def seconds(stamp: Time) -> float:
    return stamp.sec + stamp.nanosec * 1e-9


def time_message(stamp: float) -> Time:
    """Never later than the stamp that this float was rounded from, which tf2 would refuse as the future."""
    earliest = max(stamp - 2 * math.ulp(stamp), 0.0)
    whole = math.floor(earliest)
    return Time(sec=whole, nanosec=int((earliest - whole) * 1e9))


def point_message(position: Array) -> Point:
    x, y, z = position.tolist()
    return Point(x=x, y=y, z=z)


def pose_message(pose: Pose) -> PoseMessage:
    x, y, z, w = quaternion_xyzw(pose).tolist()
    return PoseMessage(position=point_message(pose[:3, 3]), orientation=Quaternion(x=x, y=y, z=z, w=w))


def fix_message(stamp: Time, frame_id: str, pose: Pose, covariance: Covariance) -> PoseWithCovarianceStamped:
    message = PoseWithCovarianceStamped(header=Header(stamp=stamp, frame_id=frame_id))
    message.pose.pose = pose_message(pose)
    message.pose.covariance = np.array(covariance, dtype=np.float64).ravel()
    return message


def image_message(header: Header, image: Image) -> ImageMessage:
    height, width = image.shape[:2]
    data = array.array("B", image.tobytes())  # The one type that rclpy does not check byte by byte.
    return ImageMessage(header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data)


def read_pose(message: Any) -> Pose | None:
    """A geometry_msgs/Pose, or None if it is not finite or has no orientation."""
    p, q = message.position, message.orientation
    values = np.array([p.x, p.y, p.z, q.x, q.y, q.z, q.w])
    if not np.isfinite(values).all() or np.linalg.norm(values[3:]) < 1e-6:
        return None
    return pose_from(values[:3], values[3:])
