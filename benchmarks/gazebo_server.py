"""Runs a world of gazebo_world.py in a headless Gazebo, with a camera on a tripod or on a wheeled robot."""

import os
import queue
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from gazebo_world import World
from gz.msgs.boolean_pb2 import Boolean
from gz.msgs.image_pb2 import Image
from gz.msgs.pose_pb2 import Pose
from gz.transport import Node

WIDTH, HEIGHT, VIEW_RAD = 640, 480, np.radians(70)
AHEAD_M, HEIGHT_M = 0.1, 0.5
"""Of the camera, which is level."""
STATE_HZ = 25
_WHEEL_M, _TRACK_M, _CASTER_M = 0.06, 0.3, 0.03
_PATIENCE_S = 120
Element = ElementTree.Element


def element(tag: str, *children: Element, named: str = "", **fields: object) -> Element:
    """Each field becomes a child. A dict has fields of its own, and a tuple is written with spaces."""
    parent = Element(tag, {"name": named} if named else {})
    for name, value in fields.items():
        if isinstance(value, dict):
            parent.append(element(name, **value))
        else:
            ElementTree.SubElement(parent, name).text = " ".join(map(str, np.atleast_1d(value)))
    parent.extend(children)
    return parent


def tripod() -> Element:
    camera = _camera(0, triggered="true", trigger_topic="/trigger")
    return element("model", element("link", camera, named="base"), named="robot", static="true")


def wheeled_robot(x: float, y: float, yaw: float, camera_hz: float) -> Element:
    """It takes /cmd_vel, and gives its true pose on /truth."""
    caster = _ball(_CASTER_M, (-0.16, 0, _CASTER_M, 0, 0, 0), friction=0)
    parts = [element("link", _mass(5, 0.05, (-0.05, 0, 0.08, 0, 0, 0)), caster, _camera(camera_hz), named="base")]
    for side, left_m in (("left", _TRACK_M / 2), ("right", -_TRACK_M / 2)):
        tyre, hub = _ball(_WHEEL_M, (0,) * 6, friction=1), _mass(0.3, 0.0005, (0,) * 6)
        parts.append(element("link", hub, tyre, named=side, pose=(0, left_m, _WHEEL_M, 0, 0, 0)))
        parts.append(element("joint", named=f"{side}_axle", parent="base", child=side, axis={"xyz": (0, 1, 0)}))
        parts[-1].set("type", "revolute")
    wheels = {"left_joint": "left_axle", "right_joint": "right_axle", "wheel_separation": _TRACK_M}
    parts.append(_system("DiffDrive", **wheels, wheel_radius=_WHEEL_M, topic="/cmd_vel", max_linear_acceleration=1))
    parts.append(_system("OdometryPublisher", odom_topic="/truth", odom_publish_frequency=STATE_HZ, dimensions=3))
    return element("model", *parts, named="robot", pose=(x, y, 0, 0, 0, yaw))


@contextmanager
def running(world: World, robot: Element) -> Iterator[Node]:
    """Until its camera is there. The caller keeps it on loopback."""
    program = next(Path(sys.prefix).glob("libexec/gz/sim*/gz-sim-main"))
    with tempfile.TemporaryDirectory() as home:
        (file := Path(home) / "world.sdf").write_bytes(ElementTree.tostring(_sdf(world, robot)))
        options = ["-s", "-r", "--headless-rendering"]
        with subprocess.Popen([program, *options, file], env=os.environ | {"HOME": home}) as server:
            try:
                node, started = Node(), time.monotonic()
                while "/camera" not in node.topic_list():
                    if server.poll() is not None or time.monotonic() - started > _PATIENCE_S:
                        raise SystemExit("Gazebo has not started")
                    time.sleep(0.25)
                yield node
            finally:
                server.kill()


def put_robot(x: float, y: float, yaw: float, node: Node | None = None) -> None:
    pose = Pose(name="robot", position={"x": x, "y": y}, orientation={"w": np.cos(yaw / 2), "z": np.sin(yaw / 2)})
    if not (node or Node()).request("/world/site/set_pose/blocking", pose, Pose, Boolean, 1000 * _PATIENCE_S)[1].data:
        raise SystemExit("Gazebo has not moved the robot")


class Photographer:
    """With the tripod."""

    def __init__(self, node: Node) -> None:
        self._node, self._images, self._last = node, queue.SimpleQueue(), np.zeros(0)
        self._shutter = node.advertise("/trigger", Boolean)
        node.subscribe(Image, "/camera", self._images.put)
        time.sleep(2)  # Discovery.

    def photograph(self, base: np.ndarray) -> np.ndarray:
        """The renderer may lag behind a move, and is then asked again. A bare wall may really look the same twice."""
        put_robot(*base, self._node)
        for pause_s in (0.03, 0.5):
            time.sleep(pause_s)
            self._shutter.publish(Boolean(data=True))
            image = np.frombuffer(self._images.get(timeout=_PATIENCE_S).data, np.uint8).reshape(HEIGHT, WIDTH, 3)
            if not np.array_equal(image, self._last):
                break
        self._last = image
        return image


def _sdf(world: World, robot: Element) -> Element:
    solid = robot.find("static") is None
    shapes = [element("collision", named="floor", geometry={"plane": {"normal": (0, 0, 1), "size": (50, 50)}})]
    for number, prop in enumerate(world.props):
        underfoot = any(word in prop.collision.name for word in ("Floor", "Ground", "Carpet"))
        for tag, mesh in [("visual", prop.visual), ("collision", prop.collision)][: 1 + (solid and not underfoot)]:
            shapes.append(
                element(tag, named=f"{tag}{number}", pose=prop.pose, geometry={"mesh": {"uri": mesh.as_uri()}})
            )
    building = element("model", element("link", *shapes, named="all"), named="building", static="true")
    systems = _system("Physics"), _system("UserCommands"), _system("Sensors", render_engine="ogre2")
    physics = element("physics", named="physics", max_step_size=0.01, real_time_factor=1)
    physics.set("type", "dart")
    scene = {"ambient": (0.4, 0.4, 0.4, 1), "background": (0.7, 0.7, 0.7, 1)}
    root = element(
        "sdf", element("world", physics, *systems, *world.lights, building, robot, named="site", scene=scene)
    )
    root.set("version", "1.9")
    return root


def _system(name: str, **fields: object) -> Element:
    plugin = element("plugin", named=f"gz::sim::systems::{name}", **fields)
    words = "".join(f"-{letter.lower()}" if letter.isupper() else letter for letter in name)
    plugin.set("filename", f"gz-sim{words}-system")
    return plugin


def _camera(rate_hz: float, **fields: object) -> Element:
    image = {"width": WIDTH, "height": HEIGHT, "format": "R8G8B8"}
    lens = {"horizontal_fov": VIEW_RAD, "image": image, "clip": {"near": 0.05, "far": 50}, **fields}
    pose = AHEAD_M, 0, HEIGHT_M, 0, 0, 0
    sensor = element("sensor", named="camera", pose=pose, topic="/camera", update_rate=rate_hz, camera=lens)
    sensor.set("type", "camera")
    return sensor


def _mass(kilograms: float, moment: float, pose: tuple[float, ...]) -> Element:
    return element("inertial", pose=pose, mass=kilograms, inertia=dict.fromkeys(("ixx", "iyy", "izz"), moment))


def _ball(radius_m: float, pose: tuple[float, ...], friction: float) -> Element:
    surface = {"friction": {"ode": {"mu": friction, "mu2": friction}}}
    return element("collision", named="ball", pose=pose, geometry={"sphere": {"radius": radius_m}}, surface=surface)
