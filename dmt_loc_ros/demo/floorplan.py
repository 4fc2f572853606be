"""The rendered building: rooms, furniture and marked regions, in metres in the map frame."""

from collections.abc import Sequence
from dataclasses import dataclass

WALL_HEIGHT_M = 2.4


@dataclass(frozen=True)
class Rectangle:
    west: float
    south: float
    east: float
    north: float

    def contains(self, x: float, y: float, margin_m: float = 0.0) -> bool:
        return self.west - margin_m <= x <= self.east + margin_m and self.south - margin_m <= y <= self.north + margin_m

    @property
    def corners(self) -> list[tuple[float, float]]:
        """Anticlockwise from the south-west."""
        return [(self.west, self.south), (self.east, self.south), (self.east, self.north), (self.west, self.north)]


@dataclass(frozen=True)
class Furniture:
    footprint: Rectangle
    height_m: float
    style: str


@dataclass(frozen=True)
class Room:
    """Rooms that touch are open to each other. Rooms of one shape and seed look exactly alike."""

    name: str
    area: Rectangle
    seed: int
    floor: str
    walls: str = "wall"
    furniture: tuple[Furniture, ...] = ()


def _aisle(name: str, south: float) -> Room:
    crates = (
        Furniture(Rectangle(6.9, south, 7.6, south + 0.25), 0.6, "carton"),
        Furniture(Rectangle(7.7, south + 1.35, 8.2, south + 1.6), 0.9, "carton"),
    )
    return Room(name, Rectangle(6.0, south, 9.5, south + 1.6), 3, "tiles", "stock", crates)


HALL = Room(
    "hall",
    Rectangle(0.0, 0.0, 6.0, 5.4),
    seed=1,
    floor="planks",
    furniture=(
        Furniture(Rectangle(2.5, 2.3, 3.4, 3.1), 0.75, "cabinet"),
        Furniture(Rectangle(0.0, 1.9, 0.35, 3.3), 1.8, "books"),
        Furniture(Rectangle(1.9, 0.0, 3.1, 0.4), 0.85, "cabinet"),
        Furniture(Rectangle(4.2, 0.0, 4.8, 0.4), 0.5, "carton"),
        Furniture(Rectangle(3.3, 5.05, 4.5, 5.4), 1.5, "books"),
        Furniture(Rectangle(5.6, 2.45, 6.0, 2.95), 1.1, "carton"),
    ),
)
LOUNGE = Room(
    "lounge",
    Rectangle(0.0, 5.6, 4.4, 9.0),
    seed=2,
    floor="terrazzo",
    furniture=(
        Furniture(Rectangle(0.9, 8.65, 2.3, 9.0), 1.7, "books"),
        Furniture(Rectangle(4.0, 6.6, 4.4, 7.9), 0.8, "cabinet"),
        Furniture(Rectangle(2.7, 5.6, 3.3, 6.0), 0.6, "carton"),
    ),
)
DOORWAY = Room("doorway", Rectangle(0.6, 5.4, 2.0, 5.6), seed=5, floor="planks")
AISLES = (_aisle("south aisle", 0.5), _aisle("north aisle", 3.3))
OFFICE = Room(
    "office",
    Rectangle(4.6, 5.6, 9.5, 9.0),
    seed=4,
    floor="planks",
    furniture=(
        Furniture(Rectangle(6.0, 8.65, 7.4, 9.0), 1.8, "books"),
        Furniture(Rectangle(9.1, 6.5, 9.5, 7.7), 0.85, "cabinet"),
        Furniture(Rectangle(6.4, 5.6, 7.0, 6.0), 0.7, "carton"),
    ),
)
ROOMS = (HALL, LOUNGE, DOORWAY, *AISLES, OFFICE)

LOOK_ALIKE = tuple(Rectangle(room.area.west - 1.0, room.area.south, room.area.east, room.area.north) for room in AISLES)
"""The two aisles, each with the metre before its mouth from which the camera can see nothing else."""

UNMAPPED = OFFICE.area
"""Furnished like the rest and on the laser map, but behind a closed door that the mapping drive never passes."""


def region(x: float, y: float) -> str:
    """'unmapped', 'look-alike' or 'distinct'."""
    if UNMAPPED.contains(x, y):
        return "unmapped"
    return "look-alike" if any(area.contains(x, y) for area in LOOK_ALIKE) else "distinct"


def is_free(x: float, y: float, radius_m: float = 0.2, rooms: Sequence[Room] = ROOMS) -> bool:
    """Whether a robot of this half-width fits there."""
    corners = Rectangle(x - radius_m, y - radius_m, x + radius_m, y + radius_m).corners
    indoors = all(any(room.area.contains(*corner) for room in rooms) for corner in corners)
    return indoors and not any(item.footprint.contains(x, y, radius_m) for room in rooms for item in room.furniture)
