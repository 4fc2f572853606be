"""The rendered robot's data as ROS messages, built with rosbags so that no ROS is needed."""

from typing import Any

import cv2
import numpy as np
from rosbags.typesys import Stores, get_typestore

from dmt_loc_ros.core.arrays import Array, Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import quaternion_xyzw
from dmt_loc_ros.demo.robot import LASER_ANGLES_RAD, LASER_RANGE_M
from dmt_loc_ros.laser.grid import OccupancyGrid

TYPES = get_typestore(Stores.ROS2_JAZZY)
BASE_FRAME, CAMERA_FRAME, LASER_FRAME = "base_link", "camera_optical", "laser"
REAR_CAMERA_FRAME = "rear_optical"

Message = Any


def transforms(stamp_ns: int, *links: tuple[str, str, Pose]) -> Message:
    """Each link is a parent, a child and `parent_from_child`."""
    stamped = [
        _new("geometry_msgs/TransformStamped", _header(stamp_ns, parent), child, _rigid("Transform", "Vector3", pose))
        for parent, child, pose in links
    ]
    return _new("tf2_msgs/TFMessage", stamped)


def odometry(stamp_ns: int, odom_from_base: Pose, speed_m_s: float, turn_rad_s: float) -> Message:
    linear, angular = (_new("geometry_msgs/Vector3", *v) for v in ((speed_m_s, 0.0, 0.0), (0.0, 0.0, turn_rad_s)))
    pose = _new("geometry_msgs/PoseWithCovariance", _rigid("Pose", "Point", odom_from_base), np.zeros(36))
    twist = _new("geometry_msgs/TwistWithCovariance", _new("geometry_msgs/Twist", linear, angular), np.zeros(36))
    return _new("nav_msgs/Odometry", _header(stamp_ns, "odom"), BASE_FRAME, pose, twist)


def raw_image(stamp_ns: int, image: Image, frame: str = CAMERA_FRAME) -> Message:
    return _image(stamp_ns, image, "rgb8", frame)


def compressed_image(stamp_ns: int, image: Image, frame: str = CAMERA_FRAME) -> Message:
    data = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 92])[1].ravel()
    return _new("sensor_msgs/CompressedImage", _header(stamp_ns, frame), "rgb8; jpeg compressed bgr8", data)


def depth_image(stamp_ns: int, depth: Depth, frame: str = CAMERA_FRAME) -> Message:
    return _image(stamp_ns, np.round(depth * 1000).astype("<u2"), "16UC1", frame)


def camera_info(stamp_ns: int, camera: Camera, frame: str = CAMERA_FRAME) -> Message:
    return _new(
        "sensor_msgs/CameraInfo",
        header=_header(stamp_ns, frame),
        height=camera.height,
        width=camera.width,
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=(camera.matrix @ np.eye(3, 4)).ravel(),
        binning_x=0,
        binning_y=0,
        roi=_new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )


def scan(stamp_ns: int, ranges_m: Array) -> Message:
    return _new(
        "sensor_msgs/LaserScan",
        header=_header(stamp_ns, LASER_FRAME),
        angle_min=LASER_ANGLES_RAD[0],
        angle_max=LASER_ANGLES_RAD[-1],
        angle_increment=LASER_ANGLES_RAD[1] - LASER_ANGLES_RAD[0],
        time_increment=0.0,
        scan_time=0.2,
        range_min=0.05,
        range_max=LASER_RANGE_M,
        ranges=ranges_m.astype(np.float32),
        intensities=np.empty(0, np.float32),
    )


def grid(stamp_ns: int, occupancy: OccupancyGrid) -> Message:
    header, (height, width) = _header(stamp_ns, "map"), occupancy.cells.shape
    origin = _rigid("Pose", "Point", occupancy.map_from_grid)
    info = _new("nav_msgs/MapMetaData", header.stamp, occupancy.resolution_m, width, height, origin)
    return _new("nav_msgs/OccupancyGrid", header, info, occupancy.cells.ravel())


def _new(name: str, *fields: Any, **named: Any) -> Message:
    return TYPES.types[name.replace("/", "/msg/")](*fields, **named)


def _header(stamp_ns: int, frame: str) -> Message:
    return _new("std_msgs/Header", _new("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), frame)


def _rigid(kind: str, position_kind: str, pose: Pose) -> Message:
    position = _new(f"geometry_msgs/{position_kind}", *pose[:3, 3])
    return _new(f"geometry_msgs/{kind}", position, _new("geometry_msgs/Quaternion", *quaternion_xyzw(pose)))


def _image(stamp_ns: int, pixels: Array, encoding: str, frame: str) -> Message:
    header, data = _header(stamp_ns, frame), pixels.ravel().view(np.uint8)
    return _new("sensor_msgs/Image", header, *pixels.shape[:2], encoding, 0, pixels[0].nbytes, data)
