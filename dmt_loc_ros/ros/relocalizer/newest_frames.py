"""The newest frame of each camera, which a glance and a query share."""

import time
from dataclasses import replace
from functools import cache

from std_msgs.msg import Header

from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.glance import Glance, glances_at
from dmt_loc_ros.core.moment import Moment, moments
from dmt_loc_ros.ros.common.inputs import Inputs

_STALE_S = 1.0


class NewestFrames:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._frames: dict[str, tuple[float, Frame, Header]] = {}
        self._unqueried: dict[str, None] = {}
        """The cameras whose frame no query has had, the one that has waited longest first."""

    def read(self) -> list[Frame]:
        """Those that are new."""
        new = []
        for camera, frame in self._inputs.newest_frames().items():
            new.append(replace(frame, read_image=cache(frame.read_image)))
            self._frames[frame.names.camera] = time.monotonic(), new[-1], camera.header
            self._unqueried.setdefault(frame.names.camera)
        return new

    def glances(self) -> dict[str, Glance]:
        return glances_at(self._recent())

    def moment(self) -> tuple[Moment, Header] | None:
        """With its lead's header. Cameras that cannot be joined, for want of odometry, take turns."""
        groups = list(moments(self._recent()))
        for camera in self._unqueried:
            for moment in groups:
                if camera in (names := [frame.names.camera for frame in moment.frames]):
                    self._unqueried = {other: None for other in self._unqueried if other not in names}
                    return moment, self._frames[names[-1]][2]
        return None

    def _recent(self) -> list[Frame]:
        recent = (frame for arrival, frame, _ in self._frames.values() if time.monotonic() - arrival < _STALE_S)
        return sorted(recent, key=lambda frame: frame.stamp)
