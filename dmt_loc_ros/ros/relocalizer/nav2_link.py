"""Connects the hand-off policy to AMCL's topics. The policy runs on the steady clock, which never pauses or jumps."""

import time
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid as GridMessage
from rclpy.node import Node

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.handoff import Handoff, OccupancyGrid
from dmt_loc_ros.ros.common.inbox import Inbox
from dmt_loc_ros.ros.common.messages import fix_message, read_pose, seconds, time_message
from dmt_loc_ros.sources.assembler import FrameAssembler

ODOMETRY_PATIENCE_S = 0.3
"""How long an estimate waits for the odometry of its image, which a quick query may outrun."""


class Nav2Link:
    def __init__(self, node: Node, handoff: Handoff, assembler: FrameAssembler, frame_id: str) -> None:
        self._node, self._handoff, self._assembler = node, handoff, assembler
        self.frame_id = frame_id
        self.seeds = 0
        self._seeds = node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        self._clicks = node.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose, 10)
        self._amcl = Inbox(node, ["amcl_pose"], [PoseWithCovarianceStamped], 10, latched=True)
        self._grid = Inbox(node, ["map"], [GridMessage], latched=True)
        self._held: tuple[float, Estimate] | None = None
        self._amcl_frame = ""

    @property
    def has_listener(self) -> bool:
        return self._seeds.get_subscription_count() > 1  # One is our own.

    @property
    def wants_image(self) -> bool:
        return self._held is None and self._handoff.wants_image(time.monotonic())

    @property
    def warning(self) -> str:
        if self._amcl_frame in ("", self.frame_id):
            return ""
        return f"AMCL works in '{self._amcl_frame}' and ignores poses in '{self.frame_id}': set global_frame_id"

    def add(self, estimate: Estimate) -> None:
        self._hand_over(patience_s=0.0)
        self._held = time.monotonic(), replace(estimate, stamp=estimate.stamp + estimate.time_offset_s)

    def forget(self) -> None:
        self._held = None

    def update(self) -> None:
        """Tell the policy what has come, and send its seed if it has one."""
        if odometry := self._assembler.odom_from_base():
            self._handoff.on_odometry(*odometry)
        for grid in self._grid.take():
            self._on_grid(grid)
        for message in self._amcl.take():
            self._on_amcl(message)
        self._hand_over(ODOMETRY_PATIENCE_S)
        if seed := self._handoff.poll(time.monotonic(), self.has_listener):
            self.seeds += 1
            self._seeds.publish(fix_message(time_message(seed.stamp), self.frame_id, seed.pose, seed.covariance))

    def close(self) -> None:
        self._amcl.close()
        self._grid.close()
        self._node.destroy_subscription(self._clicks)
        self._node.destroy_publisher(self._seeds)

    def _hand_over(self, patience_s: float) -> None:
        if self._held is not None:
            since, estimate = self._held
            odom_from_base = self._odometry_at(estimate.stamp)
            if odom_from_base is not None or time.monotonic() - since >= patience_s:
                self._held = None
                self._handoff.on_estimate(time.monotonic(), estimate, odom_from_base)

    def _odometry_at(self, stamp: float) -> Pose | None:
        odometry = self._assembler.odom_from_base(stamp)
        return None if odometry is None else odometry[1]

    def _on_amcl(self, message: PoseWithCovarianceStamped) -> None:
        self._amcl_frame = message.header.frame_id.lstrip("/")
        if (pose := read_pose(message.pose.pose)) is not None:
            stamp, covariance = seconds(message.header.stamp), np.reshape(message.pose.covariance, (6, 6))
            self._handoff.on_amcl(time.monotonic(), stamp, pose, covariance, self._odometry_at(stamp))

    def _on_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        pose = read_pose(message.pose.pose)
        if pose is not None and message.header.frame_id.lstrip("/") == self.frame_id:  # AMCL ignores the others.
            self._handoff.on_operator_pose(time.monotonic(), pose)

    def _on_grid(self, grid: GridMessage) -> None:
        info, origin = grid.info, read_pose(grid.info.origin)
        if len(grid.data) != info.height * info.width or grid.header.frame_id.lstrip("/") not in ("", self.frame_id):
            self._node.get_logger().warning(
                f"Ignoring {self._grid.topic}: it is malformed, or not in '{self.frame_id}'."
            )
            return
        cells = np.asarray(grid.data, dtype=np.int8).reshape(info.height, info.width)
        self._handoff.on_grid(OccupancyGrid(cells, info.resolution, np.eye(4) if origin is None else origin))
