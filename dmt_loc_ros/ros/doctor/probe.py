"""Listens to a live system for the doctor. It publishes nothing."""

import os
import time
from typing import Any

import rclpy
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.doctor.live import Capture, Heard
from dmt_loc_ros.ros.common.image_inbox import PACKETS_QUEUED, image_kinds, missing_package
from dmt_loc_ros.ros.common.inbox import Inbox, type_name
from dmt_loc_ros.sources.bags.message_types import VIDEO
from dmt_loc_ros.sources.bags.storage import Received
from dmt_loc_ros.sources.frame_roles import leaf
from dmt_loc_ros.sources.messages import stamp_of
from dmt_loc_ros.sources.source import warn_once
from dmt_loc_ros.sources.transports import without_transport
from dmt_loc_ros.sources.video import is_video

DISCOVERY_S = 2.0

_IMAGES = tuple(image_kinds())
_KINDS = {
    type_name(kind): kind
    for kind in (*_IMAGES, CameraInfo, TFMessage, Odometry, PoseStamped, PoseWithCovarianceStamped, TransformStamped)
}
_IMAGES_KEPT = 30
_WAIT_FOR_TF_S = 0.5


def listen(settings: SourceSettings, seconds: float) -> Capture:
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    node = Node(f"dmt_loc_doctor_{os.getpid()}", context=context, enable_rosout=False, start_parameter_services=False)
    try:
        time.sleep(DISCOVERY_S)
        return _Probe(node, settings, seconds).run()
    finally:
        node.destroy_node()
        rclpy.try_shutdown(context=context)


class _Probe:
    def __init__(self, node: Node, settings: SourceSettings, seconds: float) -> None:
        self._node, self._capture = node, Capture(seconds)
        self._named = {f"/{topic.strip('/')}" for topic in f"{settings.image_topic},{settings.depth_topic}".split(",")}
        self._inboxes: dict[str, Inbox] = {}
        self._slots: dict[str, float] = {}
        self._clock = Inbox(node, ["/clock"], [Clock])

    def run(self) -> Capture:
        """Images are taken only while transforms come on both sides of them."""
        capture, looked_at = self._capture, 0.0
        start = time.monotonic() + _WAIT_FOR_TF_S
        end = start + capture.seconds
        while (now := time.monotonic()) < end + _WAIT_FOR_TF_S:
            if now - looked_at > 1.0:
                looked_at = now
                self._subscribe()
            for topic, inbox in self._inboxes.items():
                for message in inbox.take():
                    self._keep(topic, message, in_window=start < now < end)
            for tick in self._clock.take():
                capture.clock_lag_s = time.time() - tick.clock.sec - tick.clock.nanosec / 1e9
            time.sleep(0.005)
        capture.initial_pose_topics = [
            topic
            for topic, _ in self._node.get_topic_names_and_types()
            if leaf(topic) == "initialpose"
            and any(
                not any(own in listener.node_name for own in ("dmt_loc_doctor", "relocalizer"))
                for listener in self._node.get_subscriptions_info_by_topic(topic)
            )
        ]
        return capture

    def _subscribe(self) -> None:
        names = [topic for topic, _ in self._node.get_topic_names_and_types()]
        published = {topic: found for topic in names if (found := self._node.get_publishers_info_by_topic(topic))}
        for topic, publishers in published.items():
            kind = _KINDS.get(publishers[0].topic_type)
            # A subscriber makes image_transport start compressing, so copies of a raw topic are left alone.
            is_copy = without_transport(topic) != topic and without_transport(topic) in published
            if topic in self._inboxes or (is_copy and topic not in self._named):
                continue
            if kind is None:
                if publishers[0].topic_type in VIDEO:
                    warn_once(self._capture.warnings, missing_package(topic, publishers[0].topic_type))
                continue
            is_image = kind in _IMAGES
            queued = 5 if kind is Image else PACKETS_QUEUED if is_image else 200
            self._inboxes[topic] = inbox = Inbox(self._node, [topic], [kind], queued, not is_image)
            latched = all(each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in publishers)
            self._capture.heard[topic] = Heard(publishers[0].topic_type, inbox.reliable, latched)

    def _keep(self, topic: str, message: Any, in_window: bool) -> None:
        capture = self._capture
        capture.heard[topic].count += in_window
        if isinstance(message, _IMAGES):
            # One image per slot of stamp time: colour and depth then keep the same moments. Video needs every packet.
            slot = (stamp_of(message) or time.time()) // (capture.seconds / _IMAGES_KEPT)
            if not in_window or (self._slots.get(topic) == slot and not is_video(message)):
                return
            self._slots[topic] = slot
        capture.kept.append(Received(topic, time.time(), message))
