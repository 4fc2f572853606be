"""Plays a rendered bag on live topics, where `ros2 bag play` is not installed."""

import importlib
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from rosbags.rosbag2 import Reader
from rosgraph_msgs.msg import Clock

from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.ros.common.messages import LATCHED

_LATCHED_TOPICS = ("/tf_static", "/map")


class Player:
    """Advertises the bag's topics at once, reliably and inside the node's namespace.

    With `clock`, stamps stay as recorded and `/clock` is published. Without, they are moved to the present.
    Without `map_frame`, transforms from `map` are held back: they are the truth, and AMCL's to publish.
    """

    def __init__(
        self, node: Node, bag: Path, *, clock: bool = True, map_frame: bool = False, skip: Collection[str] = ()
    ) -> None:
        self._node, self._bag, self._map_frame = node, bag, map_frame
        self._clock = node.create_publisher(Clock, "/clock", 10) if clock else None
        self.shift_ns = 0
        """What the last `play` added to each stamp."""
        with Reader(bag) as reader:
            self._start_ns, self._seconds = reader.start_time, reader.duration // 10**9
            kinds = {connection.topic: _message_type(connection.msgtype) for connection in reader.connections}
        self.publishers = {
            topic: node.create_publisher(
                kind, topic[1:], LATCHED if topic in _LATCHED_TOPICS else QoSProfile(depth=100)
            )
            for topic, kind in kinds.items()
            if topic not in skip
        }

    def play(
        self, rate: float = 1.0, until: Callable[[], bool] = lambda: False, progress: Progress = no_progress
    ) -> None:
        """Play to the end, or until the condition holds, spinning the node in between."""
        started, last_ns = time.monotonic(), None
        self.shift_ns = 0 if self._clock else time.time_ns() - self._start_ns
        with Reader(self._bag) as reader:
            for connection, stamp_ns, data in reader.messages():
                if stamp_ns != last_ns:
                    last_ns, elapsed = stamp_ns, (stamp_ns - self._start_ns) / 1e9
                    spin_until(self._node, lambda: False, started + elapsed / rate - time.monotonic())
                    if until():
                        return
                    if self._clock:
                        self._clock.publish(Clock(clock=Time(nanoseconds=stamp_ns).to_msg()))
                    progress("Playing", int(elapsed), self._seconds)
                if publisher := self.publishers.get(connection.topic):
                    self._publish(publisher, deserialize_message(bytes(data), publisher.msg_type))

    def _publish(self, publisher: Any, message: Any) -> None:
        parts = [message]
        if hasattr(message, "transforms"):
            parts = [link for link in message.transforms if self._map_frame or link.header.frame_id != "map"]
            message.transforms = parts
        for part in parts:
            part.header.stamp = Time(nanoseconds=Time.from_msg(part.header.stamp).nanoseconds + self.shift_ns).to_msg()
        if parts:
            publisher.publish(message)


def spin_until(node: Node, condition: Callable[[], bool], timeout_s: float) -> bool:
    """Spin at least once. Returns whether the condition came to hold in time."""
    deadline = time.monotonic() + timeout_s
    executor = node.executor or rclpy.get_global_executor()
    executor.add_node(node)
    while True:
        executor.spin_once(timeout_sec=min(max(deadline - time.monotonic(), 0.0), 0.1))
        if condition():
            return True
        if time.monotonic() >= deadline:
            return False


def _message_type(name: str) -> Any:
    package, _, kind = name.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), kind)
