"""A rendered route of any length that never comes back: a chain of furnished rooms, which bends left and right."""

from functools import lru_cache

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.demo.drives import Drive, follow
from dmt_loc_ros.demo.floorplan import Furniture, Rectangle, Room
from dmt_loc_ros.demo.surfaces import surfaces_of
from dmt_loc_ros.demo.world import World

ROOM_M, WALL_M, DOOR_M = 6.0, 0.2, 1.4
_IN_SIGHT = 3
"""Rooms before and after the robot's. The chain bends at every second room, so that it hides all others."""


class Suite:
    """The robot crosses each room from door to door, by way of a point near its middle."""

    def __init__(self, metres: float) -> None:
        rng, count = np.random.default_rng(0), int(metres / ROOM_M * 1.2) + 2
        steps = np.eye(2)[np.arange(count) // 2 % 2]
        self._middles = (ROOM_M + WALL_M) * (np.cumsum(steps, axis=0) - steps)
        doors = self._middles + (ROOM_M + WALL_M) / 2 * steps
        self._parts = [
            (_room(number, middle), _doorway(number, door, step))
            for number, (middle, door, step) in enumerate(zip(self._middles, doors, steps, strict=True))
        ]
        waypoints = np.stack([self._middles + rng.uniform(-0.4, 0.4, (count, 2)), doors], axis=1)
        whole = follow(waypoints.reshape(-1, 2)[:-1].tolist())
        travel_m = np.cumsum(np.linalg.norm(np.diff(whole.map_from_base[:, :2, 3], axis=0), axis=1))
        self.drive: Drive = whole[: np.flatnonzero(travel_m >= metres)[0] + 2]
        self._world = lru_cache(1)(self._around)

    def world_at(self, map_from_base: Pose) -> World:
        return self._world(int(np.linalg.norm(self._middles - map_from_base[:2, 3], axis=1).argmin()))

    def _around(self, number: int) -> World:
        near = range(max(number - _IN_SIGHT, 0), number + _IN_SIGHT + 1)
        rooms = [room for parts in self._parts[max(near.start - 1, 0) : near.stop + 1] for room in parts]
        return World(surface for surface in surfaces_of(rooms) if surface.seed[0] // 2 in near)


def _room(number: int, middle: np.ndarray) -> Room:
    rng = np.random.default_rng(number)
    furniture = []
    for corner in rng.permutation([(-1, -1), (-1, 1), (1, -1), (1, 1)])[:3]:
        footprint = _rectangle(middle + 2.2 * corner, rng.permutation([0.5, rng.uniform(0.6, 1.4)]))
        furniture.append(Furniture(footprint, rng.uniform(0.6, 1.8), rng.choice(["books", "cabinet", "carton"])))
    floor = rng.choice(["planks", "tiles", "terrazzo"])
    return Room("room", _rectangle(middle, np.full(2, ROOM_M)), 2 * number, floor, furniture=tuple(furniture))


def _doorway(number: int, middle: np.ndarray, along: np.ndarray) -> Room:
    return Room("doorway", _rectangle(middle, np.where(along, WALL_M, DOOR_M)), 2 * number + 1, "planks")


def _rectangle(middle: np.ndarray, size: np.ndarray) -> Rectangle:
    """Rounded, so that neighbours touch exactly."""
    return Rectangle(*np.round([*(middle - size / 2), *(middle + size / 2)], 3).tolist())
