"""Fresh views and drives in the Gazebo worlds, on days with other light and moved furniture.

    micromamba run -p ENV python benchmarks/gazebo_views.py SHARED WORLD OUT DAY

SHARED/tools/gazebo.py says how to make ENV. This writes viewsDAY, driveDAY and obstaclesDAY.png in OUT/WORLD, which
depend on the day's number alone. With --spins, it writes againstDAY and spinsDAY for headings.py instead. Every fourth
day, from 0, is as the world was mapped. Gazebo runs with loopback as its only network.
"""

import argparse
import importlib
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
from PIL import Image
from scipy import ndimage

MOVABLE = re.compile("Bucket|Cluttering|DeskC|PalletJack|TrashCan|Bicycle|Chair|Holder")
MOVED_SHARE, MOVED_M = 0.3, 1.5
FACING_M = 3.0
NEAR_ROUTE_SHARE, NEAR_ROUTE_M = 0.75, 0.7
ALONG_ROUTE_SHARE, ALONG_ROUTE_RAD = 0.5, np.radians(35)
BLURRED_SHARE, BLUR_PX = 0.25, 16
BLANK_LEVELS = 8
DRIVE_M, DRIVE_STEP_M = 8.0, 0.15
AGAINST_STEP_M, SPIN_FRAMES = 0.2, 16
"""Two frames a second, at 0.4 m/s and at 0.8 rad/s."""


class Blurring:
    """A camera on a robot that is sometimes turning."""

    def __init__(self, camera, rng: np.random.Generator, share: float = BLURRED_SHARE) -> None:
        self._camera, self._rng, self._share = camera, rng, share

    def shoot(self, x: float, y: float, yaw: float) -> np.ndarray:
        width = self._rng.integers(4, BLUR_PX + 1) if self._rng.random() < self._share else 1
        image = self._camera.shoot(x, y, yaw)
        if np.ptp(image, axis=(0, 1)).max() < BLANK_LEVELS:  # Another pose may well give the same image again.
            self._camera.last = b""
        return ndimage.uniform_filter1d(image, width, axis=1)


def relit(lights: str, rng: np.random.Generator) -> str:
    tint = rng.uniform(0.8, 1.2, 3)

    def dimmed(match: re.Match) -> str:
        colour = np.array(match[1].split()[:3], float) * tint * rng.uniform(0.1, 1.4)
        return "<diffuse>{:.3f} {:.3f} {:.3f} 1</diffuse>".format(*colour.clip(0, 1))

    return re.sub("<diffuse>(.*?)</diffuse>", dimmed, lights)


def rearranged(props: list, rng: np.random.Generator) -> list:
    def moved(prop):
        return replace(prop, pose=prop.pose + rng.uniform(-1, 1, 6) * [MOVED_M, MOVED_M, 0, 0, 0, 0.3])

    return [moved(p) if MOVABLE.search(p.visual.name) and rng.random() < MOVED_SHARE else p for p in props]


def free_floor(gazebo: ModuleType, clearance: np.ndarray, route: np.ndarray) -> np.ndarray:
    """The cells that a robot can reach from the route."""
    areas = ndimage.label(clearance >= gazebo.ROBOT_RADIUS + 0.1)[0]
    return np.isin(areas, np.setdiff1d(areas[gazebo.cells(route)], [0, areas[0, 0]]))


