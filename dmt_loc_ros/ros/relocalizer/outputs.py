"""What the relocalizer shows of each query."""

from contextlib import suppress

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Header, String
from visualization_msgs.msg import MarkerArray

from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.ros.common.markers import estimate_markers, keyframe_markers
from dmt_loc_ros.ros.common.messages import LATCHED, fix_message, image_message, time_message
from dmt_loc_ros.ros.relocalizer.debug_image import draw_verdict
from dmt_loc_ros.ros.relocalizer.site import Site


class Outputs:
    """Pictures and markers are made only while someone subscribes."""

    def __init__(self, node: Node) -> None:
        self._pose = node.create_publisher(PoseWithCovarianceStamped, "~/pose", 10)
        self._keyframes = node.create_publisher(MarkerArray, "~/keyframes", LATCHED)
        self._floor = node.create_publisher(String, "~/floor", LATCHED)
        self._shown_floor: str | None = None
        self._localized = node.create_publisher(Bool, "~/localized", LATCHED)
        self._shown_localized: bool | None = None
        self.show_localized(False)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 1)
        self._debug_image = node.create_publisher(Image, "~/debug_image", 1)

    @property
    def pose_is_wanted(self) -> bool:
        return self._pose.get_subscription_count() > 0

    def use(self, site: Site) -> None:
        self._site, self._shown_floor = site, None
        self.show_floor("" if len(site.paths) == 1 else None)

    def show_localized(self, localized: bool) -> None:
        if localized != self._shown_localized:
            self._shown_localized = localized
            self._localized.publish(Bool(data=localized))

    def show_floor(self, floor: str | None) -> None:
        if floor is not None and floor != self._shown_floor and floor in self._site.paths:
            self._shown_floor = floor
            self._floor.publish(String(data=self._site.paths[floor].name))
            self._keyframes.publish(keyframe_markers(self._site.frame_id, self._site.maps[floor].poses))

    def show(self, header: Header, frame: Frame, estimate: Estimate) -> None:
        """`header` is the image's own, whose stamp a float would round."""
        if estimate.confirmed and estimate.pose is not None and estimate.covariance is not None:
            stamp = time_message(estimate.stamp + estimate.time_offset_s) if estimate.time_offset_s else header.stamp
            self._pose.publish(fix_message(stamp, self._site.frame_id, estimate.pose, estimate.covariance))
        if self._markers.get_subscription_count():
            self._markers.publish(
                estimate_markers(self._site.frame_id, estimate, self._site.maps[estimate.floor].poses)
            )
        if self._debug_image.get_subscription_count():
            with suppress(ImageError):  # The other cameras of a rig have answered.
                self._debug_image.publish(image_message(header, draw_verdict(frame.read_image(), estimate)))
