"""The Gazebo half of gazebo_navigation.py, which starts it. It passes a wheeled robot's sensors and commands on."""

import importlib
import queue
import re
import sys
import threading
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from gazebo_views import on_the_day

STATE_HZ = 25


def carry(x: float, y: float, yaw: float) -> None:
    """From another process, since a request would hold up this one's subscriptions."""
    gazebo, turn = importlib.import_module("gazebo"), {"z": np.sin(yaw / 2), "w": np.cos(yaw / 2)}
    pose = gazebo.Pose(name="robot", position={"x": x, "y": y}, orientation=turn)
    gazebo.Node().request("/world/indoors/set_pose/blocking", pose, gazebo.Pose, gazebo.Boolean, 60_000)


def main() -> None:
    shared, name, day, camera_hz, descriptor = sys.argv[1:]
    sys.path.insert(0, str(Path(shared) / "tools"))
    gazebo, link, news = importlib.import_module("gazebo"), Connection(int(descriptor)), queue.Queue()
    _, props, lights, route, _ = on_the_day(gazebo, name, int(day))
    link.send((route.tolist(), gazebo.clearance_grid(props).tolist(), gazebo.REACH, gazebo.ROBOT_RADIUS))
    robot = re.sub('<sensor name="lidar".*?</sensor>', "", gazebo.wheeled_robot(*route[0]), flags=re.S)
    robot = robot.replace("<update_rate>5<", f"<update_rate>{camera_hz}<")
    robot = robot.replace("<dimensions>", f"<odom_publish_frequency>{STATE_HZ}</odom_publish_frequency><dimensions>")

    def stamp(message) -> float:
        return message.header.stamp.sec + message.header.stamp.nsec / 1e9

    def on_truth(message) -> None:
        at, turn = message.pose.position, message.pose.orientation
        news.put(("truth", stamp(message), (at.x, at.y, 2 * float(np.arctan2(turn.z, turn.w)))))

    with (
        gazebo.gazebo(gazebo.world_sdf(props, lights, robot, solid=True)) as node,
        get_context("spawn").Pool(1) as carrier,
    ):
        node.subscribe(gazebo.Image, "/camera", lambda message: news.put(("image", stamp(message), message.data)))
        node.subscribe(gazebo.Odometry, "/truth", on_truth)
        wheels = node.advertise("/cmd_vel", gazebo.Twist)
        threading.Thread(target=lambda: [link.send(one) for one in iter(news.get, None)], daemon=True).start()
        for command, *values in iter(link.recv, None):
            if command == "drive":
                wheels.publish(gazebo.Twist(linear={"x": values[0]}, angular={"z": values[1]}))
            else:
                carrier.apply_async(carry, values)


if __name__ == "__main__":
    main()
