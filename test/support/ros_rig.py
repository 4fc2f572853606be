"""A rendered robot on real topics, and our nodes in processes of their own."""

import importlib
import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rclpy
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from std_msgs.msg import String
from std_srvs.srv import Trigger
from support.tracking import picture

from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo import messages, robot
from dmt_loc_ros.ros.common.messages import LATCHED, read_pose
from dmt_loc_ros.ros.demo.loopback import loopback_environment
from dmt_loc_ros.ros.demo.playback import spin_until

PATIENCE_S = 120
HALL = planar_pose(3.6, 4.2, np.pi + 0.08)
CORNER = planar_pose(1.25, 3.2, -np.pi / 2 - 0.1)
"""Two places beside the short mapping drive."""
_MOUNTS = {
    messages.CAMERA_FRAME: robot.BASE_FROM_CAMERA,
    messages.REAR_CAMERA_FRAME: robot.BASE_FROM_REAR_CAMERA,
    messages.LASER_FRAME: robot.BASE_FROM_LASER,
}


class NodeProcess:
    def __init__(self, name, ros_home, remaps=None, **parameters):
        self.name = name
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        command = [sys.executable, "-m", f"dmt_loc_ros.ros.{name}", "--ros-args"]
        for key, value in parameters.items():
            command += ["-p", f"{key}:={json.dumps(value, default=str, ensure_ascii=False)}"]
        for old, new in (remaps or {}).items():
            command += ["-r", f"{old}:={new}"]
        self.process = subprocess.Popen(
            command, env=loopback_environment() | {"ROS_HOME": ros_home}, stdout=self._log, stderr=self._log
        )

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(4 * PATIENCE_S)


class Rig(Node):
    """The test's own node. As a context manager, it ends the processes that it started and prints their logs."""

    def __init__(self, namespace="/"):
        rclpy.init()
        super().__init__("rig", namespace=namespace)
        self.started = []
        self._senders = {}
        self._home = tempfile.TemporaryDirectory()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for node in self.started:
            node.stop(signal.SIGKILL)
            print(node.log, file=sys.stderr)
        self.destroy_node()
        rclpy.shutdown()
        self._home.cleanup()

    def add(self, node):
        """Another node of this process, with endpoints of its own."""
        rclpy.get_global_executor().add_node(node)
        return node

    def remove(self, node):
        rclpy.get_global_executor().remove_node(node)
        node.destroy_node()

    def start(self, name, remaps=None, **parameters):
        self.statuses = self.record(f"{name}/status", String, LATCHED)
        self.started.append(
            NodeProcess(name, self._home.name, {"__ns": self.get_namespace(), **(remaps or {})}, **parameters)
        )
        return self.started[-1]

    def record(self, topic, kind, qos=100):
        heard = []
        self.create_subscription(kind, topic, heard.append, qos)
        return heard

    def send(self, topic, message, qos=10):
        """Takes messages of rclpy and of the rendered world alike."""
        if hasattr(message, "__msgtype__"):
            message = to_rclpy(message)
        if topic not in self._senders:
            self._senders[topic] = self.create_publisher(type(message), topic, qos)
        self._senders[topic].publish(message)

    def until(self, condition, what):
        node = self.started[-1]
        spin_until(self, lambda: bool(condition()) or node.process.poll() is not None, PATIENCE_S)
        assert condition(), f"waited in vain for {what}; the status is {self.status!r}"

    def idle(self, seconds):
        spin_until(self, lambda: False, seconds)

    @property
    def status(self):
        return self.statuses[-1].data if self.statuses else ""

    def until_status(self, state, words=""):
        self.until(lambda: self.status.startswith(f"{state}:") and words in self.status, f"'{state}: {words}'")

    def call(self, service, kind=Trigger, **fields):
        client = self.create_client(kind, service if service.startswith("/") else f"{self.started[-1].name}/{service}")
        self.until(client.service_is_ready, service)
        future = client.call_async(kind.Request(**fields))
        spin_until(self, future.done, 4 * PATIENCE_S)
        self.destroy_client(client)
        assert future.done(), f"{service} gave no answer"
        return future.result()

    def set(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call("set_parameters", SetParameters, parameters=parameters).results[0]

    def transition(self, label):
        transition = type(ChangeState.Request().transition)(label=label)
        return self.call("change_state", ChangeState, transition=transition).success


class StandingRobot:
    """Publishes what `parts` names, five times a second. Its odometry does not notice when it is carried."""

    def __init__(self, rig, parts=("image", "camera_info", "mount", "odometry"), compressed=True, namespace=""):
        self._prefix = f"{namespace}/" * bool(namespace)
        self._rig, self.parts, self._compressed = rig, set(parts), compressed
        self.clock_offset_s = 0.0
        self.corrupt = False
        self.odom_from_base = planar_pose(7.0, -2.0, 1.0)
        self.carry_to(HALL)
        rig.create_timer(0.2, self._publish)

    def carry_to(self, map_from_base, camera=robot.CAMERA, world=None):
        self.map_from_base, self._camera = map_from_base, camera
        self.image, _ = robot.photograph(map_from_base, np.random.default_rng(0), camera, world=world)
        if "rear" in self.parts:
            self._rear_image = picture(map_from_base, world, robot.BASE_FROM_REAR_CAMERA)
        self._ranges = robot.laser_scan(map_from_base, world)

    def _publish(self):
        def send(topic, *arguments):
            self._rig.send(self._prefix + topic, *arguments)

        stamp_ns = self._rig.get_clock().now().nanoseconds + int(self.clock_offset_s * 1e9)
        if "mount" in self.parts:
            self.parts.remove("mount")
            mounts = ((messages.BASE_FRAME, *mount) for mount in _MOUNTS.items())
            send("tf_static", messages.transforms(stamp_ns, *mounts), LATCHED)
        if "odometry" in self.parts:
            send("tf", messages.transforms(stamp_ns, ("odom", messages.BASE_FRAME, self.odom_from_base)))
            send("odom", messages.odometry(stamp_ns, self.odom_from_base, 0.0, 0.0))
        if "scan" in self.parts:
            send("scan", messages.scan(stamp_ns, self._ranges), qos_profile_sensor_data)
        if "rear" in self.parts:
            earlier_ns, frame = stamp_ns - 70_000_000, messages.REAR_CAMERA_FRAME
            send("rear/camera_info", messages.camera_info(earlier_ns, robot.CAMERA, frame))
            send("rear/image/compressed", messages.compressed_image(earlier_ns, self._rear_image, frame))
        if "camera_info" in self.parts:
            send("camera/camera_info", messages.camera_info(stamp_ns, self._camera), qos_profile_sensor_data)
        if "image" in self.parts:
            image = (messages.compressed_image if self._compressed else messages.raw_image)(stamp_ns, self.image)
            image.data = image.data[:100] if self.corrupt else image.data
            topic, qos = (
                ("camera/image/compressed", qos_profile_sensor_data) if self._compressed else ("camera/image", 5)
            )
            send(topic, image, qos)


def to_rclpy(message):
    kind = message.__msgtype__
    module, _, name = kind.replace("/", ".").rpartition(".")
    data = bytes(messages.TYPES.serialize_cdr(message, kind))
    return deserialize_message(data, getattr(importlib.import_module(module), name))


def is_at(message, map_from_base, metres=0.1, degrees=2.0):
    distance, angle = separation(read_pose(message.pose.pose), map_from_base)
    return distance < metres and angle < degrees
