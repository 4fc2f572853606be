"""The robot's cameras and transforms, live."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name
from tf2_msgs.msg import TFMessage

from dmt_loc_ros.core.errors import SettingsError, SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.ros.common.camera_feed import CameraFeed
from dmt_loc_ros.ros.common.clock_watch import ClockWatch
from dmt_loc_ros.ros.common.image_inbox import ImageInbox
from dmt_loc_ros.ros.common.inbox import Inbox
from dmt_loc_ros.ros.common.messages import seconds
from dmt_loc_ros.ros.common.settings import InputSettings
from dmt_loc_ros.sources.assembler import FrameAssembler
from dmt_loc_ros.sources.messages import frame_of
from dmt_loc_ros.sources.rig import for_each_camera, shared_frame

ODOMETRY_PATIENCE_S = 0.3
"""How long an image waits for the odometry of its time, which may come a little later."""


class Inputs:
    """What a query needs. It reads one image of each camera at a time, the newest."""

    PATIENCE_S = 0.5
    """How long an image may wait for its transforms."""
    IMAGES_QUEUED = IMAGES_AT_ONCE = 1
    POSES = False

    def __init__(self, node: Node, settings: InputSettings, needs_camera: bool, pose_topic: str = "") -> None:
        self._node, self._settings, self.needs_camera = node, settings, needs_camera
        self.on_time_jump: Callable[[], None] = lambda: None
        self.takes_transform: Callable[[Any, bool], bool] = lambda transform, static: True
        self._clock = ClockWatch(node.get_parameter("use_sim_time").value)
        self._odom_frame = "odom"
        self._notes: set[str] = set()
        self._frames_named: dict[str, CameraFeed] = {}
        shared = {name: value for name, value in settings if name in SourceSettings.model_fields}
        self.cameras: list[CameraFeed] = []
        for image, info, frame in _camera_topics(settings):
            own = SourceSettings(**shared, pose_topic=pose_topic).model_copy(update={"camera_frame_id": frame})
            self.cameras.append(CameraFeed(node, self, image, info, partial(self._assembler, own)))
        self.assembler = self.cameras[0].assembler
        self._tf = Inbox(node, ["tf", "/tf"], [TFMessage], 500)
        self._feeds: dict[Inbox, Callable[[Any], None]] = {
            Inbox(node, ["tf_static", "/tf_static"], [TFMessage], 100, True): partial(self._add_tf, static=True),
            self._tf: self._add_tf,
        }

    @property
    def now(self) -> float:
        return self._node.get_clock().now().nanoseconds / 1e9

    @property
    def tf_topic(self) -> str:
        return self._tf.topic

    @property
    def waiting_for(self) -> str:
        """Empty while any camera works."""
        problems = self._problems()
        return "; ".join(dict.fromkeys(problems)) if all(problems) else ""

    @property
    def warning(self) -> str:
        failing = zip(self.cameras, self._problems(), strict=True)
        without = [f"going on without {camera.images.topic} ({problem})" for camera, problem in failing if problem]
        return "; ".join(filter(None, [self._clock.mismatch, *without]))

    def update(self) -> None:
        """Read everything but the images."""
        self._odom_frame = self.odometry.odom_frame or self._odom_frame
        if self._clock.tick(self.now):
            self._start_over()
        for inbox, add in self._feeds.items():
            for message in inbox.take(self.IMAGES_AT_ONCE if isinstance(inbox, ImageInbox) else None):
                try:
                    add(message)
                except SourceError as error:
                    self.note(f"{inbox.topic}: {error}")
        for camera in self.cameras:
            camera.update()

    @property
    def odometry(self) -> FrameAssembler:
        """An assembler that knows the robot's base, which it finds from its camera."""
        return next(iter(self._frames_named.values()), self.cameras[0]).assembler

    def newest_frames(self) -> dict[CameraFeed, Frame]:
        """Of the cameras that have a new one."""
        frames = ((camera, camera.newest_frame()) for camera in self.cameras)
        return {camera: frame for camera, frame in frames if frame and self._has_own_frame(camera, frame)}

    def announce_next(self, callback: Callable[[], None]) -> None:
        """Call back when an image comes, or a transform for one that is waiting."""
        for camera in self.cameras:
            (self._tf if camera.holds_images else camera.images).announce_next(callback)

    def close(self) -> None:
        for camera in self.cameras:
            camera.close()
        for inbox in self._feeds:
            inbox.close()

    def see_image(self, topic: str, stamp: float) -> None:
        if self._clock.see_image(stamp, topic):
            self._start_over()

    def may_improve(self, feed: CameraFeed, frame: Frame, waited_s: float) -> bool:
        late = frame.odom_from_camera is None and feed.assembler.odom_from_base() is not None
        return late and waited_s < ODOMETRY_PATIENCE_S

    def note(self, note: str) -> None:
        if note not in self._notes and len(self._notes) < 100:
            self._notes.add(note)
            self._node.get_logger().warning(note)

    def _assembler(self, settings: SourceSettings, topic: str) -> FrameAssembler:
        if self.cameras:
            return self.cameras[0].assembler.for_camera(settings, topic)
        return FrameAssembler(settings, poses=self.POSES, topic=topic)

    def _has_own_frame(self, camera: CameraFeed, frame: Frame) -> bool:
        if (first := self._frames_named.setdefault(frame.names.camera, camera)) is not camera:
            camera.lacking = shared_frame(first.images.topic, camera.images.topic, frame.names.camera)
        return first is camera

    def _problems(self) -> list[str]:
        return [
            one.silence(self._settings.image_timeout_s) or self._clock.stalled or one.lacking for one in self.cameras
        ]

    def _add_tf(self, message: TFMessage, static: bool = False) -> None:
        """Odometry from before a jump in time would pass for the newest, and carry a seed astray."""
        message.transforms = [one for one in message.transforms if self.takes_transform(one, static)]
        for transform in () if static else message.transforms:
            if frame_of(transform) == self._odom_frame and self._clock.see_odometry(seconds(transform.header.stamp)):
                self._start_over()
        self.assembler.add_tf(message, static)

    def _start_over(self) -> None:
        self._node.get_logger().warning("Time jumped back: forgetting the transforms and starting over.")
        for camera in self.cameras:
            camera.start_over()
        self.on_time_jump()


def _camera_topics(settings: InputSettings) -> list[tuple[str, str, str]]:
    """For each camera, its image topic, its CameraInfo topic and its frame. One camera may be chosen by remapping."""
    lists = for_each_camera(
        image=settings.image, camera_info=settings.camera_info, camera_frame_id=settings.camera_frame_id
    )
    for topic in filter(None, (own[name] for own in lists for name in ("image", "camera_info"))):
        try:
            validate_topic_name(topic)
        except InvalidTopicNameException as error:
            raise SettingsError(f"'{topic}' is not a topic's name: {str(error).splitlines()[0]}") from None
    remapped = "camera_info" if len(lists) == 1 else ""
    return [(own["image"] or "image", own["camera_info"] or remapped, own["camera_frame_id"]) for own in lists]
