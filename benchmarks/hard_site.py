"""A rendered site that is harder than the demo's building. docs/benchmarks.md describes it."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from dmt_loc_ros import BuildSettings, SourceSettings, build_map
from dmt_loc_ros.core.arrays import Array, Image, Pose
from dmt_loc_ros.core.transforms import invert, planar_pose, transform_points
from dmt_loc_ros.demo import floorplan, robot
from dmt_loc_ros.demo.atlas import Atlas
from dmt_loc_ros.demo.drives import TICK_HZ, Drive, follow
from dmt_loc_ros.demo.floorplan import Furniture, Rectangle, Room
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.demo.renderer import render
from dmt_loc_ros.demo.surfaces import Surface, box, surfaces_of
from dmt_loc_ros.demo.world import World

GROUND, UPPER, UNMAPPED = "ground", "upper", "attic"
CORRIDOR = Room("corridor", Rectangle(-1.9, -2.5, -0.2, 9.0), 6, "lino", "bare")
_SIDE_DOOR = Room("side door", Rectangle(-0.2, 3.5, 0.0, 4.7), 7, "lino", "bare")
DOCKS = planar_pose(3.65, 0.45, -np.pi / 2), planar_pose(0.45, 7.3, np.pi)
"""On each mapped floor. The front camera is 30 cm from a wall."""

_SW, _SE, _NE, _NW = (1.3, 1.3), (4.6, 1.3), (4.6, 4.1), (1.3, 4.1)
_LOUNGE, _DOOR = [(1.3, 7.3), (3.2, 7.3), (1.3, 7.3)], (-1.05, 4.1)
_CORRIDOR = [_DOOR, (-1.05, -1.6), (-1.05, 8.1), _DOOR]
ROUTE = [_SW, (8.7, 1.3), _SE, _NE, _NW, *_CORRIDOR, _NW, _SW, _NW, *_LOUNGE, _NW, (8.7, 4.1), _NE, _SE, _SW]
_ONE_WAY = [_SW, (8.7, 1.3), _SE, _NE, _NW, *_LOUNGE, _NW, *_CORRIDOR, _NW, _SW]
MAPPING_ROUTES = {GROUND: ROUTE, UPPER: _ONE_WAY}
"""Upstairs the hall is driven one way round, and the north aisle not at all."""

_POSTERS, _MAPPED_POSTERS, _PEOPLE = 12, 3, 6
_POSTER_SEED, _PERSON_SEED = 50, 60
_POSTER_M = 1.0, 0.8
_EXPOSURE_S = 0.03


@cache
def rooms(floor: str) -> tuple[Room, ...]:
    """All floors have one plan. Above the ground floor, two pieces of the hall's furniture stand elsewhere."""
    hall, *others = floorplan.ROOMS
    if floor != GROUND:
        table, books, cabinet, carton, *rest = hall.furniture
        hall = replace(hall, furniture=(_shifted(table, 0.3, 0.0), books, cabinet, _shifted(carton, -3.6, 0.0), *rest))
    return hall, *others, CORRIDOR, _SIDE_DOOR


def region(floor: str, x: float, y: float) -> str:
    if floor == UNMAPPED:
        return "unmapped floor"
    name = "bare corridor" if x < 0 else floorplan.region(x, y)
    return "unmapped room" if name == "unmapped" else name


def _surfaces(floor: str, layout: tuple[Room, ...]) -> list[Surface]:
    """Upstairs, the corridor, the aisles and every other wall or side of furniture are the ground floor's."""

    def own(surface: Surface) -> bool:
        alike = surface.seed[0] in (floorplan.AISLES[0].seed, CORRIDOR.seed, _SIDE_DOOR.seed)
        alike |= bool(surface.down[2]) and surface.seed[1] % 2 == 0
        return floor == UNMAPPED or (floor == UPPER and not alike)

    offset = 100 if floor == UPPER else 200
    return [replace(s, seed=(s.seed[0] + offset, s.seed[1])) if own(s) else s for s in surfaces_of(layout)]


