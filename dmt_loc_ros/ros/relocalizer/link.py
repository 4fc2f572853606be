"""Connects a policy to the robot's topics. The policy runs on the steady clock, which never pauses or jumps."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from sensor_msgs.msg import LaserScan

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.handoff import Policy
from dmt_loc_ros.ros.common.inbox import Inbox
from dmt_loc_ros.ros.common.inputs import Inputs
from dmt_loc_ros.ros.common.messages import read_pose, seconds
from dmt_loc_ros.sources.messages import frame_of, scan_of


class Link(ABC):
    policy: Policy

    def __init__(self, node: Node, inputs: Inputs, frame_id: str, use_scan: bool) -> None:
        self._node, self._inputs, self.frame_id = node, inputs, frame_id
        self._clicks = node.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose, 10)
        self._scans = Inbox(node, ["scan"], [LaserScan]) if use_scan else None
        self._scan_problem, self._has_scan = "", False
        self.seeds = 0
        self.on_seed: Callable[[Pose], None] = lambda pose: None

    @property
    def warning(self) -> str:
        return self._scan_problem

    @property
    def fault(self) -> str:
        """What keeps the pose from Nav2, whatever the policy's state."""
        return ""

    @property
    def keeps_first_grid(self) -> bool:
        """Whether whoever takes the pose ignores any further grid."""
        return False

    @property
    @abstractmethod
    def has_taker(self) -> bool:
        """Whether anything takes the policy's pose."""

    @property
    @abstractmethod
    def localized(self) -> bool:
        """The answer to a robot that asks whether it knows where it is."""

    @abstractmethod
    def update(self, has_grid: bool | None) -> None:
        """Exchange all news with the policy. `has_grid` is None where a grid would be of no use."""

    def read_odometry(self) -> None:
        if odometry := self._inputs.odometry.odom_from_base():
            self.policy.on_odometry(*odometry)

    def read_scan(self) -> None:
        for message in self._scans.take() if self._scans else ():
            self._has_scan = True
            stamp, base = seconds(message.header.stamp), self._inputs.odometry.base_frame
            try:
                base_from_laser = self._inputs.assembler.transforms.lookup(
                    base or "base_link", frame_of(message), stamp
                )
            except SourceError as error:
                self._scan_problem = f"the laser is not used: {error}"
                return
            self.policy.odometry.add_scan(stamp, scan_of(message, base_from_laser), self._at(stamp))
            self._scan_problem = ""

    def close(self) -> None:
        if self._scans:
            self._scans.close()
        self._node.destroy_subscription(self._clicks)

    @abstractmethod
    def _on_operator_pose(self, pose: Pose) -> None: ...

    def _expects(self, topic: str) -> bool:
        return bool(self._node.count_publishers(self._node.resolve_topic_name(topic)))

    def _unheard(self, has_grid: bool | None) -> str:
        """Of the grid and the scan, what the robot has and has not yet delivered. The scan is of no use alone."""
        if has_grid is None or not (has_grid or self._expects("map")):
            return ""
        if not self._has_scan:
            self.read_scan()
        no_scan = self._scans is not None and not self._has_scan and self._expects("scan")
        return " and ".join(f"'{topic}'" for topic, missing in (("scan", no_scan), ("map", not has_grid)) if missing)

    def _at(self, stamp: float) -> Pose | None:
        odometry = self._inputs.odometry.odom_from_base(stamp)
        return None if odometry is None else odometry[1]

    def _on_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        pose = read_pose(message.pose.pose)
        if pose is not None and message.header.frame_id.lstrip("/") == self.frame_id:  # AMCL ignores the others.
            self._on_operator_pose(pose)
