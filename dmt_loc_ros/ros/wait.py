"""For scripts: wait until the relocalizer reports that the robot is localized.

From a shell: `python -m dmt_loc_ros.ros.wait --timeout 60`, which exits with status 1 if the time runs out.
"""

import argparse
import math
import sys
import time

import rclpy
from rclpy.node import Node
from rclpy.utilities import remove_ros_args
from std_msgs.msg import String

from dmt_loc_ros.core.errors import DmtLocError
from dmt_loc_ros.ros.common.messages import LATCHED


def wait_until_localized(node: Node, timeout_s: float = math.inf, relocalizer: str = "relocalizer") -> None:
    """Spin `node` until then. Raises DmtLocError, with what the relocalizer last said, if the time runs out."""
    status = f"nothing was heard on {node.resolve_topic_name(f'{relocalizer}/status')}"

    def hear(message: String) -> None:
        nonlocal status
        status = message.data

    subscription = node.create_subscription(String, f"{relocalizer}/status", hear, LATCHED)
    deadline = time.monotonic() + timeout_s
    try:
        while not status.startswith("localized:"):
            if time.monotonic() > deadline:
                raise DmtLocError(f"Not localized after {timeout_s:g} s: {status}")
            rclpy.spin_once(node, timeout_sec=0.1)
    finally:
        node.destroy_subscription(subscription)


def main() -> None:
    parser = argparse.ArgumentParser(description="Wait until the robot is localized.")
    parser.add_argument("--timeout", type=float, default=math.inf, help="seconds; the default is for ever")
    parser.add_argument("--node", default="relocalizer", help="the relocalizer's name, with its namespace")
    arguments = parser.parse_args(remove_ros_args()[1:])
    rclpy.init()
    try:
        wait_until_localized(Node("wait_until_localized"), arguments.timeout, arguments.node)
    except DmtLocError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
