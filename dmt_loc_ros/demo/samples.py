"""Two short bags of an unambiguous part of the building, for tests and first experiments."""

from dataclasses import dataclass
from pathlib import Path

from dmt_loc_ros.demo.drives import Drive, follow
from dmt_loc_ros.demo.recording import write_bag


@dataclass(frozen=True)
class ShortDrives:
    map_bag: Path
    """With depth."""
    query_bag: Path
    """Beside the mapped path, in dimmer light. Its TF holds the exact truth."""


def short_map_drive() -> Drive:
    """West through the hall, then south and a little east."""
    return follow([(4.6, 4.1), (1.3, 4.1), (1.3, 1.3), (2.3, 1.3)])


def short_query_drive() -> Drive:
    return follow([(4.2, 4.25), (1.45, 3.95), (1.15, 1.6)], seed=1)


def short_drives(folder: Path) -> ShortDrives:
    return ShortDrives(
        write_bag(short_map_drive(), folder / "map_bag", image_hz=4, depth=True),
        write_bag(short_query_drive(), folder / "query_bag", image_hz=1, light=0.9, seed=1),
    )
