"""Who subscribes to `initialpose`. The node that does so and also publishes its pose is AMCL, or stands for it."""

import re
import time
from contextlib import suppress
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node, NodeNameNonExistentError

_POSE_TOPICS = "amcl_pose", "pose"
"""Beluga and slam_toolbox use the second."""
_POSE_TYPE = "geometry_msgs/msg/PoseWithCovarianceStamped"
_LOOK_PERIOD_S, _ASK_PERIOD_S = 0.25, 3.0
_BYSTANDERS = re.compile(r"rosbag2|recorder|rviz|foxglove|rosbridge|rqt|plotjuggler")

Name = tuple[str, str]
"""A node's name and namespace."""


class Listeners:
    def __init__(self, node: Node) -> None:
        self._node, self.poses = node, _POSE_TOPICS[0]
        self._candidates: set[bytes] = set()
        self._known: set[bytes] = set()
        self._amcl_nodes: set[Name] = set()
        self._looked_at = self._asked_at = -float("inf")
        self._met_amcl = self._first_map_only = False
        self._client: Any = None

    @property
    def any(self) -> bool:
        """Until an AMCL is met, any subscriber but a known tool counts: another localizer may publish no pose."""
        return bool(self._candidates)

    @property
    def settable(self) -> bool:
        """Whether AMCL has the service `set_initial_pose`."""
        with suppress(NodeNameNonExistentError):
            offers = (self._node.get_service_names_and_types_by_node(*name) for name in self._amcl_nodes)
            return any(service.endswith("/set_initial_pose") for own in offers for service, _ in own)
        return False

    def first_map_only(self) -> bool:
        """AMCL's parameter, as it last answered. It is asked again now and then."""
        if self._amcl_nodes and time.monotonic() - self._asked_at > _ASK_PERIOD_S:
            name, namespace = min(self._amcl_nodes)
            service = f"{namespace.rstrip('/')}/{name}/get_parameters"
            if self._client is None or self._client.srv_name != service:
                self.close()
                self._client = self._node.create_client(GetParameters, service)
            if self._client.service_is_ready():
                self._asked_at = time.monotonic()
                self._client.call_async(GetParameters.Request(names=["first_map_only"])).add_done_callback(self._hear)
        return self._first_map_only

    def amcl_reads(self, topic: str) -> bool:
        readers = self._node.get_subscriptions_info_by_topic(self._node.resolve_topic_name(topic))
        return any(_name(one) in self._amcl_nodes for one in readers)

    def seeded(self) -> None:
        self._known |= self._candidates

    def amcl_is_new(self) -> bool:
        """True once for each AMCL that has had no seed. A restarted one has new endpoints, whatever its name."""
        if time.monotonic() - self._looked_at < _LOOK_PERIOD_S:
            return False
        self._looked_at, node = time.monotonic(), self._node
        others = {
            bytes(one.endpoint_gid): _name(one)
            for one in node.get_subscriptions_info_by_topic(node.resolve_topic_name("initialpose"))
            if _name(one) != (node.get_name(), node.get_namespace())
        }
        for topic in _POSE_TOPICS:
            publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
            posing = {_name(one) for one in publishers if one.topic_type == _POSE_TYPE}
            if amcl := {gid for gid, owner in others.items() if owner in posing}:
                self.poses = topic
                break
        self._met_amcl, self._amcl_nodes = self._met_amcl or bool(amcl), {others[gid] for gid in amcl}
        possible = {gid for gid, (name, _) in others.items() if not _BYSTANDERS.search(name)}
        self._candidates = amcl if self._met_amcl else possible
        new, self._known = amcl - self._known, (self._known | amcl) & others.keys()
        return bool(new)

    def close(self) -> None:
        if self._client is not None:
            self._node.destroy_client(self._client)

    def _hear(self, answer: Any) -> None:
        self._first_map_only = any(value.bool_value for value in answer.result().values)


def _name(endpoint: Any) -> Name:
    return endpoint.node_name, endpoint.node_namespace