def _shifted(item: Furniture, x: float, y: float) -> Furniture:
    area = item.footprint
    return replace(item, footprint=Rectangle(area.west + x, area.south + y, area.east + x, area.north + y))


def _poster(floor: str, number: int, rng: np.random.Generator) -> Surface:
    walls = [wall for wall in _surfaces(floor, rooms(floor)) if wall.style == "wall" and wall.size_m[0] > 1.5]
    wall, (width, height) = walls[rng.integers(len(walls))], _POSTER_M
    along = wall.across / wall.size_m[0]
    corner = wall.corner + along * rng.uniform(0, wall.size_m[0] - width) - [0, 0, rng.uniform(0.6, 1.2)]
    corner += np.cross([0, 0, -1], along) * 0.002 * (number + 1)
    seed = _POSTER_SEED + (GROUND, UPPER, UNMAPPED).index(floor), number
    return Surface(corner, along * width, np.array([0, 0, -height]), "picture", seed)


def _person(number: int, x: float, y: float) -> list[Surface]:
    body = Furniture(Rectangle(x - 0.2, y - 0.2, x + 0.2, y + 0.2), 1.7, "clothes")
    return [Surface(*patch, (_PERSON_SEED + number, index)) for index, patch in enumerate(box(body))]


def _mapped_posters(floor: str) -> list[Surface]:
    rng = np.random.default_rng(list(floor.encode()))
    return [_poster(floor, number, rng) for number in range(_MAPPED_POSTERS)]


@cache
def _atlas(floor: str) -> Atlas:
    spare = [_poster(floor, number, np.random.default_rng(0)) for number in range(_POSTERS)]
    people = [surface for number in range(_PEOPLE) for surface in _person(number, 0, 0)]
    return Atlas([*_surfaces(floor, rooms(floor)), *spare, *people])


@dataclass(frozen=True)
class Day:
    """One floor as it is on some later day."""

    floor: str
    fixed: list[Surface]
    layout: tuple[Room, ...]
    people: Array
    """For each: where it is at time zero, and its velocity."""
    brightness: float
    tint: Array
    lamps: Array

    @classmethod
    def drawn(cls, floor: str, path: Pose, rng: np.random.Generator) -> "Day":
        """Nothing is put on `path`, and the people start near its beginning."""
        layout = tuple(rearranged(room, path, rng, 0.25, 0.05) for room in rooms(floor))
        posters = [
            _poster(floor, n, rng) if rng.random() < 0.4 else old for n, old in enumerate(_mapped_posters(floor))
        ]
        posters += [_poster(floor, n, rng) for n in rng.choice(range(_MAPPED_POSTERS, _POSTERS), 4, replace=False)]
        count = rng.integers(4)
        starts = path[0, :2, 3] + rng.uniform(-2.5, 2.5, (count, 2))
        people = np.hstack([starts, rng.normal(0, 0.3, (count, 2)) * (rng.random((count, 1)) < 0.6)])
        lamps = rng.uniform((-2, -2, 2.2), (9.5, 9, 2.4), (7, 3))
        fixed = [*_surfaces(floor, layout), *posters]
        return cls(floor, fixed, layout, people, rng.uniform(0.3, 1.1), rng.uniform(0.85, 1.15, 3), lamps)

    def world(self, seconds: float, map_from_base: Pose) -> World:
        surfaces = list(self.fixed)
        for number, (x, y) in enumerate(self.people[:, :2] + seconds * self.people[:, 2:]):
            if floorplan.is_free(x, y, rooms=self.layout) and np.hypot(*(map_from_base[:2, 3] - (x, y))) > 0.7:
                surfaces += _person(number, x, y)
        return World(surfaces, _atlas(self.floor))

    def photograph(self, world: World, camera: Pose, a_tick_later: Pose, rng: np.random.Generator) -> Image:
        """With pools of lamplight, motion blur, and the noise of a sensor whose gain makes up for half the dimness."""
        image, depth = render(camera, robot.CAMERA, world)
        coarse = np.stack(np.meshgrid(np.arange(4, image.shape[1], 8), np.arange(4, image.shape[0], 8)), axis=-1)
        rays = robot.CAMERA.bearings(coarse.reshape(-1, 2).astype(float))
        points = transform_points(camera, rays / rays[:, 2:] * depth[4::8, 4::8].reshape(-1, 1))
        pools = np.exp(-np.sum((points[:, None] - self.lamps) ** 2, axis=2) / 6).sum(axis=1)
        light = (0.45 + 0.6 * pools).reshape(*coarse.shape[:2], 1) * np.sqrt(self.brightness) * self.tint
        lit = cv2.multiply(image, cv2.resize(np.float32(light), image.shape[1::-1]), dtype=cv2.CV_32F)
        turn = (invert(camera) @ a_tick_later)[0, 2] * TICK_HZ * _EXPOSURE_S
        lit = cv2.blur(lit, (round(abs(turn) * robot.CAMERA.fx) + 1, 1))
        noise = rng.standard_normal(image.shape[:2], dtype=np.float32) * np.float32(1.5 / self.brightness)
        return cv2.add(lit, cv2.cvtColor(noise, cv2.COLOR_GRAY2RGB), dtype=cv2.CV_8U)


