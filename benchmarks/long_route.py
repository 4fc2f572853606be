"""A rendered route of any length, through a chain or a ring of furnished rooms that bends left and right."""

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

    def __init__(self, metres: float, ring: bool = False) -> None:
        """A ring is a little over half as long as the route."""
        rng, count = np.random.default_rng(0), int(metres / ROOM_M * 1.2) + 2
        steps = np.eye(2)[np.arange(count) // 2 % 2]
        if ring:
            side = steps[: 4 * max(count // 32, 1)]
            steps = np.concatenate([side * signs for signs in ((1, 1), (-1, 1), (-1, -1), (1, -1))])
        self._ring, rooms = ring, np.arange(count) % len(steps)
        self._middles = (ROOM_M + WALL_M) * (np.cumsum(steps, axis=0) - steps)
        doors = self._middles + (ROOM_M + WALL_M) / 2 * steps
        self._parts = [
            (_room(number, middle), _doorway(number, door, step))
            for number, (middle, door, step) in enumerate(zip(self._middles, doors, steps, strict=True))
        ]
        waypoints = np.stack([self._middles[rooms] + rng.uniform(-0.4, 0.4, (count, 2)), doors[rooms]], axis=1)
        whole = follow(waypoints.reshape(-1, 2)[:-1].tolist())
        travel_m = np.cumsum(np.linalg.norm(np.diff(whole.map_from_base[:, :2, 3], axis=0), axis=1))
        self.drive: Drive = whole[: np.flatnonzero(travel_m >= metres)[0] + 2]
        self._world = lru_cache(1)(self._around)

    def world_at(self, map_from_base: Pose) -> World:
        return self._world(int(np.linalg.norm(self._middles - map_from_base[:2, 3], axis=1).argmin()))

    def _around(self, number: int) -> World:
        apart = np.abs(np.arange(len(self._parts)) - number)
        apart = np.minimum(apart, len(apart) - apart) if self._ring else apart
        rooms = [room for near in np.flatnonzero(apart <= _IN_SIGHT + 1) for room in self._parts[near]]
        return World(surface for surface in surfaces_of(rooms) if apart[surface.seed[0] // 2] <= _IN_SIGHT)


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
