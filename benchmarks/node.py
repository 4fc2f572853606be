"""The relocalizer as a process, fed raw images at 30 Hz and odometry at 60 Hz.

    node.py start  MAP QUERIES                  process start to the first seed
    node.py watch  MAP QUERIES [--minutes 1]    CPU while watching a healthy AMCL (a stand-in for it)
    node.py stream MAP QUERIES [--minutes 1]    the age of each fix, querying without pause
    node.py soak   MAP QUERIES --minutes 120    memory over time, with a whole query every two seconds

QUERIES is a TUM folder. Only images that the map accepts are sent, so that each query ends in a fix.
"""

import argparse
import itertools
import struct
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from geometry_msgs.msg import PoseWithCovarianceStamped
from node_rig import camera_info, init_as_camera_driver, running, serialized, stay_on_loopback, to_rclpy
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import invert, planar_pose
from dmt_loc_ros.demo import messages
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.ros.common.messages import LATCHED, seconds
from dmt_loc_ros.ros.demo.playback import spin_until
from dmt_loc_ros.sources.opening import open_source

IMAGE_HZ = 30
SOAK_HZ = 0.5
MOST_IMAGES = 30
Placed = list[tuple[Frame, Estimate]]


class Robot(Node):
    """Publishes ready-made bytes with fresh stamps, which costs little. Like AMCL, it answers a seed on amcl_pose."""

    def __init__(self, placed: Placed, cameras: int) -> None:
        super().__init__("robot")
        frame, estimate = placed[0]
        assert frame.camera and estimate.pose is not None
        mount = invert(planar_pose(*estimate.pose[:2, 3], 0.0)) @ estimate.pose  # Whatever keeps the base level.
        names = [f"camera{number}" for number in range(cameras)]
        static = messages.transforms(0, *((messages.BASE_FRAME, name, mount) for name in names))
        self.create_publisher(TFMessage, "tf_static", LATCHED).publish(to_rclpy(static))
        self.image_topics = ",".join(f"{name}/image" for name in names)
        self._cameras = []
        for name in names:
            info = bytearray(serialized(camera_info(0, frame.camera, name)))
            images = [bytearray(serialized(messages.raw_image(0, one.read_image(), name))) for one, _ in placed]
            self._cameras += [
                (self.create_publisher(CameraInfo, f"{name}/camera_info", 1), itertools.repeat(info)),
                (self.create_publisher(Image, f"{name}/image", 1), itertools.cycle(images)),
            ]
        self._odometry = bytearray(serialized(messages.transforms(0, ("odom", messages.BASE_FRAME, np.eye(4)))))
        self._tf = self.create_publisher(TFMessage, "tf", 100)
        self._amcl = self.create_publisher(PoseWithCovarianceStamped, "amcl_pose", LATCHED)
        self.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_seed, 10)
        self.create_subscription(PoseWithCovarianceStamped, "relocalizer/pose", self._on_fix, 100)
        self.create_subscription(String, "relocalizer/state", lambda message: self.states.append(message.data), 100)
        self.create_timer(0.5 / IMAGE_HZ, self._publish)
        self._with_image = itertools.cycle([True, False])
        self.seeds: list[float] = []
        self.fixes: list[tuple[float, float]] = []
        self.states: list[str] = []

    def _publish(self) -> None:
        stamp = struct.pack("<iI", *divmod(time.time_ns(), 10**9))
        sends = [(self._tf, self._odometry, 8)]
        if next(self._with_image):
            sends += [(publisher, next(data), 4) for publisher, data in self._cameras]
        for publisher, data, offset in sends:
            data[offset : offset + 8] = stamp
            publisher.publish(bytes(data))

    def _on_seed(self, message: PoseWithCovarianceStamped) -> None:
        self.seeds.append(time.time())
        message.header.stamp = self.get_clock().now().to_msg()
        self._amcl.publish(message)

    def _on_fix(self, message: PoseWithCovarianceStamped) -> None:
        self.fixes.append((seconds(message.header.stamp), time.time()))

    def wait(self, seconds: float) -> None:
        spin_until(self, lambda: False, seconds)


