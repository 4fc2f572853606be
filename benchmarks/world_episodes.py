"""The cold starts and kidnaps in a Gazebo world, cut from what gazebo_views.py has rendered for some days."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from kidnap_episodes import KINDS, drawn
from kidnap_simulation import Case, Script

from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.transforms import compose, invert, yaw_rad
from dmt_loc_ros.demo.drives import TICK_HZ, Drive, stand
from dmt_loc_ros.demo.messages import BASE_FRAME, CAMERA_FRAME
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.sources.opening import open_source

BASE_FROM_CAMERA = compose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], [0.1, 0, 0.5])
MOTIONS = {"driving": 0.4, "standing": 0.6}
_LASTS_S = {"start": 3.5, "kidnap": 7.0}
_BEFORE_KIDNAP_S = 3.0
_BEAMS_RAD = np.radians(np.arange(0, 360, 2))


@dataclass(frozen=True)
class WorldEpisode(Script):
    shots: list[Frame]
    """For each tick."""
    obstacles: OccupancyGrid | None
    """As they stand on that day. None for a robot without a laser."""

    def frames(self, tick: int) -> list[Frame]:
        shot, names = self.shots[tick], FrameNames(camera=CAMERA_FRAME, base=BASE_FRAME)
        odometry = self.drive.odom_from_base[tick] @ BASE_FROM_CAMERA
        poses = {"base_from_camera": BASE_FROM_CAMERA, "odom_from_camera": odometry}
        return [Frame(tick / TICK_HZ, shot.read_image, shot.camera, names=names, **poses)]

    def scan(self, tick: int) -> Scan | None:
        if self.obstacles is None:
            return None
        ranges = self.obstacles.ranges_m(self.drive.map_from_base[tick], _BEAMS_RAD)
        noise = np.random.default_rng([self.case.number, tick]).normal(0, 0.02, len(ranges))
        return Scan.from_ranges(np.eye(4), _BEAMS_RAD, ranges + noise)


def world_episode(number: int, world: Path, days: list[int], grid: OccupancyGrid, laser: bool) -> WorldEpisode:
    """`grid` is that of the world as it was mapped."""
    rng = np.random.default_rng([number, *world.name.encode()])
    kind, motion, day = drawn(rng, KINDS), drawn(rng, MOTIONS), rng.choice(days)
    leg, folder = (_driving, f"drive{day}") if motion == "driving" else (_standing, f"views{day}")
    (drive, shots), onset_s = leg(_frames(world / folder), _LASTS_S[kind], rng), 0.0
    while kind == "kidnap" and not onset_s:
        before, earlier = _driving(_frames(world / f"drive{day}"), _BEFORE_KIDNAP_S, rng)
        if np.linalg.norm((before.map_from_base[-1] - drive.map_from_base[0])[:2, 3]) > 1.5:
            drive, shots, onset_s = before.then(drive), earlier + shots, before.duration_s
    cells = 100 * (cv2.imread(str(world / f"obstacles{day}.png"), cv2.IMREAD_GRAYSCALE) > 0)
    obstacles = OccupancyGrid(cells, grid.resolution_m, grid.map_from_grid) if laser else None
    return WorldEpisode(Case(number, kind, motion, "clear", motion), drive, onset_s, (), shots, obstacles)


@cache
def _frames(folder: Path) -> list[Frame]:
    return list(open_source(folder, odometry=True).frames())


def _standing(views: list[Frame], duration_s: float, rng: np.random.Generator) -> tuple[Drive, list[Frame]]:
    shot = views[rng.integers(len(views))]
    base = shot.map_from_camera @ invert(BASE_FROM_CAMERA)
    drive = stand(*base[:2, 3], yaw_rad(base), duration_s)
    return drive, [shot] * len(drive)


def _driving(frames: list[Frame], duration_s: float, rng: np.random.Generator) -> tuple[Drive, list[Frame]]:
    """The robot moves in steps, from each frame to the next."""
    stamps = np.array([frame.stamp for frame in frames])
    ticks = rng.uniform(stamps[0], stamps[-1] - duration_s) + np.arange(round(duration_s * TICK_HZ)) / TICK_HZ
    shots = [frames[index] for index in np.searchsorted(stamps, ticks)]
    bases = np.array([(shot.map_from_camera, shot.odom_from_camera) for shot in shots]) @ invert(BASE_FROM_CAMERA)
    return Drive(bases[:, 0], bases[:, 1], np.zeros(len(shots), bool)), shots
