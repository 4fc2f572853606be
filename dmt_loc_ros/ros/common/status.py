"""What a node is doing, told on `~/state`, `~/status`, `/diagnostics` and in the log."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import String

from dmt_loc_ros.ros.common.messages import LATCHED

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
DIAGNOSTICS_PERIOD_S = 1.0
LOG_PERIOD_S = {OK: 60.0, WARN: 5.0, ERROR: 5.0}
"""Within one state, the least time between two lines of the log."""


@dataclass(frozen=True)
class Status:
    state: str
    detail: str
    level: bytes = OK
    localized: bool = False

    def __str__(self) -> str:
        return f"{self.state}: {self.detail}"


class StatusReporter:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._state = node.create_publisher(String, "~/state", LATCHED)
        self._status = node.create_publisher(String, "~/status", LATCHED)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.current = self._logged = Status("", "")
        self.on_change: Callable[[Status], None] = lambda status: None
        self._logged_at = self._diagnosed_at = -float("inf")

    def report(self, status: Status, values: Mapping[str, object] | None = None) -> None:
        """Cheap to call at any rate."""
        now, entered = time.monotonic(), status.state != self.current.state
        if entered:
            self._state.publish(String(data=status.state))
        if status != self.current:
            self._status.publish(String(data=str(status)))
            self.on_change(status)
        self.current = status
        if entered or (status != self._logged and now - self._logged_at >= LOG_PERIOD_S[status.level]):
            self._logged, self._logged_at = status, now
            self._log(status)
        if entered or now - self._diagnosed_at >= DIAGNOSTICS_PERIOD_S:
            self._diagnosed_at = now
            self._diagnose(status, values or {})

    def _log(self, status: Status) -> None:
        logger = self._node.get_logger()
        if status.level == OK:  # rclpy ties a severity to each line of code.
            logger.info(str(status))
        elif status.level == WARN:
            logger.warning(str(status))
        else:
            logger.error(str(status))

    def _diagnose(self, status: Status, values: Mapping[str, object]) -> None:
        pairs = [KeyValue(key=key, value=str(value)) for key, value in {"state": status.state, **values}.items()]
        name = self._node.get_fully_qualified_name().lstrip("/")
        entry = DiagnosticStatus(
            level=status.level, name=name, message=str(status), hardware_id="dmt_loc", values=pairs
        )
        message = DiagnosticArray(status=[entry])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(message)