def start(map_path: Path, new_robot: Callable[[], Robot], minutes: float) -> None:
    for _ in range(9):
        _start_once(map_path, new_robot())


def _start_once(map_path: Path, robot: Robot) -> None:
    began = time.time()
    with running("relocalizer", {}, map=map_path, image=robot.image_topics) as process:
        if not spin_until(robot, lambda: bool(robot.seeds), 120):
            raise SystemExit(f"no seed; the states were {robot.states}")
        print(f"first seed after {robot.seeds[0] - began:.1f} s; peak memory {_peak_mb(process.pid):.0f} MB")
    robot.destroy_node()  # With its latched amcl_pose, which would make the next seed unnecessary.


def watch(map_path: Path, new_robot: Callable[[], Robot], minutes: float) -> None:
    robot = new_robot()
    with running("relocalizer", {}, map=map_path, image=robot.image_topics) as process:
        if not spin_until(robot, lambda: "localized" in robot.states, 120):
            raise SystemExit(f"not localized; the states were {robot.states}")
        meter = psutil.Process(process.pid)
        meter.cpu_percent()
        robot.fixes.clear()
        robot.wait(60 * minutes)
        print(f"{meter.cpu_percent():.1f}% of one core; {len(robot.fixes)} fixes, {len(robot.seeds)} seed(s)")
        print(f"state {robot.states[-1]}; peak memory {_peak_mb(process.pid):.0f} MB")


def stream(map_path: Path, new_robot: Callable[[], Robot], minutes: float) -> None:
    robot = new_robot()
    with running("relocalizer", {}, map=map_path, image=robot.image_topics, publish_initial_pose=False) as process:
        if not spin_until(robot, lambda: len(robot.fixes) >= 20, 120):
            raise SystemExit(f"no fixes; the states were {robot.states}")
        robot.fixes.clear()
        robot.wait(60 * minutes)
        print(f"peak memory {_peak_mb(process.pid):.0f} MB")
    stamps, arrivals = np.array(robot.fixes).T
    ages, query_times = (arrivals - stamps)[1:], np.diff(arrivals)  # Queries follow one another without pause.
    print(f"{len(ages)} fixes; median, p99 and worst:")
    rows = {"query time, ms": 1e3 * query_times, "age, ms": 1e3 * ages, "age in own query times": ages / query_times}
    for name, values in rows.items():
        print(f"  {name:24}", *(f"{value:8.2f}" for value in np.percentile(values, [50, 99, 100])))
    print(f"older than two query times: {np.sum(ages > 2 * query_times)}")


def soak(map_path: Path, new_robot: Callable[[], Robot], minutes: float) -> None:
    robot, querying = new_robot(), {"publish_initial_pose": False, "pose_rate_hz": SOAK_HZ}
    with running("relocalizer", {}, map=map_path, image=robot.image_topics, **querying) as process:
        for tenth in range(1, 11):
            robot.wait(6 * minutes)
            megabytes = psutil.Process(process.pid).memory_info().rss / 1e6
            print(f"after {tenth * minutes / 10:.0f} min and {len(robot.fixes)} fixes: {megabytes:.1f} MB", flush=True)
        print(f"peak memory {_peak_mb(process.pid):.0f} MB")


def _peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _placed(map_path: Path, queries: Path, most: int) -> Placed:
    localizer = Localizer(map_path)
    answers = ((frame, localizer.localize_frame(frame)) for frame in open_source(queries, poses=False).frames())
    return list(itertools.islice((answer for answer in answers if answer[1].accepted), most))


def main() -> None:
    modes = {mode.__name__: mode for mode in (start, watch, stream, soak)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("map", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--minutes", type=float, default=1.0)
    parser.add_argument("--cameras", type=int, default=1, help="a rig of that many, which all see the same")
    arguments = parser.parse_args()
    stay_on_loopback()
    placed = _placed(arguments.map, arguments.queries, MOST_IMAGES if arguments.mode in ("stream", "soak") else 1)
    init_as_camera_driver()
    modes[arguments.mode](arguments.map, partial(Robot, placed, arguments.cameras), arguments.minutes)


if __name__ == "__main__":
    main()
