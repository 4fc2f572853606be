"""Who subscribes to `initialpose`. AMCL is the node that does so and also publishes `amcl_pose`."""

import re
import time

from rclpy.node import Node

_LOOK_PERIOD_S = 0.25
_BYSTANDERS = re.compile(r"rosbag2|recorder|rviz|foxglove|rosbridge|rqt|plotjuggler")


class Listeners:
    def __init__(self, node: Node, seeds: str, poses: str) -> None:
        self._node, self._seeds, self._poses = node, node.resolve_topic_name(seeds), node.resolve_topic_name(poses)
        self._candidates: set[bytes] = set()
        self._known: set[bytes] = set()
        self._amcl_nodes: set[tuple[str, str]] = set()
        self._looked_at, self._met_amcl = -float("inf"), False

    @property
    def any(self) -> bool:
        """Until an AMCL is met, any subscriber but a known tool counts: another localizer may publish no pose."""
        return bool(self._candidates)

    def expect(self, topic: str) -> bool:
        """Whether something publishes it, or AMCL waits for it too."""
        topic = self._node.resolve_topic_name(topic)
        readers = {(one.node_namespace, one.node_name) for one in self._node.get_subscriptions_info_by_topic(topic)}
        return bool(self._node.count_publishers(topic) or readers & self._amcl_nodes)

    def seeded(self) -> None:
        self._known |= self._candidates

    def amcl_is_new(self) -> bool:
        """True once for each AMCL that has had no seed. A restarted one has new endpoints, whatever its name."""
        if time.monotonic() - self._looked_at < _LOOK_PERIOD_S:
            return False
        self._looked_at, node = time.monotonic(), self._node
        posing = {(one.node_namespace, one.node_name) for one in node.get_publishers_info_by_topic(self._poses)}
        others = {
            bytes(one.endpoint_gid): (one.node_namespace, one.node_name)
            for one in node.get_subscriptions_info_by_topic(self._seeds)
            if (one.node_namespace, one.node_name) != (node.get_namespace(), node.get_name())
        }
        amcl = {gid for gid, owner in others.items() if owner in posing}
        self._met_amcl, self._amcl_nodes = self._met_amcl or bool(amcl), {others[gid] for gid in amcl}
        possible = {gid for gid, (_, name) in others.items() if not _BYSTANDERS.search(name)}
        self._candidates = amcl if self._met_amcl else possible
        new, self._known = amcl - self._known, (self._known | amcl) & others.keys()
        return bool(new)