def viewpoint(gazebo: ModuleType, free: np.ndarray, route: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    near = rng.random() < NEAR_ROUTE_SHARE
    while True:
        position = rng.uniform(-gazebo.REACH, gazebo.REACH, 2)
        distances = np.linalg.norm(route[:, :2] - position, axis=1)
        if free[gazebo.cells(position)] and (not near or distances.min() < NEAR_ROUTE_M):
            along = rng.normal(route[distances.argmin(), 2], ALONG_ROUTE_RAD)
            return np.array([*position, along if rng.random() < ALONG_ROUTE_SHARE else rng.uniform(-np.pi, np.pi)])


def facing_furniture(gazebo: ModuleType, free: np.ndarray, route: np.ndarray, props: list, rng) -> np.ndarray:
    """Beside the route, with a piece of furniture close ahead. If that has moved, the viewpoint has moved with it.

    `props` holds pairs, of each as it was mapped and as it is now.
    """
    movable = [(old.pose[[0, 1, 5]], new.pose[[0, 1, 5]]) for old, new in props if MOVABLE.search(old.visual.name)]
    while True:
        base, (old, new) = rng.choice(route) + rng.normal(0, 0.2, 3), movable[rng.integers(len(movable))]
        ahead = complex(*(old - base)[:2]) * np.exp(-1j * base[2])
        heading = base[2] + new[2] - old[2]
        position = complex(*new[:2]) - ahead * np.exp(1j * heading)
        base = np.array([position.real, position.imag, heading])
        if abs(ahead) < FACING_M and abs(np.angle(ahead)) < ALONG_ROUTE_RAD and free[gazebo.cells(base)]:
            return base


def drive(gazebo: ModuleType, free: np.ndarray, route: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Beside the route, a half turn on the spot, and back."""
    while True:
        stretch = np.roll(route, -rng.integers(len(route)), axis=0)[: round(DRIVE_M / gazebo.FINE)]
        out = gazebo.resample(gazebo.beside(stretch, rng.uniform(-0.3, 0.3)))
        if free[gazebo.cells(out)].all():
            turn = out[-1] + np.outer(np.linspace(0, np.pi, 200), [0, 0, 1])
            return np.concatenate([out, turn, out[::-1] + np.array([0, 0, np.pi])])


def against_the_route(gazebo: ModuleType, route: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Once round the loop the other way, weaving beside it. Furniture may have moved into its way."""
    left = rng.uniform(0.1, 0.3) * np.sin(np.linspace(0, 2 * np.pi * rng.integers(2, 6), len(route)))
    return gazebo.resample(gazebo.beside(np.roll(route, -rng.integers(len(route)), axis=0), left)[::-1])


def spin(gazebo: ModuleType, free: np.ndarray, route: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One turn on the spot, up to 0.5 m beside the route, from about the opposite heading."""
    while True:
        base = gazebo.beside(route, rng.uniform(-0.5, 0.5))[rng.integers(len(route))]
        if free[gazebo.cells(base)]:
            turns = np.pi + rng.uniform(-0.4, 0.4) + rng.choice([-2, 2]) * np.pi * np.arange(SPIN_FRAMES) / SPIN_FRAMES
            return base + np.outer(turns, [0, 0, 1])


def wheel_odometry(gazebo: ModuleType, path: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The tool's model, which takes every step for a straight one of the same length."""
    believed = gazebo.wheel_odometry(path, rng)
    driven = np.linalg.norm(np.diff(path[:, :2], axis=0), axis=1, keepdims=True) / gazebo.FINE
    believed[1:, :2] = np.cumsum(np.diff(believed[:, :2], axis=0) * driven, axis=0)
    return believed


def on_the_day(gazebo: ModuleType, name: str, day: int) -> tuple[list, list, str, np.ndarray, np.random.Generator]:
    """The props as mapped and as they are now, the lights, the mapped route, and the day's random numbers."""
    world, rng = gazebo.WORLDS[name], np.random.default_rng([day, *name.encode()])
    mapped, lights = gazebo.read_world(world, gazebo.ASSETS / name)
    props, lights = (rearranged(mapped, rng), relit(lights, rng)) if day % 4 else (mapped, lights)
    return mapped, props, lights, gazebo.smooth_loop(world.corners), rng


def render_starts(gazebo: ModuleType, name: str, out: Path, day: int, spins: int) -> None:
    _, props, lights, route, rng = on_the_day(gazebo, name, day)
    clearance = gazebo.clearance_grid(props)
    free, path = free_floor(gazebo, clearance, route), against_the_route(gazebo, route, rng)
    odometry, frames = wheel_odometry(gazebo, path, rng), np.arange(0, len(path), round(AGAINST_STEP_M / gazebo.FINE))
    frames = frames[clearance[gazebo.cells(path[frames])] >= gazebo.ROBOT_RADIUS]
    bases = np.concatenate([spin(gazebo, free, route, rng) for _ in range(spins)])
    with gazebo.gazebo(gazebo.world_sdf(props, lights, gazebo.TRIPOD, solid=False)) as node:
        camera, stamps = Blurring(gazebo.Camera(node), rng), frames * gazebo.FINE / gazebo.SPEED
        gazebo.write_recording(out / name / f"against{day}", camera, stamps, path[frames], rng)
        gazebo.write_poses(out / name / f"against{day}" / "odometry.txt", stamps, odometry[frames])
        gazebo.write_recording(out / name / f"spins{day}", camera, 1 + np.arange(len(bases)) / 2, bases, rng)


def render_poses(gazebo: ModuleType, name: str, out: Path, day: int, file: Path) -> None:
    """Sharp views, half a second apart."""
    (_, props, lights, _, rng), bases = on_the_day(gazebo, name, day), np.load(file)
    with gazebo.gazebo(gazebo.world_sdf(props, lights, gazebo.TRIPOD, solid=False)) as node:
        camera = Blurring(gazebo.Camera(node), rng, share=0)
        gazebo.write_recording(out / name / file.stem, camera, 1 + np.arange(len(bases)) / 2, bases, rng)


def render(gazebo: ModuleType, name: str, out: Path, day: int, views: int, furniture: int) -> None:
    mapped, props, lights, route, rng = on_the_day(gazebo, name, day)
    clearance = gazebo.clearance_grid(props)
    free = free_floor(gazebo, clearance, route)
    path = drive(gazebo, free, route, rng)
    odometry, frames = wheel_odometry(gazebo, path, rng), np.arange(0, len(path), round(DRIVE_STEP_M / gazebo.FINE))
    bases = np.array([viewpoint(gazebo, free, route, rng) for _ in range(views)])
    pairs = list(zip(mapped, props, strict=True))
    facing = np.array([facing_furniture(gazebo, free, route, pairs, rng) for _ in range(furniture)])
    with gazebo.gazebo(gazebo.world_sdf(props, lights, gazebo.TRIPOD, solid=False)) as node:
        camera, stamps = Blurring(gazebo.Camera(node), rng), frames * gazebo.FINE / gazebo.SPEED
        gazebo.write_recording(out / name / f"views{day}", camera, 1.0 + np.arange(views), bases, rng)
        gazebo.write_recording(out / name / f"drive{day}", camera, stamps, path[frames], rng)
        gazebo.write_poses(out / name / f"drive{day}" / "odometry.txt", stamps, odometry[frames])
        if furniture:
            gazebo.write_recording(out / name / f"furniture{day}", camera, 1.0 + np.arange(furniture), facing, rng)
    Image.fromarray(clearance.T == 0).save(out / name / f"obstacles{day}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("world", choices=["warehouse", "bookstore"])
    parser.add_argument("out", type=Path)
    parser.add_argument("day", type=int)
    parser.add_argument("--views", type=int, default=220)
    parser.add_argument("--furniture", type=int, default=0, help="further views that face furniture, for fitting")
    parser.add_argument("--spins", type=int, default=0, help="turns on the spot, with a lap against the route")
    parser.add_argument("--poses", type=Path, help="only the views from these rows of x, y and yaw, a .npy file")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        isolate = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        os.execvpe("unshare", [*isolate, sys.executable, *sys.argv, "--isolated"], os.environ | {"GZ_IP": "127.0.0.1"})
    sys.path.insert(0, str(arguments.shared / "tools"))
    gazebo = importlib.import_module("gazebo")
    if arguments.poses:
        render_poses(gazebo, arguments.world, arguments.out, arguments.day, arguments.poses)
    elif arguments.spins:
        render_starts(gazebo, arguments.world, arguments.out, arguments.day, arguments.spins)
    else:
        render(gazebo, arguments.world, arguments.out, arguments.day, arguments.views, arguments.furniture)


if __name__ == "__main__":
    main()
