"""The process around a node."""

import itertools
import json
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.exceptions import ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.signals import SignalHandlerOptions

from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.ros.common.managed import ManagedNode
from dmt_loc_ros.ros.common.parameters import read_settings
from dmt_loc_ros.ros.common.settings import NodeSettings

ECHO_S = 2.0
"""One Ctrl-C arrives twice within this time: from the terminal, and from launch."""


class _Signals:
    """The first SIGINT or SIGTERM asks for an orderly end. A later one ends the process at once."""

    def __init__(self) -> None:
        self.interrupts = True
        self.first: float | None = None
        signal.signal(signal.SIGINT, self._handle)
        signal.signal(signal.SIGTERM, self._handle)

    def _handle(self, number: int, frame: Any) -> None:
        if self.first is None:
            self.first = time.monotonic()
            if self.interrupts:
                raise KeyboardInterrupt
        elif time.monotonic() - self.first > ECHO_S:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)


def run(make_node: Callable[[], ManagedNode]) -> None:
    """Run a node until a signal comes. A failed autostart or shutdown exits with status 1."""
    node, signals = _started(make_node), _Signals()
    try:
        succeeded = _autostart(node) and _spin(node, signals)
    except KeyboardInterrupt:
        succeeded = True
    node.destroy_node()
    rclpy.try_shutdown()
    sys.exit(0 if succeeded else 1)


def _started(make_node: Callable[[], ManagedNode]) -> ManagedNode:
    """ROS reads the command line and the parameter files here, before there is a node to log through."""
    try:  # Without ROS's handlers of signals, the node still publishes while it shuts down.
        rclpy.init(args=_with_rig_as_parameter(sys.argv), signal_handler_options=SignalHandlerOptions.NO)
    except (RuntimeError, UnicodeError) as error:  # rclpy has no public name for its own kinds of the first.
        cause = " ".join(re.sub(r", at \S+:\d+", "", str(error)).split())
        sys.exit(
            f"error: ROS cannot read an argument or a parameter file ({cause}). Give a parameter as `-p name:=value`, "
            "or in a file that is laid out like those in this package's config folder"
        )
    try:
        return make_node()
    except ParameterException as error:
        sys.exit(f"error: {error}")


def _with_rig_as_parameter(arguments: list[str]) -> list[str]:
    """`image:=A,B` is no valid remapping, so it becomes the parameter of that name."""
    changed = list(arguments)
    for index, (flag, rule) in enumerate(itertools.pairwise(arguments)):
        if flag in ("-r", "--remap") and (rig := re.fullmatch(r"(image|camera_info):=(.*,.*)", rule)):
            changed[index : index + 2] = "-p", f"{rig[1]}:={json.dumps(rig[2])}"
    return changed


def _autostart(node: ManagedNode) -> bool:
    try:
        if not read_settings(node, NodeSettings).autostart:
            return True
    except SettingsError as error:
        node.get_logger().error(str(error))
        return False
    return all(step() == TransitionCallbackReturn.SUCCESS for step in (node.trigger_configure, node.trigger_activate))


def _spin(node: ManagedNode, signals: _Signals) -> bool:
    signals.interrupts = False
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while signals.first is None:
        try:
            executor.spin_once()
        except Exception:  # Also rclpy's own, such as the answer to a transition that is not available.
            node.get_logger().error(f"Carrying on after:\n{traceback.format_exc()}", throttle_duration_sec=10)
    return node.on_shutdown(None) == TransitionCallbackReturn.SUCCESS
