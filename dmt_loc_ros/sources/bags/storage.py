"""What the storage formats have in common."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    """As ROS 2 spells it: 'sensor_msgs/msg/Image'."""
    count: int


class Record(NamedTuple):
    """A message that is still serialised."""

    topic: str
    received_ns: int
    data: bytes
    ros1: bool = False
    """Serialised as ROS 1 does it, and not in CDR."""


class Received(NamedTuple):
    topic: str
    time: float
    """When the recorder got it, in seconds."""
    message: Any


class Recording(Protocol):
    """A whole bag, or what was heard from a live system."""

    name: str
    warnings: list[str]

    @property
    def topics(self) -> Mapping[str, Topic]: ...

    def messages(self, topics: Collection[str]) -> Iterator[Received]:
        """In the order received."""
        ...

    def first(self, topic: str) -> Any:
        """A topic's first readable message, or None."""
        ...


class Storage(Protocol):
    """One file of a bag. Its methods raise whatever the format's library raises on damage."""

    topics: list[Topic]
    problems: list[str]
    """Damage that was worked around."""

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """In the order of their receive times."""
        ...
