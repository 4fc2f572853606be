"""RViz markers. Their stamps are zero, which RViz draws with the newest transform."""

import colorsys

import numpy as np
from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.ros.common.messages import point_message, pose_message

MOST_KEYFRAMES = 3000
_BLUE = ColorRGBA(r=0.2, g=0.5, b=1.0, a=0.8)
_GREEN = ColorRGBA(r=0.1, g=0.8, b=0.2, a=1.0)
GREY = ColorRGBA(r=0.6, g=0.6, b=0.6, a=0.6)


def keyframe_markers(frame_id: str, poses: Array) -> MarkerArray:
    """A stroke along each camera's line of sight. A long route is thinned."""
    shown = np.asarray(poses[:: len(poses) // MOST_KEYFRAMES + 1])
    marker = new_marker(frame_id, "keyframes", 0, Marker.LINE_LIST, (0.02, 0.0, 0.0), _BLUE)
    origin = shown[0, :3, 3]  # RViz draws points in single precision.
    marker.pose.position = point_message(origin)
    ends = np.stack([shown[:, :3, 3], shown[:, :3, 3] + 0.25 * shown[:, :3, 2]], axis=1) - origin
    marker.points = [point_message(end) for end in ends.reshape(-1, 3)]
    return MarkerArray(markers=[marker])


def estimate_markers(frame_id: str, estimate: Estimate, keyframe_poses: Array) -> MarkerArray:
    """The anchors, larger and greener with their confidence, and the fix: grey if it was rejected."""
    markers = [Marker(header=Header(frame_id=frame_id), action=Marker.DELETEALL)]
    for rank, anchor in enumerate(estimate.anchors):
        size = 0.08 + 0.4 * float(anchor.confidence) ** 0.5
        colour = red_to_green(anchor.confidence / max(estimate.anchors[0].confidence, 1e-9), 0.8)
        markers.append(new_marker(frame_id, "anchors", rank, Marker.SPHERE, (size, size, size), colour))
        markers[-1].pose = pose_message(keyframe_poses[anchor.keyframe])
    if estimate.pose is not None:
        markers.append(
            new_marker(frame_id, "fix", 0, Marker.ARROW, (0.7, 0.1, 0.1), _GREEN if estimate.accepted else GREY)
        )
        markers[-1].pose = pose_message(estimate.pose)
    return MarkerArray(markers=markers)


def new_marker(frame_id: str, group: str, index: int, shape: int, size: tuple[float, ...], colour: ColorRGBA) -> Marker:
    scale = Vector3(x=size[0], y=size[1], z=size[2])
    return Marker(header=Header(frame_id=frame_id), ns=group, id=index, type=shape, scale=scale, color=colour)


def red_to_green(fraction: float, alpha: float) -> ColorRGBA:
    red, green, blue = colorsys.hsv_to_rgb(min(float(fraction), 1.0) / 3, 0.9, 0.9)
    return ColorRGBA(r=red, g=green, b=blue, a=alpha)
