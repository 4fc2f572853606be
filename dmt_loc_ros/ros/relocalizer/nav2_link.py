"""Connects the hand-off policy to AMCL's topics. The policy runs on the steady clock, which never pauses or jumps."""

import time

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from sensor_msgs.msg import LaserScan

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.handoff import Handoff
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.ros.common.inbox import Inbox
from dmt_loc_ros.ros.common.inputs import Inputs
from dmt_loc_ros.ros.common.messages import fix_message, read_pose, seconds, time_message
from dmt_loc_ros.ros.relocalizer.listeners import Listeners
from dmt_loc_ros.sources.messages import frame_of


class Nav2Link:
    def __init__(self, node: Node, handoff: Handoff, inputs: Inputs, frame_id: str, use_scan: bool) -> None:
        self._node, self._handoff, self._inputs = node, handoff, inputs
        self.frame_id = frame_id
        self.seeds = 0
        self._seeds = node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        self._clicks = node.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose, 10)
        self._amcl = Inbox(node, ["amcl_pose"], [PoseWithCovarianceStamped], 10, latched=True)
        self._scans = Inbox(node, ["scan"], [LaserScan]) if use_scan else None
        self.listeners = Listeners(node, "initialpose", "amcl_pose")
        self._amcl_frame = self._scan_problem = ""
        self._has_scan = False

    @property
    def warning(self) -> str:
        if self._amcl_frame in ("", self.frame_id):
            return self._scan_problem
        return f"AMCL works in '{self._amcl_frame}' and ignores poses in '{self.frame_id}': set global_frame_id"

    def read_odometry(self) -> None:
        if odometry := self._inputs.odometry.odom_from_base():
            self._handoff.on_odometry(*odometry)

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
            ranges = np.array(message.ranges, dtype=np.float64)
            ranges[~((ranges >= message.range_min) & (ranges < message.range_max))] = np.inf
            angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
            self._handoff.odometry.add_scan(stamp, Scan.from_ranges(base_from_laser, angles, ranges), self._at(stamp))
            self._scan_problem = ""

    def update(self, has_grid: bool | None) -> None:
        """Tell the policy what AMCL has said, and send its seed if it has one.

        `has_grid` is None where a grid would be of no use.
        """
        if self.listeners.amcl_is_new():
            self._handoff.on_new_amcl(time.monotonic())
        self._handoff.await_laser(self._unheard(has_grid))
        for message in self._amcl.take():
            self._on_amcl(message)
        if seed := self._handoff.poll(
            time.monotonic(), self.listeners.any and self._seeds.get_subscription_count() > 1
        ):
            self.seeds += 1
            self.listeners.seeded()
            self._seeds.publish(fix_message(time_message(seed.stamp), self.frame_id, seed.pose, seed.covariance))

    def close(self) -> None:
        for inbox in filter(None, (self._amcl, self._scans)):
            inbox.close()
        self._node.destroy_subscription(self._clicks)
        self._node.destroy_publisher(self._seeds)

    def _unheard(self, has_grid: bool | None) -> str:
        """Of the grid and the scan, what the robot has and has not yet delivered. The scan is of no use alone."""
        if has_grid is None or not (has_grid or self.listeners.expect("map")):
            return ""
        if not self._has_scan:
            self.read_scan()
        no_scan = self._scans is not None and not self._has_scan and self.listeners.expect("scan")
        return " and ".join(f"'{topic}'" for topic, missing in (("scan", no_scan), ("map", not has_grid)) if missing)

    def _at(self, stamp: float) -> Pose | None:
        odometry = self._inputs.odometry.odom_from_base(stamp)
        return None if odometry is None else odometry[1]

    def _on_amcl(self, message: PoseWithCovarianceStamped) -> None:
        self._amcl_frame = message.header.frame_id.lstrip("/")
        if (pose := read_pose(message.pose.pose)) is not None:
            stamp, covariance = seconds(message.header.stamp), np.reshape(message.pose.covariance, (6, 6))
            self._handoff.on_amcl(time.monotonic(), stamp, pose, covariance, self._at(stamp))

    def _on_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        pose = read_pose(message.pose.pose)
        if pose is not None and message.header.frame_id.lstrip("/") == self.frame_id:  # AMCL ignores the others.
            self._handoff.on_operator_pose(time.monotonic(), pose)
