"""The heartbeat by which Nav2's lifecycle manager knows that a node is alive.

It only sends. bondpy would also wake the executor for each heartbeat of every Nav2 server, which share the topic.
"""

import uuid
from typing import Any

from rclpy.node import Node

from dmt_loc_ros.ros.common.metronome import Metronome

try:
    from bond.msg import Status
except ImportError:
    Status = None

_PERIOD_S, _TIMEOUT_S = 0.25, 4.0


class Bond:
    """Without the package `bond`, which Nav2 brings, it does nothing."""

    def __init__(self, node: Node) -> None:
        self._node, self._instance = node, ""
        self._publisher: Any = node.create_publisher(Status, "bond", 5) if Status else None
        self._metronome: Metronome | None = None

    def form(self) -> None:
        if self._publisher is not None:
            self._instance = str(uuid.uuid4())
            self._metronome = Metronome(_PERIOD_S, lambda: self._send(active=True))

    def end(self) -> None:
        if self._metronome:
            self._metronome.stop()
            self._metronome = None
            self._send(active=False)

    def _send(self, *, active: bool) -> None:
        timing = {"heartbeat_period": _PERIOD_S, "heartbeat_timeout": _TIMEOUT_S}
        status = Status(id=self._node.get_name(), instance_id=self._instance, active=active, **timing)
        status.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(status)
