"""Live topics in, frames out, and a sentence on what is missing when there are none."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.ros.common.clock_watch import ClockWatch
from dmt_loc_ros.ros.common.image_inbox import ImageInbox
from dmt_loc_ros.ros.common.inbox import Inbox
from dmt_loc_ros.ros.common.messages import seconds
from dmt_loc_ros.ros.common.settings import InputSettings
from dmt_loc_ros.sources.assembler import FrameAssembler, MissingInput
from dmt_loc_ros.sources.messages import frame_of
from dmt_loc_ros.sources.transports import COLOUR_TRANSPORTS, without_transport

LOSS_ADVICE = "large best-effort images get lost: publish them reliably, or see fastdds_large_images.xml"


class Inputs:
    """What a query needs. It reads one image at a time, the newest."""

    PATIENCE_S = 0.5
    """How long an image may wait for its transforms."""
    IMAGES_QUEUED = IMAGES_AT_ONCE = 1
    POSES = False

    def __init__(self, node: Node, settings: InputSettings, needs_camera: bool, pose_topic: str = "") -> None:
        self._node, self._settings, self.needs_camera = node, settings, needs_camera
        self.on_time_jump: Callable[[], None] = lambda: None
        self._clock = ClockWatch(node.get_parameter("use_sim_time").value)
        self._images = ImageInbox(node, "image", COLOUR_TRANSPORTS, self.IMAGES_QUEUED)
        camera = without_transport(self._images.topic)
        shared = {name: value for name, value in settings if name in SourceSettings.model_fields}
        self.assembler = FrameAssembler(SourceSettings(**shared, pose_topic=pose_topic), poses=self.POSES, topic=camera)
        info_topics = ["camera_info", f"{camera.rpartition('/')[0]}/camera_info"]
        self._infos = Inbox(node, info_topics, [CameraInfo], self.IMAGES_QUEUED, latched=True)
        self._feeds: dict[Inbox, Callable[[Any], None]] = {
            Inbox(node, ["tf_static", "/tf_static"], [TFMessage], 100, True): lambda m: self.assembler.add_tf(m, True),
            Inbox(node, ["tf", "/tf"], [TFMessage], 500): self._add_tf,
            self._infos: self._add_camera_info,
        }
        self._held: deque[tuple[float, Any]] = deque(maxlen=self.IMAGES_QUEUED + 2)
        self._silent_since: float | None = -float("inf")
        self._lacking = ""
        self._odom_frame = "odom"
        self._notes: set[str] = set()
        self.images_read = self.images_dropped = self.infos_read = 0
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
            for message in inbox.take(self.IMAGES_AT_ONCE if isinstance(inbox, ImageInbox) else None):
                try:
                    add(message)
                except SourceError as error:
                    self._note(f"{inbox.topic}: {error}")
        self._images.keep_up()

    def newest_frame(self, on_arrival: Callable[[], None]) -> Frame | None:
        """If there is no image, `on_arrival` is called when one comes."""
        if not self._held:  # A moving mount's transform trails each image, so the newest alone would never do.
            self._read_images()
            while len(self._held) > 1:
                self._held.popleft()
        if not self._held:
            self._images.announce_next(on_arrival)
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
        for message in self._images.take(self.IMAGES_AT_ONCE):
            self._silent_since = None
            self.images_read += 1
            if not seconds(message.header.stamp):
                self._note("images have no stamps, so the time of reading is used: fix the camera's driver")
                message.header.stamp = self._node.get_clock().now().to_msg()
            if self._clock.see_image(seconds(message.header.stamp)):
                self._start_over()
            self._held.append((time.monotonic(), message))

    def _ready_frames(self, patient: bool = True) -> Iterator[Frame]:
        while self._held:
            arrival, message = self._held[0]
            waited_s = time.monotonic() - arrival
            try:
                frame = self._assemble(message)
            except SourceError as error:
                full = len(self._held) == self._held.maxlen
                if waited_s >= Inputs.PATIENCE_S or full:
                    self._lacking = str(error)
                if patient and waited_s < self.PATIENCE_S and not full:
                    return
                self.images_dropped += 1
                self._held.popleft()
                continue
            if patient and self._may_improve(frame, waited_s):
                return
            self._lacking, self.header = "", Header(stamp=message.header.stamp, frame_id=message.header.frame_id)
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
