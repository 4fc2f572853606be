"""The floor plan as flat rectangles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.demo.floorplan import WALL_HEIGHT_M, Furniture, Rectangle, Room

Point = tuple[float, float]
Patch = tuple[Array, Array, Array, str]


@dataclass(frozen=True)
class Surface:
    """Seen from its front, `corner` is the top left, and `across` and `down` are its edges."""

    corner: Array
    across: Array
    down: Array
    style: str
    seed: tuple[int, int]

    @property
    def size_m(self) -> tuple[float, float]:
        return float(np.linalg.norm(self.across)), float(np.linalg.norm(self.down))


def surfaces_of(rooms: Sequence[Room]) -> list[Surface]:
    return [Surface(*patch, (room.seed, index)) for room in rooms for index, patch in enumerate(_patches(room, rooms))]


def box(item: Furniture) -> Iterator[Patch]:
    yield _level(item.footprint, item.height_m, "planks")
    for start, end in _sides(item.footprint):
        yield _upright(start, end, item.height_m, item.style)


def _patches(room: Room, rooms: Sequence[Room]) -> Iterator[Patch]:
    yield _level(room.area, 0.0, room.floor)
    corner, across, down, style = _level(room.area, WALL_HEIGHT_M, "ceiling")
    yield corner + down, across, -down, style
    others = [other.area for other in rooms if other is not room]
    for side in _sides(room.area):
        for start, end in _closed_parts(others, *side):
            yield _upright(end, start, WALL_HEIGHT_M, room.walls)
    for item in room.furniture:
        yield from box(item)


def _sides(area: Rectangle) -> Iterator[tuple[Point, Point]]:
    return zip(area.corners, area.corners[1:] + area.corners[:1], strict=True)


def _closed_parts(others: Sequence[Rectangle], start: Point, end: Point) -> Iterator[tuple[Point, Point]]:
    """What is left of one side of a room after opening it to its neighbours."""
    side = Rectangle(*np.minimum(start, end), *np.maximum(start, end))
    cuts = {start, end} | {corner for area in others for corner in area.corners if side.contains(*corner)}
    ordered = sorted(cuts, reverse=end < start)
    for a, b in pairwise(ordered):
        if not any(area.contains((a[0] + b[0]) / 2, (a[1] + b[1]) / 2) for area in others):
            yield a, b


def _level(area: Rectangle, height_m: float, style: str) -> Patch:
    across, down = [area.east - area.west, 0.0, 0.0], [0.0, area.south - area.north, 0.0]
    return np.array([area.west, area.north, height_m]), np.array(across), np.array(down), style


def _upright(left: Point, right: Point, height_m: float, style: str) -> Patch:
    corner = np.array([*left, height_m])
    return corner, np.array([*right, height_m]) - corner, np.array([0.0, 0.0, -height_m]), style
