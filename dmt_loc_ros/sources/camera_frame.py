"""The camera's frame as a recording gives it, and the optical frame in which all poses are kept (REP 103)."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.sources.frame_roles import is_camera

_BODY_FROM_OPTICAL = compose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], [0, 0, 0])
_OTHER_SENSOR = re.compile("depth|imu|gyro|accel")
_MOST_LISTED = 4


def frame_from_optical(settings: SourceSettings) -> Pose:
    return _BODY_FROM_OPTICAL if settings.camera_axes == "body" else np.eye(4)


def optical_name(frame: str, settings: SourceSettings) -> str:
    """A pose with optical axes must not pass for that of a frame with a body's."""
    return f"{frame}_optical" if settings.camera_axes == "body" else frame


def unknown_frame_advice(frame: str, known: Collection[str], *, flags: bool) -> str:
    """For images whose frame TF lacks. Settings are spelled as flags or as a node's parameters."""

    def rank(name: str) -> tuple[bool, bool, float, str]:
        return "optical" not in name, bool(_OTHER_SENSOR.search(name)), -SequenceMatcher(a=name, b=frame).ratio(), name

    setting, axes = ("--camera-frame-id", "--camera-axes body") if flags else ("camera_frame_id", "camera_axes:=body")
    likely = sorted(filter(is_camera, known), key=rank)[:_MOST_LISTED]
    choice = f"set {setting} to the camera's frame in TF"
    if not likely:
        return f"TF does not have the images' frame. Publish the camera's mount on /tf_static, or {choice}"
    return (
        f"TF does not have the images' frame, so {choice}, likely {' or '.join(likely)}. "
        f"Add {axes} if that frame's x axis points forward"
    )
