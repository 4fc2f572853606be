"""Notices that one link of TF has two publishers. A bag does not say who sent a message, so the values must."""

import math
from collections import deque

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import separation

_JUMP_M, _JUMP_DEG = 0.06, 1.0
_SAME_M, _SAME_DEG = 0.001, 0.02
_JUMPS_KEPT, _RETURNS = 12, 5
_STAMPS_KEPT = 200
_MARGIN_S = 2.0
"""AMCL dates its transform ahead, so the two publishers' stamps differ by up to this."""


class TwoPublishers(SourceError):
    """The robot's pose in the map has two values at once."""


class PublisherWatch:
    """A localizer jumps to a new value each time. With two, the link keeps jumping back to the very value it left."""

    def __init__(self) -> None:
        self._static: Pose | None = None
        self.reset()

    def reset(self) -> None:
        """A static transform is sent only once, so it stays."""
        self._last: Pose | None = None
        self._seen: dict[float, Pose] = {}
        self._left: deque[Pose] = deque(maxlen=3)
        self._jumps: deque[float | None] = deque(maxlen=_JUMPS_KEPT)
        """The stamp of each jump that was a return."""
        self._from_s, self._until_s, self._evidence = math.inf, -math.inf, ""

    def add(self, stamp: float, pose: Pose, static: bool) -> None:
        if static:
            self._static = pose
            return
        if self._is_repeat(stamp, pose):
            return
        last, self._last = self._last, pose
        if self._static is not None and _differ(pose, self._static, _JUMP_M, _JUMP_DEG):
            self._conflict(stamp, stamp, f"one on /tf_static and one on /tf, {_apart(pose, self._static)}")
        elif last is not None and _differ(pose, last, _JUMP_M, _JUMP_DEG):
            returned = any(not _differ(pose, left, _SAME_M, _SAME_DEG) for left in self._left)
            self._left.append(last)
            self._jumps.append(stamp if returned else None)
            returns = [when for when in self._jumps if when is not None]
            if returned and len(returns) >= _RETURNS:
                self._conflict(min(returns), stamp, f"both on /tf, {_apart(pose, last)}")

    def check(self, link: str, stamp: float) -> None:
        """Raises TwoPublishers if both were at work at this time."""
        if self._from_s - _MARGIN_S <= stamp <= self._until_s + _MARGIN_S:
            raise TwoPublishers(
                f"{link} has two publishers, {self._evidence}, so the robot's pose in the map has two values. "
                "Stop one of them (often a static_transform_publisher, or SLAM beside AMCL) and record again, "
                "or take the poses from a topic such as /amcl_pose with --pose-topic"
            )

    def _is_repeat(self, stamp: float, pose: Pose) -> bool:
        """A relay or a bridge may deliver one publisher's messages again, and late."""
        earlier = self._seen.setdefault(stamp, pose)
        if len(self._seen) > _STAMPS_KEPT:
            del self._seen[next(iter(self._seen))]
        return earlier is not pose and not _differ(earlier, pose, _SAME_M, _SAME_DEG)

    def _conflict(self, start: float, end: float, evidence: str) -> None:
        self._from_s, self._until_s, self._evidence = min(self._from_s, start), max(self._until_s, end), evidence


def _differ(a: Pose, b: Pose, metres: float, degrees: float) -> bool:
    distance, angle = separation(a, b)
    return bool(distance > metres or angle > degrees)


def _apart(a: Pose, b: Pose) -> str:
    metres, degrees = separation(a, b)
    return f"{metres:.2f} m and {degrees:.1f}° apart"
