"""The Gazebo half of gazebo_navigation.py, which starts it. It passes a wheeled robot's sensors and commands on."""

import queue
import sys
import threading
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from gazebo_server import put_robot, running, wheeled_robot
from gazebo_world import REACH_M, ROBOT_RADIUS_M, World
from gz.msgs.image_pb2 import Image
from gz.msgs.odometry_pb2 import Odometry
from gz.msgs.twist_pb2 import Twist


def main() -> None:
    data, name, day, camera_hz, descriptor = sys.argv[1:]
    link, news, world = Connection(int(descriptor)), queue.Queue(), World.read(Path(data), name).on_day(int(day))[0]
    route = world.route()
    link.send((route.tolist(), world.clearance_m().tolist(), REACH_M, ROBOT_RADIUS_M))

    def stamp(message) -> float:
        return message.header.stamp.sec + message.header.stamp.nsec / 1e9

    def on_truth(message) -> None:
        at, turn = message.pose.position, message.pose.orientation
        news.put(("truth", stamp(message), (at.x, at.y, 2 * float(np.arctan2(turn.z, turn.w)))))

    # Another process carries the robot, since a request would hold up this one's subscriptions.
    with running(world, wheeled_robot(*route[0], float(camera_hz))) as node, get_context("spawn").Pool(1) as carrier:
        node.subscribe(Image, "/camera", lambda message: news.put(("image", stamp(message), message.data)))
        node.subscribe(Odometry, "/truth", on_truth)
        wheels = node.advertise("/cmd_vel", Twist)
        threading.Thread(target=lambda: [link.send(one) for one in iter(news.get, None)], daemon=True).start()
        for command, *values in iter(link.recv, None):
            if command == "drive":
                wheels.publish(Twist(linear={"x": values[0]}, angular={"z": values[1]}))
            else:
                carrier.apply_async(put_robot, values)


if __name__ == "__main__":
    main()
