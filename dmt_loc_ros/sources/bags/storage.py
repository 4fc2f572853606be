"""What the storage formats have in common."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from dmt_loc_ros.sources.collection import by_name

_STORAGE_NAME = re.compile(r"[^.].*\.(mcap|db3|bag|bag\.active)(\.zstd)?")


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


def storage_files(path: Path) -> list[Path]:
    """The files of the bag at this path, in the order of their numbers. Empty if it is not a bag."""
    if path.is_file() and path.name != "metadata.yaml":
        return [path] if _STORAGE_NAME.fullmatch(path.name) else []
    folder = path if path.is_dir() else path.parent
    files = {file for file in folder.iterdir() if _STORAGE_NAME.fullmatch(file.name) and file.is_file()}
    files -= {file.with_name(f"{file.name}.zstd") for file in files}  # The recorder died while compressing.
    return sorted(files, key=lambda file: by_name(file.name))
