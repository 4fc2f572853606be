"""The cold starts and kidnaps in a Gazebo world, cut from what gazebo_views.py has rendered for some days."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, pairwise
from pathlib import Path

import cv2
import numpy as np
from kidnap_episodes import KINDS, drawn
from kidnap_simulation import Case, Script

from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.transforms import compose, interpolate, invert, planar_pose, yaw_rad
from dmt_loc_ros.demo.drives import TICK_HZ, Drive, stand
from dmt_loc_ros.demo.messages import BASE_FRAME, CAMERA_FRAME
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.sources.opening import open_source

BASE_FROM_CAMERA = compose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], [0.1, 0, 0.5])
MOTIONS = {"driving": 0.4, "standing": 0.6}
_LASTS_S = {"start": 3.5, "kidnap": 7.0}
_BEFORE_KIDNAP_S = 3.0
ALLOWED_S = {"against": 7.5, "spins": 8.0}
"""For 3 m against the mapped direction, and for one turn on the spot."""
_SLOW_TICKS = TICK_HZ // 2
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


class SlowCameraEpisode(WorldEpisode):
    """The robot moves smoothly, and its camera gives two images a second."""

    def has_new_image(self, tick: int) -> bool:
        return tick % _SLOW_TICKS == 0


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
    obstacles = _obstacles(world, day, grid) if laser else None
    return WorldEpisode(Case(number, kind, motion, "clear", motion), drive, onset_s, (), shots, obstacles)


def start_facing_away(
    number: int, motion: str, world: Path, days: list[int], grid: OccupancyGrid, laser: bool
) -> WorldEpisode:
    """`motion` is a key of ALLOWED_S. The days take turns."""
    rng, (turn, index) = np.random.default_rng([number, *world.name.encode()]), divmod(number, len(days))
    frames = _frames(world / f"{motion}{days[index]}")
    if motion == "spins":
        spots = (np.array([frame.map_from_camera for frame in frames]) @ invert(BASE_FROM_CAMERA))[:, :2, 3]
        spins = np.cumsum(np.linalg.norm(np.diff(spots, axis=0, prepend=spots[:1]), axis=1) > 1e-3)
        frames = list(compress(frames, spins == turn))
        frames = _with_odometry([*frames, frames[0]], rng)
    else:  # Frames are left out where furniture stands in the way.
        stamps, count = np.array([frame.stamp for frame in frames]), round(2 * ALLOWED_S[motion]) + 1
        unbroken = np.flatnonzero(stamps[count - 1 :] - stamps[: 1 - count] < ALLOWED_S[motion] + 0.1)
        frames = frames[rng.choice(unbroken) :][:count]
    steps, shares = _stepping(frames)[0], np.arange(_SLOW_TICKS) / _SLOW_TICKS
    truth, odometry = (
        np.array([*(interpolate(*pair, share) for pair in pairwise(poses) for share in shares), poses[-1]])
        for poses in (steps.map_from_base, steps.odom_from_base)
    )
    drive = Drive(truth, odometry, np.zeros(len(truth), bool))
    shots = [frames[tick // _SLOW_TICKS] for tick in range(len(drive))]
    obstacles = _obstacles(world, days[index], grid) if laser else None
    light = "changed" if days[index] % 4 else "as mapped"
    return SlowCameraEpisode(Case(number, "start", motion, light, motion), drive, 0.0, (), shots, obstacles)


def _with_odometry(frames: list[Frame], rng: np.random.Generator) -> list[Frame]:
    """For a turn on the spot, whose steps it gets wrong by 2% and a random degree."""
    yaws = np.unwrap([yaw_rad(frame.map_from_camera @ invert(BASE_FROM_CAMERA)) for frame in frames])
    yaws = (yaws - yaws[0]) * rng.choice([0.98, 1.02]) + np.radians(rng.normal(0, 1, len(yaws))).cumsum()
    return [
        replace(f, odom_from_camera=planar_pose(0, 0, y) @ BASE_FROM_CAMERA) for f, y in zip(frames, yaws, strict=True)
    ]


def _obstacles(world: Path, day: int, grid: OccupancyGrid) -> OccupancyGrid:
    cells = 100 * (cv2.imread(str(world / f"obstacles{day}.png"), cv2.IMREAD_GRAYSCALE) > 0)
    return OccupancyGrid(cells, grid.resolution_m, grid.map_from_grid)


@cache
def _frames(folder: Path) -> list[Frame]:
    return list(open_source(folder, odometry=True).frames())


def _standing(views: list[Frame], duration_s: float, rng: np.random.Generator) -> tuple[Drive, list[Frame]]:
    shot = views[rng.integers(len(views))]
    base = shot.map_from_camera @ invert(BASE_FROM_CAMERA)
    drive = stand(*base[:2, 3], yaw_rad(base), duration_s)
    return drive, [shot] * len(drive)


def _driving(frames: list[Frame], duration_s: float, rng: np.random.Generator) -> tuple[Drive, list[Frame]]:
    stamps = np.array([frame.stamp for frame in frames])
    ticks = rng.uniform(stamps[0], stamps[-1] - duration_s) + np.arange(round(duration_s * TICK_HZ)) / TICK_HZ
    return _stepping([frames[index] for index in np.searchsorted(stamps, ticks)])


def _stepping(shots: list[Frame]) -> tuple[Drive, list[Frame]]:
    """The robot moves in steps, from each frame to the next."""
    bases = np.array([(shot.map_from_camera, shot.odom_from_camera) for shot in shots]) @ invert(BASE_FROM_CAMERA)
    return Drive(bases[:, 0], bases[:, 1], np.zeros(len(shots), bool)), shots
