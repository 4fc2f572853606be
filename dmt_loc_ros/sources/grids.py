"""Occupancy grids, from map_server's files or from a bag."""

from collections import deque
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.sources.bags.bag import Bag
from dmt_loc_ros.sources.limits import MAX_COORDINATE_M
from dmt_loc_ros.sources.pictures import read_pixels, to_eight_bits
from dmt_loc_ros.sources.track import pose_from_values
from dmt_loc_ros.sources.yaml_file import read_yaml

_GRID_TYPE = "nav_msgs/msg/OccupancyGrid"
_SAVED_UNKNOWN = 205


class _Description(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    image: str
    resolution: float
    origin: tuple[float, float, float]
    negate: bool = False
    occupied_thresh: float = Field(0.65, ge=0, le=1)
    free_thresh: float = Field(0.25, ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"


def read_grid(path: Path, topic: str = "") -> OccupancyGrid:
    if not path.exists():
        raise SourceError(f"{path} does not exist")
    if path.suffix in (".pgm", ".png"):
        raise SourceError(f"{path} has no scale or origin: give the YAML file that map_saver wrote beside it")
    from_yaml = path.suffix in (".yaml", ".yml") and path.name != "metadata.yaml"
    grid = _from_yaml(path) if from_yaml else _from_bag(path, topic)
    if not (1e-4 <= grid.resolution_m <= 1e3 and np.abs(grid.map_from_grid).max() <= MAX_COORDINATE_M):
        raise SourceError(f"the grid in {path} has an impossible resolution ({grid.resolution_m:g} m) or origin")
    return grid


def _from_yaml(path: Path) -> OccupancyGrid:
    description = read_yaml(path, _Description, "a map_server file")
    pixels = to_eight_bits(read_pixels(path.parent / description.image))
    shades = pixels if pixels.ndim == 2 else (pixels.sum(axis=2, dtype=np.uint16) // 3)
    cells = _occupancy_by_shade(description)[shades[::-1]]
    return OccupancyGrid(cells, description.resolution, planar_pose(*description.origin))


def _occupancy_by_shade(description: _Description) -> Array:
    """As map_server reads it, but for the grey that map_saver writes for unknown, which is drawn as unknown."""
    shades = np.arange(256)
    if description.mode == "raw":
        return np.where(shades <= 100, shades, -1).astype(np.int8)
    occupied = shades / 255 if description.negate else 1 - shades / 255
    thresholds = description.free_thresh, description.occupied_thresh
    between = np.rint(np.interp(occupied, thresholds, (0, 100))) if description.mode == "scale" else -1
    table = np.select([occupied > thresholds[1], occupied < thresholds[0]], [100, 0], between).astype(np.int8)
    if description.mode == "trinary" and not description.negate:
        table[_SAVED_UNKNOWN] = -1
    return table


def _from_bag(path: Path, topic: str) -> OccupancyGrid:
    """The last grid, since SLAM's grows as the robot drives."""
    bag = Bag(path)
    topic = _grid_topic(bag, topic)
    last = deque(bag.messages([topic]), maxlen=1)
    if not last:
        raise SourceError(f"no message on {topic} in {path} can be read")
    info, data = last[0].message.info, np.asarray(last[0].message.data, dtype=np.int8)
    p, q = info.origin.position, info.origin.orientation
    origin = pose_from_values(p.x, p.y, p.z, q.x, q.y, q.z, q.w if any((q.x, q.y, q.z, q.w)) else 1.0)
    if origin is None or not 0 < data.size == info.width * info.height:
        raise SourceError(f"the last grid on {topic} in {path} is empty or malformed: give map_server's YAML instead")
    return OccupancyGrid(data.reshape(info.height, info.width), float(info.resolution), origin)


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
