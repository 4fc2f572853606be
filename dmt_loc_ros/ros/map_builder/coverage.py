"""Shows in RViz where, and facing which ways, the map is likely to place a robot."""

import time

import numpy as np
from rclpy.publisher import Publisher
from visualization_msgs.msg import Marker

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.evaluation.coverage import SECTORS, Coverage
from dmt_loc_ros.ros.common.markers import GREY, keyframe_markers, new_marker, red_to_green
from dmt_loc_ros.ros.common.messages import point_message

PERIOD_S = 1.0
MOST_AT_ONCE = 200
"""Keyframes. The coverage of a long recording fills in over some periods, and holds no image up."""


class CoverageDisplay:
    """The keyframes, over a dot for each heading in each cell, from red for no chance to green for a sure one."""

    def __init__(self, publisher: Publisher, frame_id: str, poses: list[Pose]) -> None:
        self._publisher, self._frame_id = publisher, frame_id
        self._poses, self._coverage, self._covered = list(poses), Coverage(), 0
        self._jumps: list[Pose] = []
        self._shown_at = -float("inf")

    def add(self, frame: Frame) -> None:
        if frame.map_from_camera is not None:
            self._frame_id = frame.names.map
            self._poses.append(frame.map_from_camera)

    def mark_jump(self) -> None:
        """At the newest keyframe."""
        self._jumps.append(self._poses[-1])

    def publish(self) -> None:
        """If there is news, and someone to see it."""
        due = len(self._poses) > self._covered and time.monotonic() - self._shown_at > PERIOD_S
        if due and self._publisher.get_subscription_count():
            for pose in self._poses[self._covered :][:MOST_AT_ONCE]:
                self._coverage.add(pose)
                self._covered += 1
            self._shown_at = time.monotonic()
            message = keyframe_markers(self._frame_id, np.array(self._poses))
            message.markers += [self._dots(), self._jump_marks()]
            self._publisher.publish(message)

    def _jump_marks(self) -> Marker:
        marker = new_marker(self._frame_id, "pose_jumps", 0, Marker.SPHERE_LIST, (0.4, 0.4, 0.4), red_to_green(0, 1.0))
        marker.points = [point_message(pose[:3, 3]) for pose in self._jumps]
        return marker

    def _dots(self) -> Marker:
        """Those of a cell form a ring, on which each lies in the direction that it stands for."""
        marker = new_marker(self._frame_id, "coverage", 0, Marker.CUBE_LIST, (0.2, 0.2, 0.01), GREY)
        headings = np.arange(SECTORS) * 2 * np.pi / SECTORS
        dots = np.reshape(self._coverage.cells, (-1, 1, 2)) + 0.32 * np.column_stack(
            [np.cos(headings), np.sin(headings)]
        )
        marker.points = [point_message(np.append(dot, 0.0)) for dot in dots.reshape(-1, 2)]
        marker.colors = [red_to_green(chance, 0.8) for chance in self._coverage.chances().ravel().tolist()]
        return marker
