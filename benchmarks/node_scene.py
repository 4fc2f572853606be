"""Does the way in matter? One real scene, as a folder, as a bag, and as that bag replayed through `map_builder`.

    node_scene.py MAP_FOLDER QUERY_FOLDER -o OUTPUT [--no-depth]

The bag's camera is mounted off-centre and tilted. The second and third maps are queried through the running
relocalizer. OUTPUT gets the three maps, and their estimates as JSON Lines, all of the camera's optical frame.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped
from node_rig import camera_info, running, serialized, stay_on_loopback, to_rclpy
from rclpy.node import Node
from rosbags.rosbag2 import Writer
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from dmt_loc_ros.core.estimate import Estimate, Reason
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.demo import messages
from dmt_loc_ros.demo.robot import BASE_FROM_CAMERA
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.mapping.builder import build_map
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.ros.common.messages import LATCHED, read_pose, seconds
from dmt_loc_ros.ros.demo.playback import Player, spin_until
from dmt_loc_ros.sources.opening import open_source

MOUNT = (messages.BASE_FRAME, messages.CAMERA_FRAME, BASE_FROM_CAMERA)
PATIENCE_S = 120


def write_bag(folder: Path, bag: Path, depth: bool) -> None:
    with Writer(bag, version=8) as writer:
        connections = {}
        for index, frame in enumerate(open_source(folder, depth=depth).frames()):
            stamp_ns = round(frame.stamp * 1e9)
            for topic, message in _published(frame, stamp_ns, first=index == 0):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=messages.TYPES)
                writer.write(connections[topic], stamp_ns, serialized(message))


def _published(frame: Frame, stamp_ns: int, first: bool) -> Iterator[tuple[str, Any]]:
    assert frame.camera and frame.map_from_camera is not None
    if first:
        yield "/tf_static", messages.transforms(stamp_ns, MOUNT)
    map_from_base = frame.map_from_camera @ invert(BASE_FROM_CAMERA)
    yield "/tf", messages.transforms(stamp_ns, ("map", messages.BASE_FRAME, map_from_base))
    yield "/camera_info", camera_info(stamp_ns, frame.camera)
    if frame.read_depth:
        yield "/depth", messages.depth_image(stamp_ns, frame.read_depth())
    yield "/image", messages.raw_image(stamp_ns, frame.read_image())


def record(bag: Path, map_path: Path, rate: float) -> None:
    node = Node("player")
    player, save = Player(node, bag, map_frame=True), node.create_client(Trigger, "map_builder/save")
    with running("map_builder", {}, map=map_path, use_sim_time=True):
        _await_readiness(node, "map_builder")
        player.play(rate)
        spin_until(node, lambda: False, 1.0)
        answer = save.call_async(Trigger.Request())
        spin_until(node, answer.done, float("inf"))
        if not answer.result().success:
            raise SystemExit(answer.result().message)
    node.destroy_node()


def ask_node(map_path: Path, queries: list[Frame]) -> list[Estimate]:
    """One image at a time. The markers tell when a query has ended, also without a fix."""
    node, fixes, answers = Node("camera"), {}, []
    node.create_publisher(TFMessage, "tf_static", LATCHED).publish(to_rclpy(messages.transforms(0, MOUNT)))
    images, infos = node.create_publisher(Image, "image", 1), node.create_publisher(CameraInfo, "camera_info", LATCHED)
    node.create_subscription(MarkerArray, "relocalizer/markers", answers.append, 10)
    node.create_subscription(
        PoseWithCovarianceStamped,
        "relocalizer/pose",
        lambda m: fixes.update({round(seconds(m.header.stamp), 3): m}),
        10,
    )
    with running("relocalizer", {}, map=map_path):
        _await_readiness(node, "relocalizer")
        for frame in queries:
            assert frame.camera
            answers.clear()
            infos.publish(serialized(camera_info(round(frame.stamp * 1e9), frame.camera)))
            images.publish(serialized(messages.raw_image(round(frame.stamp * 1e9), frame.read_image())))
            if not spin_until(node, lambda: bool(answers), PATIENCE_S):
                raise SystemExit(f"no answer for the image at {frame.stamp}")
        spin_until(node, lambda: False, 0.5)
    node.destroy_node()
    return [_camera_estimate(frame.stamp, fixes.get(round(frame.stamp, 3))) for frame in queries]


def _await_readiness(node: Node, name: str) -> None:
    states: list[String] = []
    node.create_subscription(String, f"{name}/state", states.append, LATCHED)
    if not spin_until(node, lambda: String(data="waiting") in states, PATIENCE_S):
        raise SystemExit(f"{name} did not start")
    spin_until(node, lambda: False, 1.5)


def _camera_estimate(stamp: float, fix: PoseWithCovarianceStamped | None) -> Estimate:
    if fix is None:
        return Estimate(stamp, Reason.UNCONFIRMED)
    of_base = Estimate(stamp, None, "base", read_pose(fix.pose.pose), np.reshape(fix.pose.covariance, (6, 6)))
    return of_base.moved("camera", BASE_FROM_CAMERA)


def report(map_path: Path, estimates: list[Estimate], queries: list[Frame]) -> None:
    map_path.with_suffix(".jsonl").write_text("".join(json.dumps(e.to_json()) + "\n" for e in estimates))
    pairs = zip(estimates, queries, strict=True)
    errors = [separation(e.pose, q.map_from_camera) if e.accepted else (np.inf, np.inf) for e, q in pairs]
    metres, degrees = np.array(errors).T
    wrong = np.sum(np.isfinite(metres) & ((metres > 1) | (degrees > 30)))
    print(
        f"{map_path.name:12} {len(StoredMap(map_path))} keyframes, median {100 * np.median(metres):.1f} cm and "
        f"{np.median(degrees):.2f} deg, {np.mean((metres < 0.25) & (degrees < 10)):.0%} within 25 cm and 10 deg, "
        f"{wrong} wrong",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("map_folder", type=Path)
    parser.add_argument("query_folder", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
    parser.add_argument("--no-depth", action="store_true")
    parser.add_argument("--rate", type=float, default=1.0, help="speed of the replay")
    arguments = parser.parse_args()
    stay_on_loopback()
    rclpy.init()
    output, settings = arguments.output, BuildSettings(depth=not arguments.no_depth)
    output.mkdir(parents=True)
    queries = list(open_source(arguments.query_folder).frames())

    build_map([arguments.map_folder], output / "folder", settings)
    localizer = Localizer(output / "folder")
    report(output / "folder", [localizer.localize_frame(frame) for frame in queries], queries)

    write_bag(arguments.map_folder, output / "recording", settings.depth)
    build_map([output / "recording"], output / "bag", settings)
    report(output / "bag", ask_node(output / "bag", queries), queries)

    record(output / "recording", output / "map_builder", arguments.rate)
    report(output / "map_builder", ask_node(output / "map_builder", queries), queries)


if __name__ == "__main__":
    main()
