"""Shows in RViz where, and facing which ways, the map has keyframes."""

import time
from collections import defaultdict

import numpy as np
from rclpy.publisher import Publisher
from visualization_msgs.msg import Marker

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.ros.common.markers import GREY, keyframe_markers, new_marker, red_to_green
from dmt_loc_ros.ros.common.messages import point_message

CELL_M = 1.0
HEADINGS = 4
PERIOD_S = 1.0


class CoverageDisplay:
    """The keyframes, over floor tiles that go from red for one heading to green for all four."""

    def __init__(self, publisher: Publisher, frame_id: str, poses: list[Pose]) -> None:
        self._publisher, self._frame_id = publisher, frame_id
        self._poses: list[Pose] = []
        self._headings: dict[tuple[int, int], set[int]] = defaultdict(set)
        self._jumps: list[Pose] = []
        self._shown, self._shown_at = 0, -float("inf")
        for pose in poses:
            self._add(pose)

    def add(self, frame: Frame) -> None:
        if frame.map_from_camera is not None:
            self._frame_id = frame.names.map
            self._add(frame.map_from_camera)

    def mark_jump(self) -> None:
        """At the newest keyframe."""
        self._jumps.append(self._poses[-1])

    def publish(self) -> None:
        """If there is news, and someone to see it."""
        due = len(self._poses) > self._shown and time.monotonic() - self._shown_at > PERIOD_S
        if due and self._publisher.get_subscription_count():
            self._shown, self._shown_at = len(self._poses), time.monotonic()
            message = keyframe_markers(self._frame_id, np.array(self._poses))
            message.markers += [self._tiles(), self._jump_marks()]
            self._publisher.publish(message)

    def _add(self, map_from_camera: Pose) -> None:
        self._poses.append(map_from_camera)
        column, row = np.floor(map_from_camera[:2, 3] / CELL_M).astype(int).tolist()
        heading = float(np.arctan2(map_from_camera[1, 2], map_from_camera[0, 2]))
        self._headings[column, row].add(round(heading / (2 * np.pi) * HEADINGS) % HEADINGS)

    def _jump_marks(self) -> Marker:
        marker = new_marker(self._frame_id, "pose_jumps", 0, Marker.SPHERE_LIST, (0.4, 0.4, 0.4), red_to_green(0, 1.0))
        marker.points = [point_message(pose[:3, 3]) for pose in self._jumps]
        return marker

    def _tiles(self) -> Marker:
        marker = new_marker(self._frame_id, "coverage", 0, Marker.CUBE_LIST, (0.95 * CELL_M, 0.95 * CELL_M, 0.01), GREY)
        for (column, row), headings in self._headings.items():
            marker.points.append(point_message(np.array([column + 0.5, row + 0.5, 0.0]) * CELL_M))
            marker.colors.append(red_to_green((len(headings) - 1) / (HEADINGS - 1), 0.5))
        return marker
