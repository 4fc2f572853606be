"""Deserialises the messages that we read. A bag's own definitions are not needed, so unknown ones do no harm."""

from functools import cache
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from dmt_loc_ros.sources.limits import MAX_MESSAGE_BYTES

_VIDEO_FIELDS = {
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": (
        "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, uint8 flags, "
        "bool is_bigendian, uint8[] data"
    ),
    "foxglove_msgs/msg/CompressedVideo": (
        "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format"
    ),
}

VIDEO = tuple(_VIDEO_FIELDS)
IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", *VIDEO)
CAMERA_INFO = ("sensor_msgs/msg/CameraInfo",)
TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
ODOMETRY = ("nav_msgs/msg/Odometry",)
SCANS = ("sensor_msgs/msg/LaserScan",)
POSES = (
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/TransformStamped",
    *ODOMETRY,
)

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def deserialize(data: bytes, message_type: str, ros1: bool) -> Any:
    if ros1:
        return _ros1_types().deserialize_ros1(data, message_type)
    if data.startswith(_ZSTD_MAGIC):  # Compressed by message. CDR itself starts with a zero.
        if zstandard.frame_content_size(data) > MAX_MESSAGE_BYTES:
            raise ValueError("the message is too large")
        data = zstandard.decompress(data, max_output_size=MAX_MESSAGE_BYTES)
    return _ros2_types().deserialize_cdr(data, message_type)


@cache
def _ros2_types() -> Typestore:
    return _with_video(get_typestore(Stores.ROS2_JAZZY))


@cache
def _ros1_types() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)
    for name in TF:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return _with_video(store)


def _with_video(store: Typestore) -> Typestore:
    for name, fields in _VIDEO_FIELDS.items():
        store.register(get_types_from_msg(fields.replace(", ", "\n"), name))
    return store
