"""One camera's live topics in, frames out, and a sentence on what is missing when there are none."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.ros.common.image_inbox import ImageInbox
from dmt_loc_ros.ros.common.inbox import Inbox
from dmt_loc_ros.ros.common.messages import seconds
from dmt_loc_ros.sources.assembler import FrameAssembler, MissingInput
from dmt_loc_ros.sources.transports import COLOUR_TRANSPORTS, without_transport

LOSS_ADVICE = "large best-effort images get lost: publish them reliably, or see fastdds_large_images.xml"
_REPORTED_AFTER_S = 0.5


class Robot(Protocol):
    """What the cameras of a rig share."""

    PATIENCE_S: float
    IMAGES_QUEUED: int
    IMAGES_AT_ONCE: int
    needs_camera: bool

    def see_image(self, topic: str, stamp: float) -> None: ...

    def may_improve(self, feed: "CameraFeed", frame: Frame, waited_s: float) -> bool: ...

    def note(self, note: str) -> None: ...


class CameraFeed:
    def __init__(
        self, node: Node, robot: Robot, image: str, info: str, assembler_for: Callable[[str], FrameAssembler]
    ) -> None:
        """Without `info`, or if nothing publishes it, the calibration is read from beside the image."""
        self._node, self._robot = node, robot
        self.images = ImageInbox(node, image, COLOUR_TRANSPORTS, robot.IMAGES_QUEUED)
        camera = without_transport(self.images.topic)
        self.assembler = assembler_for(camera)
        info_topics = [*filter(None, [info]), f"{camera.rpartition('/')[0]}/camera_info"]
        self._infos = Inbox(node, info_topics, [CameraInfo], robot.IMAGES_QUEUED, latched=True)
        self._held: deque[tuple[float, Any]] = deque(maxlen=robot.IMAGES_QUEUED + 2)
        self._silent_since: float | None = -float("inf")
        self.lacking = ""
        self.images_read = self.images_dropped = self.infos_read = 0
        self.header = Header()
        """Of the last frame given out."""

    @property
    def holds_images(self) -> bool:
        return bool(self._held)

    def silence(self, timeout_s: float) -> str:
        """Why no image comes, once none has for that long."""
        if self._silent_since is None or time.monotonic() - self._silent_since <= timeout_s:
            return ""
        start = "the camera has stopped" if self.images_read else "no image yet"
        advice = f" ({LOSS_ADVICE})" if self.images.published and not self.images.reliable else ""
        return f"{start}: {self.images.silence()}{advice}"

    def update(self) -> None:
        """Read everything but the images."""
        for message in self._infos.take():
            self.infos_read += 1
            self.assembler.add_camera_info(message)
        self.images.keep_up()

    def newest_frame(self) -> Frame | None:
        if not self._held:  # A moving mount's transform trails each image, so the newest alone would never do.
            self.read_images()
            while len(self._held) > 1:
                self._held.popleft()
        return next(self.ready_frames(), None)

    def read_images(self) -> None:
        if self._silent_since is None:
            self._silent_since = time.monotonic()
        for message in self.images.take(self._robot.IMAGES_AT_ONCE):
            self._silent_since = None
            self.images_read += 1
            if not seconds(message.header.stamp):
                self._robot.note("images have no stamps, so the time of reading is used: fix the camera's driver")
                message.header.stamp = self._node.get_clock().now().to_msg()
            self._robot.see_image(self.images.topic, seconds(message.header.stamp))
            self._held.append((time.monotonic(), message))

    def ready_frames(self, patient: bool = True) -> Iterator[Frame]:
        while self._held:
            arrival, message = self._held[0]
            waited_s = time.monotonic() - arrival
            try:
                frame = self._assemble(message)
            except SourceError as error:
                full = len(self._held) == self._held.maxlen
                if waited_s >= _REPORTED_AFTER_S or full:
                    self.lacking = str(error)
                if patient and waited_s < self._robot.PATIENCE_S and not full:
                    return
                self.images_dropped += 1
                self._held.popleft()
                continue
            awaits_info = frame.camera is None and self._infos.published and not self.infos_read
            if patient and (
                (awaits_info and waited_s < self._robot.PATIENCE_S) or self._robot.may_improve(self, frame, waited_s)
            ):
                return
            self.lacking, self.header = "", Header(stamp=message.header.stamp, frame_id=message.header.frame_id)
            self._held.popleft()
            yield frame

    def start_over(self) -> None:
        self.assembler.reset()
        self._held.clear()

    def close(self) -> None:
        self.images.close()
        self._infos.close()

    def _assemble(self, message: Any) -> Frame:
        frame = self.assembler.frame(message)
        for note in self.assembler.notes.values():
            self._robot.note(note)
        if frame.camera is None and self._robot.needs_camera:
            problem = self.assembler.camera_problem if self.infos_read else self._infos.silence()
            raise MissingInput(f"no calibration: {problem}")
        return frame
