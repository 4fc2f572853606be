"""Publishes `map` -> `odom` from a thread of its own, so that neither a query nor the executor holds it up."""

import math
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import Transform, TransformStamped, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from dmt_loc_ros.handoff.easing import EasedPose
from dmt_loc_ros.ros.common.messages import pose_message
from dmt_loc_ros.ros.common.metronome import Metronome
from dmt_loc_ros.sources.messages import child_of, frame_of

RATE_HZ = 20
_YIELD_S = 3.0
"""How long another publisher has to have been silent."""
_UNATTENDED_S = 5.0
"""After so long without news from the executor, as when a step keeps failing, the transform stops."""


@dataclass(frozen=True)
class _Order:
    pose: EasedPose
    map_frame: str
    odom_frame: str
    given_at: float


class Broadcaster:
    def __init__(self, node: Node, tolerance_s: float) -> None:
        self._node, self._tolerance = node, Duration(seconds=tolerance_s)
        self._order: _Order | None = None
        self._publisher: Any = None
        self._sent: deque[tuple[int, int, float]] = deque(maxlen=500)
        self._parents: dict[str, tuple[str, float]] = {}
        """For each frame, the parent that another publisher gives it, and until when that holds."""
        self.conflict = ""
        self._metronome = Metronome(1 / RATE_HZ, self._publish)

    @property
    def running(self) -> bool:
        return self._order is not None

    def is_foreign(self, transform: TransformStamped, static: bool) -> bool:
        """Takes note of every transform that comes in."""
        if _mark(transform) in self._sent:
            return False
        self._parents[child_of(transform)] = (
            frame_of(transform),
            math.inf if static else time.monotonic() + _YIELD_S,
        )
        return True

    def follow(self, pose: EasedPose | None, map_frame: str, odom_frame: str, topic: str) -> None:
        """`topic` is the one that the robot's own transforms are on."""
        now, (parent, until) = time.monotonic(), self._parents.get(odom_frame, ("", 0.0))
        advice = "on /tf_static: stop that, and restart this node" if until == math.inf else "too: stop AMCL or SLAM"
        self.conflict = f"something else publishes {parent} -> {odom_frame} {advice}" * (now < until)
        if odom_frame and self._publisher is None:
            self._publisher = self._node.create_publisher(TFMessage, topic, 100)
        self._order = _Order(pose, map_frame, odom_frame, now) if pose and odom_frame and not self.conflict else None

    def close(self) -> None:
        self._metronome.stop()
        if self._publisher is not None:
            self._node.destroy_publisher(self._publisher)

    def _publish(self) -> None:
        now, stamp = time.monotonic(), (self._node.get_clock().now() + self._tolerance).to_msg()
        paused = bool(self._sent) and self._sent[-1][:2] == (stamp.sec, stamp.nanosec)  # tf2 warns of repeated stamps.
        if (order := self._order) is None or now - order.given_at > _UNATTENDED_S or paused:
            return
        pose = pose_message(order.pose.map_from_odom(now))
        transform = TransformStamped(
            header=Header(stamp=stamp, frame_id=order.map_frame),
            child_frame_id=order.odom_frame,
            transform=Transform(translation=Vector3(x=pose.position.x, y=pose.position.y), rotation=pose.orientation),
        )
        self._sent.append(_mark(transform))
        self._publisher.publish(TFMessage(transforms=[transform]))


def _mark(transform: TransformStamped) -> tuple[int, int, float]:
    return transform.header.stamp.sec, transform.header.stamp.nanosec, transform.transform.translation.x
