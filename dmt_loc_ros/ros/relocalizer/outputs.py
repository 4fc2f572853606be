"""What the relocalizer shows of each query."""

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.ros.common.markers import estimate_markers, keyframe_markers
from dmt_loc_ros.ros.common.messages import LATCHED, fix_message, image_message, time_message
from dmt_loc_ros.ros.relocalizer.debug_image import draw_verdict


class Outputs:
    """Pictures and markers are made only while someone subscribes."""

    def __init__(self, node: Node) -> None:
        self._pose = node.create_publisher(PoseWithCovarianceStamped, "~/pose", 10)
        self._keyframes = node.create_publisher(MarkerArray, "~/keyframes", LATCHED)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 1)
        self._debug_image = node.create_publisher(Image, "~/debug_image", 1)

    @property
    def pose_is_wanted(self) -> bool:
        return self._pose.get_subscription_count() > 0

    def show_map(self, frame_id: str, keyframe_poses: Array) -> None:
        self._frame_id, self._keyframe_poses = frame_id, keyframe_poses
        self._keyframes.publish(keyframe_markers(frame_id, keyframe_poses))

    def show(self, header: Header, frame: Frame, estimate: Estimate) -> None:
        """`header` is the image's own, whose stamp a float would round."""
        if estimate.accepted and estimate.pose is not None and estimate.covariance is not None:
            stamp = time_message(estimate.stamp + estimate.time_offset_s) if estimate.time_offset_s else header.stamp
            self._pose.publish(fix_message(stamp, self._frame_id, estimate.pose, estimate.covariance))
        if self._markers.get_subscription_count():
            self._markers.publish(estimate_markers(self._frame_id, estimate, self._keyframe_poses))
        if self._debug_image.get_subscription_count():
            self._debug_image.publish(image_message(header, draw_verdict(frame.read_image(), estimate)))
