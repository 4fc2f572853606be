"""The live inputs of a recording."""

from collections.abc import Iterator

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import LaserScan

from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.ros.common.camera_feed import LOSS_ADVICE, CameraFeed
from dmt_loc_ros.ros.common.image_inbox import ImageInbox
from dmt_loc_ros.ros.common.inbox import Inbox
from dmt_loc_ros.ros.common.inputs import Inputs
from dmt_loc_ros.ros.common.settings import InputSettings
from dmt_loc_ros.sources.transports import DEPTH_TRANSPORTS


class MappingInputs(Inputs):
    """What a map needs: every image, with its pose and, for the first camera, its depth and a scan."""

    PATIENCE_S = 7.0
    IMAGES_QUEUED = 120
    """Fast DDS can take 3 s to resend a lost message, and then delivers all that have come since."""
    IMAGES_AT_ONCE = 15
    """Keeps images and depth in step through such a burst."""
    POSES = True
    DEPTH_PATIENCE_S = 1.0

    def __init__(self, node: Node, settings: InputSettings, needs_camera: bool, pose_topic: str, depth: bool) -> None:
        super().__init__(node, settings, needs_camera, pose_topic)
        pose_kinds = [PoseWithCovarianceStamped, PoseStamped, Odometry]
        self._feeds[Inbox(node, [pose_topic or "amcl_pose"], pose_kinds, 100, latched=True)] = self.assembler.add_pose
        self._feeds[Inbox(node, ["odom"], [Odometry], 100)] = self.assembler.add_odometry
        self._depths = ImageInbox(node, "depth", DEPTH_TRANSPORTS, self.IMAGES_QUEUED) if depth else None
        if self._depths:
            self._feeds[self._depths] = self.assembler.add_depth
            self._feeds[Inbox(node, ["scan"], [LaserScan], 100)] = self.assembler.add_scan

    @property
    def warning(self) -> str:
        losing = any(not one.images.reliable and one.infos_read > 2 * one.images_read + 60 for one in self.cameras)
        return super().warning or (f"fewer than half of the images arrive; {LOSS_ADVICE}" if losing else "")

    def frames(self) -> Iterator[Frame]:
        self.update()
        for camera in self.cameras:
            camera.read_images()
        return self._ready_frames(patient=True)

    def last_frames(self) -> Iterator[Frame]:
        """All that has arrived, without waiting any longer for depth or transforms."""
        for _ in range(self.IMAGES_QUEUED // self.IMAGES_AT_ONCE):
            yield from self.frames()
        yield from self._ready_frames(patient=False)

    def may_improve(self, feed: CameraFeed, frame: Frame, waited_s: float) -> bool:
        has_depth = feed is self.cameras[0] and self._depths is not None and self._depths.published
        return has_depth and frame.read_depth is None and waited_s < self.DEPTH_PATIENCE_S

    def _ready_frames(self, patient: bool) -> Iterator[Frame]:
        for camera in self.cameras:
            yield from (frame for frame in camera.ready_frames(patient) if self._has_own_frame(camera, frame))
