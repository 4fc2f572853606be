"""The real relocalizer in its own process, fed from a bag. `dmt-loc demo` runs this on loopback."""

import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.transforms import yaw_rad
from dmt_loc_ros.demo.transcript import Heard, Transcript
from dmt_loc_ros.ros.common.messages import LATCHED, read_pose, seconds
from dmt_loc_ros.ros.demo.amcl_stand_in import AmclStandIn
from dmt_loc_ros.ros.demo.loopback import loopback_command, loopback_environment
from dmt_loc_ros.ros.demo.playback import Player, spin_until
from dmt_loc_ros.sources.messages import pose_of

_START_TIMEOUT_S = 120.0
_ARGUMENTS = (
    "--ros-args -p map:=map -p use_sim_time:=true -p remember_pose:=false"
    " -r image:=camera/image_raw/compressed -r camera_info:=camera/camera_info"
)
_BESIDE_AMCL, _IN_ITS_PLACE = "-p reseed_after_kidnap:=true -p watch_period_s:=1.0", "-p tf_broadcast:=true"


def run(folder: Path, bag: Path, rate: float, progress: Progress) -> Transcript:
    """Beside a stand-in for AMCL, and then in its place. `folder` holds the map, and receives the node's log."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = _node("demo")
        transcript = _listen(node)
        AmclStandIn(node)
        _play(node, folder, bag, _BESIDE_AMCL, rate, progress)
        transcript.steered = _follow_tf(node := _node("demo_without_amcl"))
        _play(node, folder, bag, _IN_ITS_PLACE, rate, progress)
        return transcript
    finally:
        rclpy.try_shutdown()


def _node(name: str) -> Node:
    return Node(name, parameter_overrides=[Parameter("use_sim_time", value=True)])


def _play(node: Node, folder: Path, bag: Path, mode: str, rate: float, progress: Progress) -> None:
    """This uses the node up."""
    player, states = Player(node, bag, skip=["/scan"]), list[String]()
    node.create_subscription(String, "relocalizer/state", states.append, LATCHED)
    with _relocalizer(folder, mode) as process:

        def died() -> bool:
            return process.poll() is not None

        def ready() -> bool:
            return bool(states) and states[-1].data not in ("unconfigured", "loading", "inactive")

        if spin_until(node, lambda: died() or ready(), _START_TIMEOUT_S):
            spin_until(node, died, 1.0)
            player.play(rate, until=died, progress=progress)
        if died() or not ready():
            sys.exit(f"the relocalizer stopped or never got ready; see {folder / 'relocalizer.log'}")
        rclpy.get_global_executor().remove_node(node)
        node.destroy_node()


def _follow_tf(node: Node) -> list[Heard]:
    poses: list[Heard] = []
    odometry: deque[TransformStamped] = deque(maxlen=1)

    def hear(message: TFMessage) -> None:
        if (link := message.transforms[0]).child_frame_id != "odom":
            odometry.append(link)
        elif odometry and (above := pose_of(link)) is not None and (below := pose_of(odometry[0])) is not None:
            poses.append(_heard(odometry[0].header, above @ below))

    node.create_subscription(TFMessage, "tf", hear, 100)
    return poses


def _heard(header: Header, pose: Pose) -> Heard:
    return Heard(seconds(header.stamp), pose[0, 3], pose[1, 3], yaw_rad(pose))


def _listen(node: Node) -> Transcript:
    transcript = Transcript()

    def hear_pose(poses: list[Heard], message: PoseWithCovarianceStamped) -> None:
        if (pose := read_pose(message.pose.pose)) is not None:
            poses.append(_heard(message.header, pose))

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
def _relocalizer(folder: Path, mode: str) -> Iterator[subprocess.Popen[bytes]]:
    command = loopback_command([sys.executable, "-m", "dmt_loc_ros.ros.relocalizer", *f"{_ARGUMENTS} {mode}".split()])
    with (folder / "relocalizer.log").open("wb" if mode == _BESIDE_AMCL else "ab") as log:
        process = subprocess.Popen(command, cwd=folder, env=loopback_environment(), stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
