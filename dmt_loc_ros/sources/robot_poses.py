"""Where the robot was at a given time, from TF, a pose topic and odometry."""

import bisect
from collections import defaultdict, deque
from typing import Any

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import interpolate, invert
from dmt_loc_ros.sources.frame_roles import find_base, find_map, find_odom, is_odom
from dmt_loc_ros.sources.messages import child_of, frame_of, pose_of, position_sigma_of
from dmt_loc_ros.sources.publisher_watch import PublisherWatch
from dmt_loc_ros.sources.track import LONGEST_GAP_S, MissingInput, Track
from dmt_loc_ros.sources.transform_buffer import KEEP_S, TransformBuffer, frame_name

_MOST_SIGMAS = 10_000


class _PoseTopic:
    """A topic's poses. They stay out of the TF tree, where their child may already have a parent."""

    def __init__(self) -> None:
        self.track = Track(KEEP_S)
        self.parent = self.child = ""

    def add(self, message: Any, stamp: float) -> None:
        pose, frames = pose_of(message), (frame_of(message), child_of(message))
        if pose is None:
            return
        if frames != (self.parent, self.child):
            self.track = Track(KEEP_S)
            self.parent, self.child = frames
        self.track.add(stamp, pose)


class RobotPoses:
    """Each lookup takes the frame it is asked about, since that is known only once an image has come."""

    def __init__(self, settings: SourceSettings) -> None:
        self.transforms = TransformBuffer(longest_gap_s=LONGEST_GAP_S)
        self._prefers_topic = bool(settings.pose_topic)
        self._map = frame_name(settings.global_frame_id)
        self._odom = frame_name(settings.odom_frame_id)
        self._base = frame_name(settings.base_frame_id)
        self.may_be_odometry = False
        self._watches: defaultdict[tuple[str, str], PublisherWatch] = defaultdict(PublisherWatch)
        self.reset()

    def reset(self) -> None:
        self.transforms.clear()
        for watch in self._watches.values():
            watch.reset()
        self._poses, self._odometry = _PoseTopic(), _PoseTopic()
        self._sigmas: deque[tuple[float, float | None]] = deque(maxlen=_MOST_SIGMAS)
        self._corrections: dict[float, Pose] = {}

    def add_transform(self, parent: str, child: str, stamp: float, pose: Pose, static: bool) -> None:
        self.transforms.add(parent, child, stamp, pose, static)
        if child == self._odom or is_odom(child):
            self._watches[parent, child].add(stamp, pose, static)

    def add_pose(self, message: Any, stamp: float) -> None:
        self._poses.add(message, stamp)
        self._sigmas.append((stamp, position_sigma_of(message)))

    def add_odometry(self, message: Any, stamp: float) -> None:
        self._odometry.add(message, stamp)

    def base_frame(self, camera: str) -> str | None:
        if self._base:
            return self._base
        found = find_base(self.transforms, camera, self._odom)
        return found or self._odometry.child or self._poses.child or None

    def odom_frame(self, frame: str) -> str | None:
        return self._odom_in_tf(frame) or self._odometry.parent or None

    def position_sigma_m(self, stamp: float) -> float | None:
        index = bisect.bisect_right(self._sigmas, stamp + 1e-6, key=lambda entry: entry[0])
        return self._sigmas[index - 1][1] if index else None

    def odom_from(self, frame: str, stamp: float) -> Pose:
        if odom := self._odom_in_tf(frame):
            return self.transforms.lookup(odom, frame, stamp)
        return self._from_topic(self._odometry, "odometry", frame, stamp)

    def newest_odometry_stamp(self, frame: str) -> float | None:
        if odom := self._odom_in_tf(frame):
            return self.transforms.latest_stamp(odom, frame)
        return self._odometry.track.stamps[-1] if self._odometry.track.stamps else None

    def map_from(self, frame: str, stamp: float) -> tuple[str, Pose]:
        """The map frame's name and the pose in it. The first answer fixes which frame is the map."""
        ancestry = self.transforms.ancestry(frame)
        name = self._map or ("" if self._prefers_topic else find_map(ancestry)) or self._poses.parent or "map"
        in_tf = self.transforms.ancestry(name)[-1] == ancestry[-1]
        if self._prefers_topic or (self._poses.track.stamps and not in_tf and name != self._odometry.parent):
            pose = self._from_pose_topic(frame, stamp)
            pose = self.transforms.lookup(name, self._poses.parent or name, stamp) @ pose
        elif not in_tf and name == self._odometry.parent:
            pose = self.odom_from(frame, stamp)
        elif in_tf:
            self._require_one_publisher(set(ancestry) - set(self.transforms.ancestry(name)), stamp)
            pose = self.transforms.lookup(name, frame, stamp)
        elif self.may_be_odometry and not self._map and self.odom_frame(frame):
            return "odom", self.odom_from(frame, stamp)
        else:
            raise MissingInput(
                f"no transform from {name} to {frame}: TF ends at {ancestry[-1]}. "
                "Run AMCL or SLAM, or set global_frame_id or pose_topic. "
                "With global_frame_id:=odom, odometry alone is used"
            )
        self._map = name
        return name, pose

    def _require_one_publisher(self, children: set[str], stamp: float) -> None:
        for (parent, child), watch in self._watches.items():
            if child in children:
                watch.check(f"{parent} -> {child}", stamp)

    def _odom_in_tf(self, frame: str) -> str | None:
        ancestry = self.transforms.ancestry(frame)
        odom = self._odom or find_odom(ancestry) or self._odometry.parent
        return odom if odom in ancestry[1:] else None

    def _body(self, topic: _PoseTopic, frame: str) -> str:
        return topic.child or self.base_frame(frame) or frame

    def _from_topic(self, topic: _PoseTopic, what: str, frame: str, stamp: float) -> Pose:
        try:
            pose = topic.track.at(stamp)
        except MissingInput as error:
            raise MissingInput(f"no {what} at {stamp:.3f} s: {error}") from None
        return pose @ self.transforms.lookup(self._body(topic, frame), frame, stamp)

    def _from_pose_topic(self, frame: str, stamp: float) -> Pose:
        """AMCL speaks only every few decimetres, so odometry carries its poses to the times between."""
        stamps, index = self._poses.track.stamps, self._poses.track.index_before(stamp)
        if index < 0:
            return self._from_topic(self._poses, "message on the pose topic", frame, stamp)
        try:
            odom_from_frame, map_from_odom = self.odom_from(frame, stamp), self._correction(index, frame)
            if index + 1 < len(stamps) and (gap := stamps[index + 1] - stamps[index]) <= LONGEST_GAP_S:
                following = self._correction(index + 1, frame) @ odom_from_frame
                return interpolate(map_from_odom @ odom_from_frame, following, max(stamp - stamps[index], 0) / gap)
        except MissingInput:
            return self._from_topic(self._poses, "message on the pose topic", frame, stamp)
        return map_from_odom @ odom_from_frame

    def _correction(self, index: int, frame: str) -> Pose:
        """`map_from_odom` at one pose message. It is remembered, since a robot may stand for longer than TF is kept."""
        stamp = self._poses.track.stamps[index]
        if stamp not in self._corrections:
            odom_from_body = self.odom_from(self._body(self._poses, frame), stamp)
            self._corrections = dict(list(self._corrections.items())[-3:])
            self._corrections[stamp] = self._poses.track.at(stamp) @ invert(odom_from_body)
        return self._corrections[stamp]
