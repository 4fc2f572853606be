"""One pass through a bag: messages in, frames out."""

import heapq
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.sources.assembler import FrameAssembler, MissingInput
from dmt_loc_ros.sources.bags.clocks import Clocks
from dmt_loc_ros.sources.bags.layout import Layout
from dmt_loc_ros.sources.bags.storage import Received
from dmt_loc_ros.sources.depth_pairing import PAIRING_S
from dmt_loc_ros.sources.frame_roles import is_odom
from dmt_loc_ros.sources.messages import child_of, frame_of, stamp_of
from dmt_loc_ros.sources.video import VideoDecoder, VideoImage, is_video

_HOLD_S = 2.5
_HOLD_BYTES = 2**28
_LOOK_AHEAD = 50


class Replay:
    """Camera messages are held for a moment, so that they leave in order and after the transforms around them."""

    def __init__(self, layout: Layout, poses: bool) -> None:
        self._layout, self._poses = layout, poses
        self.assembler = FrameAssembler(layout.settings, poses=poses, topic=layout.image, needs_base=False)
        self.clocks = Clocks(layout.settings.stamps == "receive")
        self.video = VideoDecoder()
        self._statics: dict[str, Any] = {}
        self._add_statics(layout.statics)
        if layout.first_info is not None:
            self.assembler.add_camera_info(layout.first_info)
        self._held: list[tuple[float, int, float, Received]] = []
        self._held_bytes = 0
        self._order = count()
        self._newest = -float("inf")
        self._seen_pose = False
        self.given = self.with_depth = self.skipped = self.misfits = self.late = self.jumps = 0
        self.first_skip = self.first_misfit = ""
        self.camera_problem: str | None = None

    def frames(self, messages: Iterator[Received]) -> Iterator[Frame]:
        messages = self._decoded(messages)
        for received in chain(self._opening(messages), messages):
            yield from self._take(received)
            while self._held and (self._held[0][3].time < received.time - _HOLD_S or self._held_bytes > _HOLD_BYTES):
                yield from self._release()
        self.clocks.mismatch(fatal=self._poses)
        yield from self._release_all()

    def _decoded(self, messages: Iterator[Received]) -> Iterator[Received]:
        topic = self._layout.image
        for received in messages:
            if received.topic == topic and is_video(received.message):
                images = self.video.add(received.message, received.time)
                yield from (Received(topic, image.received, image) for image in images)
            else:
                yield received
        yield from (Received(topic, image.received, image) for image in self.video.flush())

    def _opening(self, messages: Iterator[Received]) -> list[Received]:
        """Reads ahead to the first stamp that is not zero, which shows the clock that zeros belong on."""
        opening = []
        for received in islice(messages, _LOOK_AHEAD):
            opening.append(received)
            if received.topic not in (
                self._layout.tf_static,
                self._layout.camera_info,
                self._layout.pose,
                self._layout.scan,
            ):
                for part in getattr(received.message, "transforms", [received.message]):
                    if stamp_of(part):
                        self.clocks.stamp(received.topic, stamp_of(part), received.time)
                        return opening
        return opening

    def _take(self, received: Received) -> Iterator[Frame]:
        layout, topic = self._layout, received.topic
        if topic == layout.tf_static:
            self._hold(received, received.time)
            return
        if topic == layout.scan:
            self.assembler.add_scan(received.message, received.time if layout.settings.stamps == "receive" else None)
            return
        for part in received.message.transforms if topic == layout.tf else [received.message]:
            stream = f"{topic} ({child_of(part)})" if topic == layout.tf else topic
            stamp = self.clocks.stamp(stream, stamp_of(part), received.time)
            if self._is_timed(topic, part) and self.clocks.jumped_back(stream, stamp):
                yield from self._restart()
            if self._tells_time(topic, part):
                self.clocks.saw_pose(stamp, received.time)
            if topic == layout.tf:
                self.assembler.add_transform(part, static=False, stamp=stamp)
            if topic == layout.odometry:
                self.assembler.add_odometry(part, stamp)
            if topic == layout.pose:
                self.assembler.add_pose(part, stamp)
                self._seen_pose = True
            if topic in (layout.image, layout.depth, layout.camera_info):
                self._hold(received, stamp)

    def _is_timed(self, topic: str, part: Any) -> bool:
        """Whether this stream's stamps matter. A stray link of TF, or a CameraInfo, may carry any."""
        layout = self._layout
        return child_of(part) in layout.ancestry if topic == layout.tf else topic != layout.camera_info

    def _tells_time(self, topic: str, part: Any) -> bool:
        """AMCL dates map -> odom into the future, and its first pose is latched from the past."""
        layout = self._layout
        if topic == layout.tf:
            return child_of(part) in layout.ancestry and not is_odom(child_of(part))
        return topic == layout.odometry or (topic == layout.settings.pose_topic and self._seen_pose)

    def _hold(self, received: Received, stamp: float) -> None:
        layout = self._layout
        if received.topic == layout.image:
            self.clocks.saw_image(stamp, received.time)
            if self.clocks.settled:
                self.clocks.mismatch(fatal=self._poses)
        turn = stamp - (PAIRING_S if received.topic == layout.depth else 0.0)
        if received.topic in (layout.camera_info, layout.tf_static):
            # These apply from the moment they come, whatever their stamps say: just before the next image.
            turn = max((entry[0] for entry in self._held), default=-float("inf"))
            turn = min(turn, stamp - 1e-6) if received.topic == layout.camera_info and stamp == turn else turn
        heapq.heappush(self._held, (turn, next(self._order), stamp, received))
        self._held_bytes += _bytes(received)

    def _release(self) -> Iterator[Frame]:
        _, _, stamp, received = heapq.heappop(self._held)
        self._held_bytes -= _bytes(received)
        if received.topic == self._layout.image:
            yield from self._frame(received.message, stamp)
        elif received.topic == self._layout.depth:
            self.assembler.add_depth(received.message, stamp)
        elif received.topic == self._layout.camera_info:
            self.assembler.add_camera_info(received.message)
        else:
            self._add_statics(received.message.transforms)

    def _add_statics(self, transforms: list[Any]) -> None:
        """Only changes: a repeat would wipe out what the same link has on /tf."""
        for transform in transforms:
            value = frame_of(transform), transform.transform
            if self._statics.get(child_of(transform)) != value:
                self._statics[child_of(transform)] = value
                self.assembler.add_transform(transform, static=True)

    def _release_all(self) -> Iterator[Frame]:
        while self._held:
            yield from self._release()

    def _restart(self) -> Iterator[Frame]:
        yield from self._release_all()
        self.assembler.reset()
        self._newest = -float("inf")
        self.jumps += 1

    def _frame(self, image: Any, stamp: float) -> Iterator[Frame]:
        if stamp < self._newest or (stamp == self._newest and self._poses):
            self.late += 1
            return
        try:
            frame = self.assembler.frame(image, stamp)
        except MissingInput as error:
            self.skipped += 1
            self.first_skip = self.first_skip or str(error)
            return
        except ImageError as error:
            self.misfits += 1
            self.first_misfit = self.first_misfit or str(error)
            return
        self._newest = stamp
        self.given += 1
        self.with_depth += frame.read_depth is not None
        self.camera_problem = self.camera_problem or self.assembler.camera_problem
        yield frame


def _bytes(received: Received) -> int:
    if isinstance(image := received.message, VideoImage):
        return image.step * image.height
    return 1024 + len(getattr(received.message, "data", b""))
