"""The real relocalizer in its own process, fed from a bag. `dmt-loc demo` runs this on loopback."""

import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.transforms import yaw_rad
from dmt_loc_ros.demo.transcript import Heard, Transcript
from dmt_loc_ros.ros.common.messages import LATCHED, read_pose, seconds
from dmt_loc_ros.ros.demo.amcl_stand_in import AmclStandIn
from dmt_loc_ros.ros.demo.loopback import loopback_command, loopback_environment
from dmt_loc_ros.ros.demo.playback import Player, spin_until

_START_TIMEOUT_S = 120.0
_ARGUMENTS = (
    "--ros-args -p map:=map -p use_sim_time:=true -p reseed_after_kidnap:=true -p watch_period_s:=1.0"
    " -p remember_pose:=false"
    " -r image:=camera/image_raw/compressed -r camera_info:=camera/camera_info"
)


def run(folder: Path, bag: Path, rate: float, progress: Progress) -> Transcript:
    """`folder` holds the map, and receives the node's log."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        return _play(folder, bag, rate, progress)
    finally:
        rclpy.try_shutdown()


def _play(folder: Path, bag: Path, rate: float, progress: Progress) -> Transcript:
    node = Node("demo", parameter_overrides=[Parameter("use_sim_time", value=True)])
    transcript = _listen(node)
    AmclStandIn(node)
    player = Player(node, bag, skip=["/scan"])
    with _relocalizer(folder) as process:

        def died() -> bool:
            return process.poll() is not None

        def ready() -> bool:
            return bool(transcript.states) and transcript.states[-1][1] not in ("loading", "inactive")

        if spin_until(node, lambda: died() or ready(), _START_TIMEOUT_S):
            spin_until(node, died, 1.0)
            player.play(rate, until=died, progress=progress)
        if died() or not ready():
            sys.exit(f"the relocalizer stopped or never got ready; see {folder / 'relocalizer.log'}")
    return transcript


def _listen(node: Node) -> Transcript:
    transcript = Transcript()

    def hear_pose(poses: list[Heard], message: PoseWithCovarianceStamped) -> None:
        if (pose := read_pose(message.pose.pose)) is not None:
            poses.append(Heard(seconds(message.header.stamp), pose[0, 3], pose[1, 3], yaw_rad(pose)))

    def hear_state(message: String) -> None:
        transcript.states.append((node.get_clock().now().nanoseconds / 1e9, message.data))

    topics = {"relocalizer/pose": transcript.fixes, "initialpose": transcript.seeds, "amcl_pose": transcript.amcl}
    for topic, poses in topics.items():
        node.create_subscription(PoseWithCovarianceStamped, topic, partial(hear_pose, poses), 100)
    node.create_subscription(
        String, "relocalizer/state", hear_state, QoSProfile(depth=20, durability=LATCHED.durability)
    )
    return transcript


@contextmanager
def _relocalizer(folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = loopback_command([sys.executable, "-m", "dmt_loc_ros.ros.relocalizer", *_ARGUMENTS.split()])
    with (folder / "relocalizer.log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, env=loopback_environment(), stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
