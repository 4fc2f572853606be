"""Finds the topics to read, in a bag or on a live system, where there is one choice."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.bags import message_types as types
from dmt_loc_ros.sources.frame_roles import is_odom, leaf
from dmt_loc_ros.sources.images import encoding_of, is_depth
from dmt_loc_ros.sources.messages import frame_of
from dmt_loc_ros.sources.transports import one_per_camera, without_transport

_NOT_THE_ROBOT = re.compile(r"initial_?pose|goal|target|set_pose|relocalizer")


def namespace(topic: str) -> str:
    return without_transport(topic).rpartition("/")[0]


@dataclass(frozen=True)
class _Role:
    what: str
    flag: str
    types: Sequence[str]


_IMAGE = _Role("image", "--image-topic", types.IMAGES)
_DEPTH = _Role("depth", "--depth-topic", types.IMAGES)
_INFO = _Role("CameraInfo", "--camera-info-topic", types.CAMERA_INFO)
_TF = _Role("TF", "--tf-topic", types.TF)
_POSE = _Role("pose", "--pose-topic", types.POSES)
_ODOMETRY = _Role("Odometry", "--odom-topic", types.ODOMETRY)


class TopicChoice:
    """Each method takes the user's choice, which may be empty, and raises SourceError if it cannot be met."""

    def __init__(self, where: str, topic_types: Mapping[str, str], first_message: Callable[[str], Any]) -> None:
        self._where, self._types, self.first = where, topic_types, cache(first_message)

    def image(self, given: str) -> str:
        candidates = [topic for topic in self._pictures() if not self._is_depth(topic)]
        if (topic := self._choose(_IMAGE, given, candidates)) is None:
            present = ", ".join(sorted(self._types)[:12]) or "none with any message"
            raise SourceError(
                f"{self._where} has no camera images (Image, CompressedImage, or H.264 or H.265 video): "
                "record the camera's image and camera_info topics. "
                f"Its topics: {present}{', ...' if len(self._types) > 12 else ''}"
            )
        if self.first(topic) is None:
            raise SourceError(f"no message on {topic} in {self._where} can be read")
        if is_depth(self.first(topic)):
            raise SourceError(f"{topic} holds depth images: give --image-topic a colour or grey topic")
        return topic

    def camera_info(self, given: str, image: str) -> str | None:
        """The one beside the image, or else the one with the image's frame."""
        topics = [topic for topic in self._of(_INFO) if self.first(topic) is not None]
        beside = [topic for topic in topics if namespace(topic) == namespace(image)]
        frame = frame_of(self.first(image))
        matching = [topic for topic in beside or topics if frame_of(self.first(topic)) in (frame, "") or not frame]
        return self._choose(_INFO, given, matching or beside)

    def info_beside(self, image: str) -> Any:
        """The first CameraInfo in an image topic's namespace, or None."""
        topic = f"{namespace(image)}/camera_info"
        return self.first(topic) if topic in self._of(_INFO) else None

    def depth_candidates(self, given: str) -> list[str]:
        if given:
            return [self._named(_DEPTH, given)]
        return [topic for topic in self._pictures() if self._is_depth(topic)]

    def tf(self, given: str, image: str) -> list[str]:
        """The moving and the static topic, of the image's robot."""
        if given:
            moving = self._named(_TF, given)
            return [topic for topic in (moving, f"{moving}_static") if topic in self._types]
        named = ([topic for topic in self._of(_TF) if leaf(topic) == name] for name in ("tf", "tf_static"))
        return [topic for topics in named if (topic := self._choose(_TF, "", _nearest(topics, image)))]

    def odometry(self, given: str, image: str) -> str | None:
        """Of several, the one named 'odom'; odometry is never worth a refusal."""
        topics = [topic for topic in self._of(_ODOMETRY) if is_odom(self._frame(topic))]
        topics = _nearest([topic for topic in topics if leaf(topic) == "odom"] or topics, image)
        return self._choose(_ODOMETRY, given, topics if len(topics) == 1 else [])

    def scan(self, image: str) -> str | None:
        """Of several, the one named 'scan', or else the first."""
        topics = _nearest(sorted(topic for topic, kind in self._types.items() if kind in types.SCANS), image)
        return min(topics, key=lambda topic: leaf(topic) != "scan", default=None)

    def amcl(self, image: str) -> str | None:
        topics = _nearest([topic for topic in self._of(_POSE) if leaf(topic) == "amcl_pose"], image)
        return topics[0] if len(topics) == 1 else None

    def pose(self, given: str, image: str, robot_frames: Collection[str]) -> str | None:
        """A topic with the robot's pose in a map: not a goal, nor odometry, nor something the robot sees."""
        topics = [
            topic
            for topic in self._of(_POSE)
            if not _NOT_THE_ROBOT.search(topic)
            and not is_odom(frame := self._frame(topic))
            and frame not in robot_frames
        ]
        amcl = self.amcl(image)
        return self._choose(_POSE, given, [amcl] if amcl else topics)

    def _choose(self, role: _Role, given: str, candidates: Sequence[str]) -> str | None:
        if given:
            return self._named(role, given)
        if len(candidates) > 1:
            listed = ", ".join(candidates)
            raise SourceError(f"{self._where} has several {role.what} topics: choose with {role.flag} from {listed}")
        return candidates[0] if candidates else None

    def _named(self, role: _Role, given: str) -> str:
        topics, name = self._of(role), given.strip("/")
        same = [topic for topic in topics if topic.strip("/") == name]
        if found := same or one_per_camera(topic for topic in topics if without_transport(topic).strip("/") == name):
            return found[0]
        others = f"choose from {', '.join(topics)}" if topics else "it has none at all"
        raise SourceError(f"{self._where} has no {role.what} messages on {given} ({role.flag}): {others}")

    def _of(self, role: _Role) -> list[str]:
        return sorted(topic for topic, kind in self._types.items() if kind in role.types)

    def _frame(self, topic: str) -> str:
        return "" if (message := self.first(topic)) is None else frame_of(message)

    def _pictures(self) -> list[str]:
        topics = [topic for topic in self._of(_IMAGE) if "relocalizer" not in topic]
        return one_per_camera(topic for topic in topics if self.first(topic) is not None)

    def _is_depth(self, topic: str) -> bool:
        """mono16 may be either, so there the name decides."""
        message = self.first(topic)
        return is_depth(message) or (encoding_of(message) == "mono16" and "depth" in topic.lower())


def _nearest(topics: Sequence[str], image: str) -> list[str]:
    """The topics in the innermost namespace that holds the image; all of them if none does."""
    around = [
        topic
        for topic in topics
        if f"/{image.lstrip('/')}".startswith(f"/{namespace(topic).strip('/')}/".replace("//", "/"))
    ]
    deepest = max((len(namespace(topic)) for topic in around), default=0)
    return [topic for topic in around if len(namespace(topic)) == deepest] or list(topics)