def rearranged(room: Room, path: Pose, rng: np.random.Generator, shifted: float, taken: float) -> Room:
    """One share of the furniture is shifted by up to 1.5 m, and another is taken to the unmapped office."""

    def moved(item: Furniture) -> Furniture:
        draw, corner = rng.random(), np.array([item.footprint.west, item.footprint.south])
        offsets = rng.uniform(-1.5, 1.5, (20, 2)) + (draw < taken) * ((7.0, 7.3) - corner)
        for there in (_shifted(item, *offset) for offset in offsets[: 20 * (draw < shifted + taken)]):
            area = floorplan.UNMAPPED if draw < taken else room.area
            inside = all(area.contains(*point) for point in there.footprint.corners)
            if inside and not any(there.footprint.contains(x, y, 0.3) for x, y in path[::5, :2, 3]):
                return there
        return item

    return replace(room, furniture=tuple(map(moved, room.furniture)))


def as_amcl_has_it(drive: Drive, rng: np.random.Generator) -> Pose:
    """The truth, off by about 3 cm and 1°. The error changes in steps, every 25 cm, and half of it stays."""
    error, poses = np.zeros(3), []
    for tick, truth in enumerate(drive.map_from_base):
        if tick % 12 == 0:
            error = 0.5 * error + np.sqrt(0.75) * rng.normal(0, [0.03, 0.03, np.radians(1)])
        poses.append(truth @ planar_pose(*error))
    return np.array(poses)


def map_of(floor: str, cameras: int, folder: Path) -> Path:
    """Built on first use, with half as many keyframes as by default."""
    bag, path = folder / f"{floor}_bag", folder / f"{cameras}_cameras" / floor
    path.parent.mkdir(parents=True, exist_ok=True)
    if not bag.exists():
        drive, world = follow(MAPPING_ROUTES[floor]), World([*_surfaces(floor, rooms(floor)), *_mapped_posters(floor)])
        believed = as_amcl_has_it(drive, np.random.default_rng(0))
        write_bag(drive, bag, rear=True, world=lambda _: world, believed=believed)
    if not (path / "manifest.json").exists():
        topics = ",".join(["/camera/image_raw", "/rear/image_raw"][:cameras])
        build_map(
            [bag],
            path,
            BuildSettings(keyframe_distance_m=0.2, keyframe_angle_deg=10),
            SourceSettings(image_topic=topics),
        )
    return path
