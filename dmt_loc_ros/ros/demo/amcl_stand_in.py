"""NOT AMCL: a stand-in for the demo and the tests, which believes `initialpose` and follows odometry from there."""

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from std_srvs.srv import Empty

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.ros.common.messages import LATCHED, fix_message, read_pose

_UPDATE_M, _UPDATE_DEG = 0.25, 11.5
"""Nav2's default `update_min_d` and `update_min_a`."""


class AmclStandIn:
    """Like AMCL, it latches `amcl_pose` and updates it only after a seed or motion. It has no laser, so it drifts."""

    def __init__(self, node: Node) -> None:
        self.seeds: list[PoseWithCovarianceStamped] = []
        self._odom_from_base: Pose | None = None
        self._map_from_odom: Pose | None = None
        self._published: Pose | None = None
        self._publisher = node.create_publisher(PoseWithCovarianceStamped, "amcl_pose", LATCHED)
        node.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_seed, 10)
        node.create_service(Empty, "set_initial_pose", lambda _, response: response)  # Its name is what shows.
        node.create_subscription(Odometry, "odom", self._on_odometry, 100)

    def _on_seed(self, message: PoseWithCovarianceStamped) -> None:
        self.seeds.append(message)
        self.set_initial_pose(message)

    def set_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        """As AMCL's service of that name."""
        pose = read_pose(message.pose.pose)
        if pose is not None and self._odom_from_base is not None and message.header.frame_id == "map":
            self._map_from_odom, self._published = pose @ invert(self._odom_from_base), None

    def _on_odometry(self, message: Odometry) -> None:
        self._odom_from_base = read_pose(message.pose.pose)
        if self._map_from_odom is None or self._odom_from_base is None:
            return
        pose = self._map_from_odom @ self._odom_from_base
        if self._published is None or np.any(np.greater(separation(pose, self._published), (_UPDATE_M, _UPDATE_DEG))):
            self._published = pose
            covariance = np.diag([0.01, 0.01, 0, 0, 0, 0.003])
            self._publisher.publish(fix_message(message.header.stamp, "map", pose, covariance))
