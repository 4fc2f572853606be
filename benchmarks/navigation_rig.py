"""A robot that lets the relocalizer take AMCL's place, and scores the transform that it gets."""

import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from geometry_msgs.msg import PoseWithCovarianceStamped
from hard_queries import RIGHT, WRONG
from node_rig import camera_info, running, serialized, to_rclpy
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from world_episodes import BASE_FROM_CAMERA

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import mahalanobis_squared, pose_error, separation
from dmt_loc_ros.demo import messages
from dmt_loc_ros.ros.common.inbox import Inbox
from dmt_loc_ros.ros.common.messages import LATCHED, read_pose, seconds
from dmt_loc_ros.ros.demo.playback import spin_until
from dmt_loc_ros.sources.messages import pose_of

PLANAR, CHI2_95 = [0, 1, 5], 7.81


class NavigatingRobot(Node):
    def __init__(self, camera: Camera) -> None:
        super().__init__("robot")
        mount = messages.transforms(0, (messages.BASE_FRAME, messages.CAMERA_FRAME, BASE_FROM_CAMERA))
        self.create_publisher(TFMessage, "tf_static", LATCHED).publish(to_rclpy(mount))
        self.create_publisher(CameraInfo, "camera_info", LATCHED).publish(to_rclpy(camera_info(0, camera)))
        self._images, self._tf = self.create_publisher(Image, "image", 1), self.create_publisher(TFMessage, "tf", 100)
        self._transforms = Inbox(self, ["tf"], [TFMessage], 100)
        self.create_subscription(String, "relocalizer/status", self._on_status, LATCHED)
        self.create_subscription(PoseWithCovarianceStamped, "amcl_pose", self._on_pose, 100)
        self._map_from_odom, self._heard_at, self.state = np.eye(4), -np.inf, ""
        self.gaps_s: list[float] = []
        """Between transforms, unless the node has said that it was lost."""
        self.poses: list[tuple[float, Pose, np.ndarray]] = []
        self.losses: list[str] = []
        self._expires, self._interrupted = -np.inf, True

    def pose(self, stamp: float, odom_from_base: Pose) -> Pose | None:
        """As Nav2 has it: by the newest transform, until that has expired."""
        return self._map_from_odom @ odom_from_base if stamp <= self._expires else None

    def catch_up(self) -> None:
        spin_until(self, lambda: False, 0.0)
        for message in self._transforms.take():
            self._on_tf(message)

    def send_odometry(self, stamp: float, odom_from_base: Pose) -> None:
        self._tf.publish(serialized(messages.transforms(round(stamp * 1e9), ("odom", "base_link", odom_from_base))))

    def send_image(self, stamp: float, image: bytearray) -> None:
        """As `packed` gives it."""
        image[4:12] = struct.pack("<iI", *divmod(round(stamp * 1e9), 10**9))
        self._images.publish(bytes(image))

    @contextmanager
    def relocalizer(self, map_path: Path, weights: Path | None, **parameters: object) -> Iterator[psutil.Process]:
        """Once it has loaded the map."""
        with running("relocalizer", {}, weights, map=map_path, tf_broadcast=True, **parameters) as process:
            if not spin_until(self, lambda: self.state == "waiting", 120):
                raise SystemExit(f"the relocalizer did not start: {self.state}")
            spin_until(self, lambda: False, 2.0)
            yield psutil.Process(process.pid)

    def _on_tf(self, message: TFMessage) -> None:
        if message.transforms[0].child_frame_id == "odom":
            self.gaps_s += [] if self._interrupted else [time.monotonic() - self._heard_at]
            self._map_from_odom, self._heard_at = pose_of(message.transforms[0]), time.monotonic()
            self._expires, self._interrupted = seconds(message.transforms[0].header.stamp), self.state == "lost"

    def _on_status(self, message: String) -> None:
        if (state := message.data.split(":")[0]) == "lost" and self.state != state:
            self.losses.append(message.data)
        self.state, self._interrupted = state, self._interrupted or state == "lost"

    def _on_pose(self, message: PoseWithCovarianceStamped) -> None:
        covariance = np.reshape(message.pose.covariance, (6, 6))
        self.poses.append((seconds(message.header.stamp), read_pose(message.pose.pose), covariance))


def packed(image: np.ndarray) -> bytearray:
    return bytearray(serialized(messages.raw_image(0, image)))


def accuracy(poses: list[Pose | None], truths: list[Pose]) -> list[str]:
    """The cells: right, wrong, RMS error and worst error. The last two are of the poses that there are."""
    errors = np.array([separation(pose, truth) for pose, truth in zip(poses, truths, strict=True) if pose is not None])
    right, wrong = (errors < RIGHT).all(axis=1).sum(), (errors > WRONG).any(axis=1).sum()
    rms_cm, worst_cm = 100 * np.sqrt(np.mean(errors[:, 0] ** 2)), 100 * errors[:, 0].max()
    return [f"{right} of {len(poses)}", str(wrong), f"{rms_cm:.1f} cm", f"{worst_cm:.1f} cm"]


def held(claims: list[tuple[Pose, np.ndarray, Pose]]) -> str:
    """The share of the poses, with their covariances and truths, whose 95% region in x, y and yaw holds the truth."""
    distances = [
        mahalanobis_squared(pose_error(pose, truth)[PLANAR], covariance[np.ix_(PLANAR, PLANAR)])
        for pose, covariance, truth in claims
    ]
    return f"{np.mean(np.less(distances, CHI2_95)):.0%}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
