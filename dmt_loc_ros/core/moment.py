"""The frames of a rig's cameras that one query takes together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import invert

BRIDGED_S, SYNCHRONISED_S = 0.5, 0.03
"""How far apart frames may be, where odometry gives the motion between them and where nothing does."""


@dataclass(frozen=True)
class Moment:
    frames: tuple[Frame, ...]
    """One for each camera at most, oldest first."""

    @property
    def lead(self) -> Frame:
        """The newest, whose time is that of the result."""
        return self.frames[-1]

    @property
    def camera_from_body(self) -> Pose:
        """For the lead's camera. The body is the robot's base or, if there is none, that camera itself."""
        return np.eye(4) if self.lead.base_from_camera is None else invert(self.lead.base_from_camera)

    @property
    def odom_from_body(self) -> Pose | None:
        return None if self.lead.odom_from_camera is None else self.lead.odom_from_camera @ self.camera_from_body


def camera_from_camera(later: Frame, earlier: Frame) -> Pose | None:
    """Where the camera of one frame was for that of another. None if that is unknown."""
    apart_s = abs(later.stamp + later.time_offset_s - earlier.stamp - earlier.time_offset_s)
    if later is earlier:
        return np.eye(4)
    if apart_s <= BRIDGED_S and later.odom_from_camera is not None and earlier.odom_from_camera is not None:
        return invert(later.odom_from_camera) @ earlier.odom_from_camera
    if apart_s <= SYNCHRONISED_S and later.base_from_camera is not None and earlier.base_from_camera is not None:
        return invert(later.base_from_camera) @ earlier.base_from_camera
    return None


def moments(frames: Iterable[Frame]) -> Iterator[Moment]:
    """Frames in time order, grouped. A group ends when one of its cameras comes again, so none waits for a dead one."""
    group: list[Frame] = []
    for frame in frames:
        if any(one.names.camera == frame.names.camera or camera_from_camera(frame, one) is None for one in group):
            yield Moment(tuple(group))
            group = []
        group.append(frame)
    if group:
        yield Moment(tuple(group))
