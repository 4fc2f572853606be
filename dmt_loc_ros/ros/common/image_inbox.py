"""A camera's images, by whichever of its transports is published."""

import importlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from dmt_loc_ros.ros.common.inbox import Inbox, Match, type_name
from dmt_loc_ros.sources.bags import message_types as types
from dmt_loc_ros.sources.transports import transport_of, without_transport
from dmt_loc_ros.sources.video import VideoDecoder, is_video

PACKETS_QUEUED = 120
_PACKETS_OF_PATIENCE = 30
_MOST_LISTED = 8


def image_kinds() -> list[Any]:
    """Video's message packages are optional."""
    kinds = [Image, CompressedImage]
    for name in types.VIDEO:
        module, _, kind = name.replace("/", ".").rpartition(".")
        with suppress(ImportError, AttributeError):
            kinds.append(getattr(importlib.import_module(module), kind))
    return kinds


def missing_package(topic: str, kind: str) -> str:
    """For a video topic whose type cannot be imported."""
    return f"{topic} carries video, which needs the ROS package {kind.split('/')[0]}: install it"


class ImageInbox(Inbox):
    """Keeps the newest `depth` images. Video is decoded as it comes, since each packet builds on those before."""

    def __init__(self, node: Node, name: str, transports: Sequence[str], depth: int) -> None:
        topic, kinds = node.resolve_topic_name(name), image_kinds()
        if transport_of(topic):
            kinds.insert(0, CompressedImage)
        self._video_topics: set[str] = set()
        self._decoded: deque[Any] = deque(maxlen=depth)
        super().__init__(node, [name, *(f"{topic}/{transport}" for transport in transports)], kinds, depth)

    @property
    def undecodable(self) -> str:
        """Why video that arrives gives no image."""
        stuck = self._video.packets_without_image > _PACKETS_OF_PATIENCE
        return f"{self.topic}: {self._video.problem}" if stuck else ""

    def keep_up(self) -> None:
        """Call this often, also while no image is wanted."""
        if self._carries_video(self._match):
            for packet in super().take():
                self._decoded.extend(self._video.add(packet) if is_video(packet) else [packet])
        else:
            self.follow()

    def take(self, most: int | None = None) -> Iterator[Any]:
        if not self._carries_video(self._match):
            messages = list(super().take(most))
            if not any(map(is_video, messages)):
                yield from messages
                return
            self._video_topics.add(self.topic)  # Video in a CompressedImage, which needs a longer queue.
            self.close()
            self._subscribe(self._match)
        self.keep_up()
        for _ in range(min(most or self._depth, len(self._decoded))):
            yield self._decoded.popleft()

    def silence(self) -> str:
        if self.published:
            return self.undecodable or super().silence()
        if self.foreign and self.foreign[1] in types.VIDEO:
            return missing_package(*self.foreign)
        cameras = self._other_cameras()
        listed = ", ".join(cameras[:_MOST_LISTED]) + ", ..." * (len(cameras) > _MOST_LISTED)
        return f"{super().silence()}; " + (f"the image topics are {listed}" if cameras else "there is no image topic")

    def _other_cameras(self) -> list[str]:
        topics = [
            topic
            for topic, kinds in self._node.get_topic_names_and_types()
            if set(kinds) & set(types.IMAGES) and "relocalizer" not in topic and self._node.count_publishers(topic)
        ]
        return sorted(set(map(without_transport, topics)))

    def _carries_video(self, match: Match) -> bool:
        return type_name(match.kind) in types.VIDEO or match.topic in self._video_topics

    def _queued(self, match: Match) -> int:
        return max(self._depth, PACKETS_QUEUED) if self._carries_video(match) else self._depth

    def _subscribe(self, match: Match) -> None:
        self._video = VideoDecoder()
        super()._subscribe(match)
