"""The occupancy grid that a bag has recorded."""

from collections import deque
from pathlib import Path

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.sources.bags.bag import Bag

_GRID_TYPE = "nav_msgs/msg/OccupancyGrid"


def last_grid(path: Path, topic: str) -> OccupancyGrid:
    """The last grid, since SLAM's grows as the robot drives."""
    bag = Bag(path)
    topic = _grid_topic(bag, topic)
    last = deque(bag.messages([topic]), maxlen=1)
    if not last:
        raise SourceError(f"no message on {topic} in {path} can be read")
    if (grid := OccupancyGrid.from_message(last[0].message)) is None:
        raise SourceError(f"the last grid on {topic} in {path} is empty or malformed: give map_server's YAML instead")
    return grid


def recorded_grid(bag: Bag, frame_id: str) -> OccupancyGrid | None:
    """The last in that frame on the bag's one topic named 'map', if it has such."""
    topics = [one.name for one in bag.topics.values() if one.type == _GRID_TYPE and one.name.split("/")[-1] == "map"]
    last = deque(bag.messages(topics), maxlen=1) if len(topics) == 1 else None
    in_frame = last and last[0].message.header.frame_id.lstrip("/") in ("", frame_id)
    return OccupancyGrid.from_message(last[0].message) if last and in_frame else None


def _grid_topic(bag: Bag, given: str) -> str:
    """Of several, the one named 'map': the others are usually costmaps."""
    topics = sorted(topic.name for topic in bag.topics.values() if topic.type == _GRID_TYPE and topic.count)
    if not topics:
        raise SourceError(f"{bag.path} has no OccupancyGrid: record /map, or give map_server's YAML file")
    if given:
        choices = [topic for topic in topics if topic.strip("/") == given.strip("/")]
    else:
        choices = [topic for topic in topics if topic.rpartition("/")[2] == "map"] or topics
    if len(choices) != 1:
        raise SourceError(f"choose the grid of {bag.path} with --grid-topic from {', '.join(topics)}")
    return choices[0]
