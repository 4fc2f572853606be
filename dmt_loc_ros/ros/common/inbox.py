"""Subscriptions that follow their publishers, and are read on demand."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo

FOLLOW_PERIOD_S = 0.5


class _Gate(ReentrantCallbackGroup):
    """Hides its subscription from the executor, unless someone waits for the next message."""

    waiting: Callable[[], None] | None = None

    def can_execute(self, entity: Any) -> bool:
        return self.waiting is not None


@dataclass(frozen=True)
class Match:
    topic: str
    kind: Any
    reliable: bool
    latched: bool


class Inbox:
    """Messages wait in the middleware's queue until they are taken.

    Waking rclpy's executor costs far more than reading a message, and an image that is never taken is never decoded.
    """

    def __init__(self, node: Node, topics: Sequence[str], kinds: Sequence[Any], depth: int = 1, latched: bool = False):
        """The first of `topics` that has a publisher of one of `kinds` is read. `latched` asks for past messages."""
        self._node, self._depth, self._latched = node, depth, latched
        self._topics = {node.resolve_topic_name(topic): topic for topic in topics}
        self._kinds = {type_name(kind): kind for kind in kinds}
        self._gate = _Gate()
        self._delivered: list[Any] = []
        self._followed_at = time.monotonic()
        self.published = False
        self.foreign: tuple[str, str] | None = None
        """A topic that has a publisher of another type, and that type."""
        # A guess at a latch that the publisher lacks makes that publisher warn.
        guess = Match(node.resolve_topic_name(topics[0]), kinds[0], True, latched and kinds[0] is not CameraInfo)
        self._subscribe(self._discover() or guess)

    @property
    def topic(self) -> str:
        return self._match.topic

    @property
    def kind(self) -> Any:
        return self._match.kind

    @property
    def reliable(self) -> bool:
        return self._match.reliable

    def follow(self) -> None:
        """Subscribe again if the publishers now call for another topic, type or quality of service."""
        if time.monotonic() - self._followed_at < FOLLOW_PERIOD_S:
            return
        self._followed_at = time.monotonic()
        match = self._discover()
        if match is not None and match != self._match:
            self.close()
            self._subscribe(match)

    def take(self, most: int | None = None) -> Iterator[Any]:
        """The waiting messages, oldest first."""
        delivered, self._delivered = self._delivered, []
        yield from delivered
        for _ in range(most or self._queued(self._match)):
            with self._subscription.handle:
                taken = self._subscription.handle.take_message(self._match.kind, False)
            if taken is None:
                break
            self.published = True
            yield taken[0]
        self.follow()

    def announce_next(self, callback: Callable[[], None]) -> None:
        """Call back once, as soon as there is a message to take."""
        self._gate.waiting = callback

    def silence(self) -> str:
        """Why nothing comes."""
        if self.published:
            return f"{self.topic} has a publisher, but nothing arrives"
        if self.foreign:
            return f"{self.foreign[0]} carries {self.foreign[1]}, not {' or '.join(self._kinds)}"
        return f"nothing publishes {self.topic}"

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _queued(self, match: Match) -> int:
        return self._depth

    def _deliver(self, message: Any) -> None:
        self._delivered = [message]
        callback, self._gate.waiting = self._gate.waiting, None
        if callback:
            callback()

    def _discover(self) -> Match | None:
        self.published, self.foreign = False, None
        for topic in self._topics:
            everyone = self._node.get_publishers_info_by_topic(topic)
            usable = [publisher for publisher in everyone if publisher.topic_type in self._kinds]
            if usable:
                self.published = True
                offers = [publisher.qos_profile for publisher in usable]
                reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
                keeps = any(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
                return Match(topic, self._kinds[usable[0].topic_type], reliable, self._latched and keeps)
            if everyone:
                self.foreign = self.foreign or (topic, everyone[0].topic_type)
        return None

    def _subscribe(self, match: Match) -> None:
        qos = QoSProfile(
            depth=self._queued(match),
            reliability=ReliabilityPolicy.RELIABLE if match.reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if match.latched else DurabilityPolicy.VOLATILE,
        )
        self._match = match
        self._subscription = self._node.create_subscription(
            match.kind, self._topics[match.topic], self._deliver, qos, callback_group=self._gate
        )


def type_name(kind: Any) -> str:
    return f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"
