"""ROS 1 .bag files."""

from collections.abc import Collection, Iterator
from pathlib import Path

from rosbags.rosbag1 import Reader

from dmt_loc_ros.sources.bags.storage import Record, Topic


class Ros1File:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.problems: list[str] = []
        with Reader(path) as reader:
            self.topics = [Topic(link.topic, link.msgtype, link.msgcount) for link in reader.connections]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        with Reader(self._path) as reader:
            if connections := [link for link in reader.connections if link.topic in topics]:
                for link, received_ns, data in reader.messages(connections):
                    yield Record(link.topic, received_ns, data, ros1=True)
