"""A few seconds of a live system, and the checks that only a live system has."""

import statistics
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from dmt_loc_ros.doctor.check import Check
from dmt_loc_ros.sources.bags.layout import Layout
from dmt_loc_ros.sources.bags.storage import Received, Topic
from dmt_loc_ros.sources.frame_roles import leaf
from dmt_loc_ros.sources.messages import stamp_of

_LARGE_BYTES = 500_000
_OTHER_CLOCK_S = 10.0
_LATE_S = 0.5


@dataclass
class Heard:
    """One topic that has a publisher."""

    type: str
    reliable: bool
    latched: bool
    count: int = 0
    """Messages that arrived, of which only some may have been kept."""


@dataclass
class Capture:
    """It can be read as a bag. Receive times are on the wall clock."""

    seconds: float
    heard: dict[str, Heard] = field(default_factory=dict)
    kept: list[Received] = field(default_factory=list)
    clock_lag_s: float | None = None
    """The wall clock minus /clock, where that is published."""
    initial_pose_topics: list[str] = field(default_factory=list)
    """Those that have a subscriber."""
    name: str = "the live system"
    warnings: list[str] = field(default_factory=list)

    @property
    def topics(self) -> dict[str, Topic]:
        counts = {topic: sum(1 for _ in self.messages([topic])) for topic in self.heard}
        return {topic: Topic(topic, heard.type, counts[topic]) for topic, heard in self.heard.items()}

    def messages(self, topics: Collection[str]) -> Iterator[Received]:
        return (received for received in self.kept if received.topic in topics)

    def first(self, topic: str) -> Any:
        return next((received.message for received in self.messages([topic])), None)


def check_graph(capture: Capture) -> Iterator[Check]:
    """What can be said before any topic is chosen."""
    if not capture.heard:
        fix = "start the robot, and check that ROS_DOMAIN_ID and RMW_IMPLEMENTATION are the same as its own"
        yield Check("error", "topics", f"nothing publishes images, transforms or poses: {fix}")
        return
    for topic, heard in capture.heard.items():
        if leaf(topic) == "tf_static" and not heard.latched:
            fix = "publish it as transient local, as StaticTransformBroadcaster does"
            yield Check("warning", "QoS", f"{topic} is volatile, so nodes that start later never get it: {fix}")
        if heard.type.endswith("Image") and not heard.count:
            fix = "check that the camera runs, and if so publish reliably or use fastdds_large_images.xml"
            yield Check("warning", "QoS", f"{topic} has a publisher, but nothing came in {capture.seconds:g} s: {fix}")
    if capture.initial_pose_topics:
        yield Check("ok", "Nav2", f"{', '.join(capture.initial_pose_topics)} has a subscriber")
    else:
        yield Check("warning", "Nav2", "nothing subscribes to initialpose, so no seed would be taken: start AMCL")


def check_delivery(capture: Capture, layout: Layout) -> Check:
    """A driver sends one CameraInfo per image, and those are too small to get lost."""
    images = capture.heard[layout.image]
    sent = capture.heard[layout.camera_info].count if layout.camera_info else 0
    seen = (
        f"{layout.image} is {'reliable' if images.reliable else 'best effort'}, {images.count / capture.seconds:.1f} Hz"
    )
    if not images.reliable and len(capture.first(layout.image).data) > _LARGE_BYTES and images.count < 0.7 * sent:
        fix = "publish reliably, use the compressed topic, or give all nodes the profile fastdds_large_images.xml"
        return Check("warning", "QoS", f"{seen}, and only {images.count} of {sent} images arrived: {fix}")
    return Check("ok", "QoS", seen)


def check_wall_clock(capture: Capture, layout: Layout) -> Check:
    lags = [each.time - stamp for each in capture.messages([layout.image]) if (stamp := stamp_of(each.message))]
    if not lags:
        return Check("warning", "clocks", f"{layout.image} has no stamps: fix the camera's driver")
    lag = statistics.median(lags)
    if (
        abs(lag) > _OTHER_CLOCK_S
        and capture.clock_lag_s is not None
        and abs(lag - capture.clock_lag_s) < _OTHER_CLOCK_S
    ):
        return Check("warning", "clocks", "images are on simulated time: start every node with use_sim_time:=true")
    seen = f"image stamps are {abs(lag):.2f} s {'behind' if lag > 0 else 'ahead of'} this computer's clock"
    if abs(lag) > _OTHER_CLOCK_S:
        fix = "synchronise the clocks (chrony), or play the bag with --clock and set use_sim_time:=true"
        return Check("error", "clocks", f"{seen}: {fix}")
    if abs(lag) > _LATE_S:
        return Check("warning", "clocks", f"{seen}: synchronise the clocks (chrony), or lighten the camera's link")
    return Check("ok", "clocks", seen)
