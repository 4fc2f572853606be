"""In place of AMCL: the transform, and the topics and services that Nav2's tools expect."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.msg import State as LifecycleState
from lifecycle_msgs.srv import GetState
from rclpy.node import Node
from std_srvs.srv import Empty

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.handoff import Navigation
from dmt_loc_ros.handoff.easing import EasedPose
from dmt_loc_ros.ros.common.inputs import Inputs
from dmt_loc_ros.ros.common.messages import LATCHED, fix_message, time_message
from dmt_loc_ros.ros.relocalizer.broadcaster import Broadcaster
from dmt_loc_ros.ros.relocalizer.link import Link

try:
    from nav2_msgs.srv import SetInitialPose
except ImportError:
    SetInitialPose = None

_UPDATE_AFTER = 0.25, 11.5
"""Metres and degrees: AMCL's default `update_min_d` and `update_min_a`."""


class NavigationLink(Link):
    policy: Navigation

    def __init__(
        self, node: Node, policy: Navigation, inputs: Inputs, frame_id: str, use_scan: bool, tolerance_s: float
    ) -> None:
        super().__init__(node, inputs, frame_id, use_scan)
        self.policy, self._broadcaster = policy, Broadcaster(node, tolerance_s)
        inputs.takes_transform = self._broadcaster.is_foreign
        self._poses = node.create_publisher(PoseWithCovarianceStamped, "amcl_pose", LATCHED)
        self._shown: EasedPose | None = None
        self._services = [
            self._serve(Empty, "reinitialize_global_localization", lambda _: policy.relocalize(time.monotonic())),
            self._serve(Empty, "request_nomotion_update", lambda _: policy.look_soon()),
        ]
        if SetInitialPose:
            self._services.append(
                self._serve(SetInitialPose, "set_initial_pose", lambda r: self._on_initial_pose(r.pose))
            )
        if node.get_name() != "amcl":  # BasicNavigator waits for a node of that name to be active.
            active = LifecycleState(id=LifecycleState.PRIMARY_STATE_ACTIVE, label="active")
            answer = GetState.Response(current_state=active)
            self._services.append(node.create_service(GetState, "amcl/get_state", lambda *_: answer))

    @property
    def fault(self) -> str:
        return self._broadcaster.conflict

    @property
    def has_taker(self) -> bool:
        return True

    @property
    def localized(self) -> bool:
        return self._broadcaster.running

    def update(self, has_grid: bool | None) -> None:
        self.policy.await_laser(self._unheard(has_grid))
        self.policy.poll(time.monotonic())
        self._publish()

    def close(self) -> None:
        super().close()
        self._broadcaster.close()
        self._node.destroy_publisher(self._poses)
        for service in self._services:
            self._node.destroy_service(service)

    def _publish(self) -> None:
        pose, shown, now = self.policy.eased, self._shown, time.monotonic()
        self._broadcaster.follow(pose, self.frame_id, self._inputs.odometry.odom_frame or "", self._inputs.tf_topic)
        if pose is None or not self._broadcaster.running:
            self._shown = None
        elif not shown or pose.since != shown.since or _has_moved(shown, pose):
            self._shown, stamp = pose, time_message(pose.fix.stamp)
            self._poses.publish(fix_message(stamp, self.frame_id, pose.map_from_base(now), pose.covariance(now)))

    def _serve(self, kind: Any, name: str, act: Callable[[Any], None]) -> Any:
        def respond(request: Any, response: Any) -> Any:
            act(request)
            self._publish()
            return response

        return self._node.create_service(kind, name, respond)

    def _on_operator_pose(self, pose: Pose) -> None:
        self._inputs.update()
        self.read_odometry()
        self.policy.on_operator_pose(time.monotonic(), pose)
        self._shown = None  # BasicNavigator waits for an answer.
        self._publish()


def _has_moved(before: EasedPose, after: EasedPose) -> bool:
    return bool(np.greater(before.fix.travel(after.fix.odom_from_base), _UPDATE_AFTER).any())
