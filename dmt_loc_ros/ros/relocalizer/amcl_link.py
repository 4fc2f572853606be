"""Beside AMCL: its poses go to the hand-off, and the hand-off's seeds go to it."""

import time

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.handoff import Handoff, State
from dmt_loc_ros.ros.common.inbox import Inbox
from dmt_loc_ros.ros.common.inputs import Inputs
from dmt_loc_ros.ros.common.messages import fix_message, read_pose, seconds, time_message
from dmt_loc_ros.ros.relocalizer.link import Link
from dmt_loc_ros.ros.relocalizer.listeners import Listeners


class AmclLink(Link):
    policy: Handoff

    def __init__(self, node: Node, policy: Handoff, inputs: Inputs, frame_id: str, use_scan: bool) -> None:
        super().__init__(node, inputs, frame_id, use_scan)
        self.policy, self._amcl_frame = policy, ""
        self._seeds = node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        self._listeners = Listeners(node)
        self._poses = self._inbox()

    @property
    def warning(self) -> str:
        if self._amcl_frame in ("", self.frame_id):
            return super().warning
        return f"AMCL works in '{self._amcl_frame}' and ignores poses in '{self.frame_id}': set global_frame_id"

    @property
    def keeps_first_grid(self) -> bool:
        return self._listeners.first_map_only()

    @property
    def has_taker(self) -> bool:
        return self._listeners.any

    @property
    def localized(self) -> bool:
        return self.policy.state in (State.LOCALIZED, State.OPERATOR)

    def update(self, has_grid: bool | None) -> None:
        if self._listeners.amcl_is_new():
            self.policy.on_new_amcl(time.monotonic())
        if self._poses.topic != self._node.resolve_topic_name(self._listeners.poses):
            self._poses.close()
            self._poses = self._inbox()
        self.policy.await_laser(self._unheard(has_grid))
        for message in self._poses.take():
            self._on_amcl(message)
        if seed := self.policy.poll(time.monotonic(), self.has_taker and self._seeds.get_subscription_count() > 1):
            self.seeds += 1
            self._listeners.seeded()
            self._seeds.publish(fix_message(time_message(seed.stamp), self.frame_id, seed.pose, seed.covariance))
            self.on_seed(seed.pose)

    def close(self) -> None:
        super().close()
        self._poses.close()
        self._listeners.close()
        self._node.destroy_publisher(self._seeds)

    def _inbox(self) -> Inbox:
        return Inbox(self._node, [self._listeners.poses], [PoseWithCovarianceStamped], 10, latched=True)

    def _expects(self, topic: str) -> bool:
        return super()._expects(topic) or self._listeners.amcl_reads(topic)

    def _on_amcl(self, message: PoseWithCovarianceStamped) -> None:
        self._amcl_frame = message.header.frame_id.lstrip("/")
        if (pose := read_pose(message.pose.pose)) is not None:
            stamp, covariance = seconds(message.header.stamp), np.reshape(message.pose.covariance, (6, 6))
            settable = self.policy.amcl_pose is None and self._listeners.settable  # It matters for a first pose only.
            self.policy.on_amcl(time.monotonic(), stamp, pose, covariance, self._at(stamp), settable)

    def _on_operator_pose(self, pose: Pose) -> None:
        self.policy.on_operator_pose(time.monotonic(), pose)
