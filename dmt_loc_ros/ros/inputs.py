"""Live topics in, frames out, and a sentence on what is missing when there are none."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.ros.clock_watch import ClockWatch
from dmt_loc_ros.ros.inbox import Inbox
from dmt_loc_ros.ros.messages import seconds
from dmt_loc_ros.ros.settings import InputSettings
from dmt_loc_ros.sources.assembler import FrameAssembler, MissingInput
from dmt_loc_ros.sources.calibration import is_rectified
from dmt_loc_ros.sources.messages import frame_of

LOSS_ADVICE = "large best-effort images get lost: publish them reliably, or see fastdds_large_images.xml"


class Inputs:
    """What a query needs. It reads one image at a time, the newest."""

    PATIENCE_S = 0.5
    """How long an image may wait for its transforms."""
    IMAGES_QUEUED = 1
    POSES = False

    def __init__(self, node: Node, settings: InputSettings, needs_camera: bool, pose_topic: str = "") -> None:
        self._node, self._settings, self.needs_camera = node, settings, needs_camera
        self.on_time_jump: Callable[[], None] = lambda: None
        self._clock = ClockWatch(node.get_parameter("use_sim_time").value)
        self._images = _image_inbox(node, "image", "compressed", self.IMAGES_QUEUED)
        camera = self._images.topic.removesuffix("/compressed")
        shared = {name: value for name, value in settings if name in SourceSettings.model_fields}
        self.assembler = FrameAssembler(
            SourceSettings(**shared, pose_topic=pose_topic), poses=self.POSES, rectified=is_rectified(camera)
        )
        info_topics = ["camera_info", f"{camera.rpartition('/')[0]}/camera_info"]
        self._infos = Inbox(node, info_topics, [CameraInfo], self.IMAGES_QUEUED, latched=True)
        self._feeds: dict[Inbox, Callable[[Any], None]] = {
            Inbox(node, ["tf_static", "/tf_static"], [TFMessage], 100, True): lambda m: self.assembler.add_tf(m, True),
            Inbox(node, ["tf", "/tf"], [TFMessage], 500): self._add_tf,
            self._infos: self._add_camera_info,
        }
        self._held: deque[tuple[float, Any]] = deque(maxlen=3 * self.IMAGES_QUEUED)
        self._silent_since: float | None = -float("inf")
        self._lacking = ""
        self._odom_frame = "odom"
        self._notes: set[str] = set()
        self.images_read = self.infos_read = 0
        self.header = Header()
        """Of the last frame given out."""

    @property
    def now(self) -> float:
        return self._node.get_clock().now().nanoseconds / 1e9

    @property
    def waiting_for(self) -> str:
        if self._silent_since is not None and time.monotonic() - self._silent_since > self._settings.image_timeout_s:
            start = "the camera has stopped" if self.images_read else "no image yet"
            advice = f" ({LOSS_ADVICE})" if self._images.published and not self._images.reliable else ""
            return f"{start}: {self._images.silence()}{advice}"
        return self._clock.stalled or self._lacking

    @property
    def warning(self) -> str:
        return self._clock.mismatch

    def update(self) -> None:
        """Read everything but the images."""
        self._odom_frame = self.assembler.odom_frame or self._odom_frame
        if self._clock.tick(self.now):
            self._start_over()
        for inbox, add in self._feeds.items():
            for message in inbox.take():
                try:
                    add(message)
                except SourceError as error:
                    self._note(f"{inbox.topic}: {error}")
        self._images.follow()

    def newest_frame(self) -> Frame | None:
        if not self._held:  # A moving mount's transform trails each image, so the newest alone would never do.
            self._read_images()
        return next(self._ready_frames(), None)

    def close(self) -> None:
        for inbox in (self._images, *self._feeds):
            inbox.close()

    def _add_tf(self, message: TFMessage) -> None:
        """Odometry from before a jump in time would pass for the newest, and carry a seed astray."""
        for transform in message.transforms:
            if frame_of(transform) == self._odom_frame and self._clock.see_odometry(seconds(transform.header.stamp)):
                self._start_over()
        self.assembler.add_tf(message, static=False)

    def _add_camera_info(self, message: CameraInfo) -> None:
        self.infos_read += 1
        self.assembler.add_camera_info(message)

    def _read_images(self) -> None:
        if self._silent_since is None:
            self._silent_since = time.monotonic()
        for message in self._images.take():
            self._silent_since = None
            self.images_read += 1
            if not seconds(message.header.stamp):
                self._note("images have no stamps, so the time of reading is used: fix the camera's driver")
                message.header.stamp = self._node.get_clock().now().to_msg()
            if self._clock.see_image(seconds(message.header.stamp)):
                self._start_over()
            self._held.append((time.monotonic(), message))

    def _ready_frames(self) -> Iterator[Frame]:
        while self._held:
            arrival, message = self._held[0]
            waited_s = time.monotonic() - arrival
            try:
                frame = self._assemble(message)
            except SourceError as error:
                if waited_s < self.PATIENCE_S and len(self._held) != self._held.maxlen:
                    return
                self._lacking = str(error)
                self._held.popleft()
                continue
            if self._may_improve(frame, waited_s):
                return
            self._lacking, self.header = "", message.header
            self._held.popleft()
            yield frame

    def _assemble(self, message: Any) -> Frame:
        frame = self.assembler.frame(message)
        for note in self.assembler.notes.values():
            self._note(note)
        if frame.camera is None and self.needs_camera:
            problem = self.assembler.camera_problem if self.infos_read else self._infos.silence()
            raise MissingInput(f"no calibration: {problem}")
        return frame

    def _may_improve(self, frame: Frame, waited_s: float) -> bool:
        return frame.camera is None and self._infos.published and not self.infos_read and waited_s < self.PATIENCE_S

    def _start_over(self) -> None:
        self._node.get_logger().warning("Time jumped back: forgetting the transforms and starting over.")
        self.assembler.reset()
        self._held.clear()
        self.on_time_jump()

    def _note(self, note: str) -> None:
        if note not in self._notes and len(self._notes) < 100:
            self._notes.add(note)
            self._node.get_logger().warning(note)


class MappingInputs(Inputs):
    """What a map needs: every image, with its pose and its depth."""

    PATIENCE_S = 2.0
    IMAGES_QUEUED = 30
    POSES = True
    DEPTH_PATIENCE_S = 0.4

    def __init__(self, node: Node, settings: InputSettings, needs_camera: bool, pose_topic: str, depth: bool) -> None:
        super().__init__(node, settings, needs_camera, pose_topic)
        pose_kinds = [PoseWithCovarianceStamped, PoseStamped, Odometry]
        self._feeds[Inbox(node, [pose_topic or "amcl_pose"], pose_kinds, 100, latched=True)] = self.assembler.add_pose
        self._feeds[Inbox(node, ["odom"], [Odometry], 100)] = self.assembler.add_odometry
        self._depths = _image_inbox(node, "depth", "compressedDepth", self.IMAGES_QUEUED) if depth else None
        if self._depths:
            self._feeds[self._depths] = self.assembler.add_depth

    @property
    def warning(self) -> str:
        losing = not self._images.reliable and self.infos_read > 2 * self.images_read + 60
        return super().warning or (f"fewer than half of the images arrive; {LOSS_ADVICE}" if losing else "")

    def frames(self) -> Iterator[Frame]:
        self._read_images()
        return self._ready_frames()

    def _may_improve(self, frame: Frame, waited_s: float) -> bool:
        lacks_depth = self._depths is not None and self._depths.published and frame.read_depth is None
        return (lacks_depth and waited_s < self.DEPTH_PATIENCE_S) or super()._may_improve(frame, waited_s)


def _image_inbox(node: Node, name: str, transport: str, depth: int) -> Inbox:
    """The topic itself or, if only that is published, its image_transport companion."""
    topic = node.resolve_topic_name(name)
    kinds = [CompressedImage, Image] if topic.endswith(transport) else [Image, CompressedImage]
    return Inbox(node, [name, f"{topic}/{transport}"], kinds, depth)
