"""Fresh views and drives in the Gazebo worlds, on days with other light and moved furniture.

    micromamba run -p ENV python benchmarks/gazebo_views.py DATA WORLD OUT DAY

docs/benchmarks.md says how to make ENV. This writes viewsDAY, driveDAY and obstaclesDAY.png in OUT/WORLD, which depend
on the day's number alone. Gazebo runs with loopback as its only network, which takes root.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from gazebo_server import AHEAD_M, HEIGHT, HEIGHT_M, VIEW_RAD, WIDTH, Photographer, running, tripod
from gazebo_world import CELL_M, REACH_M, ROBOT_RADIUS_M, STEP_M, World, beside, cells, evenly, wheel_odometry
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

FACING_M = 3.0
NEAR_ROUTE_SHARE, NEAR_ROUTE_M = 0.75, 0.7
ALONG_ROUTE_SHARE, ALONG_ROUTE_RAD = 0.5, np.radians(35)
BLURRED_SHARE, BLUR_PX, NOISE_LEVELS = 0.25, 16, 2
SPEED_M_S, DRIVE_M, DRIVE_STEP_M = 0.4, 8.0, 0.15
AGAINST_STEP_M, SPIN_FRAMES = 0.2, 16
"""Two frames a second, at 0.4 m/s and at 0.8 rad/s."""
MAPPED_STEP_M, MAPPED_STEP_RAD, TURNED_VIEWS = 0.3, np.radians(15), 24


class Day:
    def __init__(self, mapped: World, day: int, out: Path) -> None:
        self.mapped, self.day, self.out = mapped, day, out
        (self.world, self.rng), self.route = mapped.on_day(day), mapped.route()
        self.clearance_m = self.world.clearance_m()
        areas = ndimage.label(self.clearance_m >= ROBOT_RADIUS_M + 0.1)[0]
        self.free = np.isin(areas, np.setdiff1d(areas[cells(self.route)], [0, areas[0, 0]]))
        """The cells that a robot can reach from the route."""

    def viewpoint(self) -> np.ndarray:
        rng, near = self.rng, self.rng.random() < NEAR_ROUTE_SHARE
        while True:
            position = rng.uniform(-REACH_M, REACH_M, 2)
            distances = np.linalg.norm(self.route[:, :2] - position, axis=1)
            if self.free[cells(position)] and (not near or distances.min() < NEAR_ROUTE_M):
                along = rng.normal(self.route[distances.argmin(), 2], ALONG_ROUTE_RAD)
                return np.array([*position, along if rng.random() < ALONG_ROUTE_SHARE else rng.uniform(-np.pi, np.pi)])

    def facing_furniture(self) -> np.ndarray:
        """Beside the route, with a piece of furniture close ahead. If that has moved, the viewpoint has moved too."""
        pairs, rng = zip(self.mapped.props, self.world.props, strict=True), self.rng
        movable = [(old.pose[[0, 1, 5]], new.pose[[0, 1, 5]]) for old, new in pairs if old.movable]
        while True:
            base, (old, new) = rng.choice(self.route) + rng.normal(0, 0.2, 3), movable[rng.integers(len(movable))]
            ahead = complex(*(old - base)[:2]) * np.exp(-1j * base[2])
            heading = base[2] + new[2] - old[2]
            position = complex(*new[:2]) - ahead * np.exp(1j * heading)
            base = np.array([position.real, position.imag, heading])
            if abs(ahead) < FACING_M and abs(np.angle(ahead)) < ALONG_ROUTE_RAD and self.free[cells(base)]:
                return base

    def there_and_back(self) -> np.ndarray:
        """Beside the route, with a half turn on the spot."""
        while True:
            stretch = np.roll(self.route, -self.rng.integers(len(self.route)), axis=0)[: round(DRIVE_M / STEP_M)]
            out = evenly(beside(stretch, self.rng.uniform(-0.3, 0.3)))
            if self.free[cells(out)].all():
                turn = out[-1] + np.outer(np.linspace(0, np.pi, 200), [0, 0, 1])
                return np.concatenate([out, turn, out[::-1] + np.array([0, 0, np.pi])])

    def against_the_route(self) -> np.ndarray:
        """Once round the loop the other way, weaving beside it. Furniture may have moved into its way."""
        route, rng = self.route, self.rng
        left = rng.uniform(0.1, 0.3) * np.sin(np.linspace(0, 2 * np.pi * rng.integers(2, 6), len(route)))
        return evenly(beside(np.roll(route, -rng.integers(len(route)), axis=0), left)[::-1])

    def near_the_route(self, part: np.ndarray) -> np.ndarray:
        """Up to 0.5 m beside that part of it, with its heading."""
        while True:
            base = beside(part, self.rng.uniform(-0.5, 0.5))[self.rng.integers(len(part))]
            if self.free[cells(base)]:
                return base

    def spin(self) -> np.ndarray:
        """One turn on the spot, from about the opposite heading."""
        base, start = self.near_the_route(self.route), np.pi + self.rng.uniform(-0.4, 0.4)
        turns = start + self.rng.choice([-2, 2]) * np.pi * np.arange(SPIN_FRAMES) / SPIN_FRAMES
        return base + np.outer(turns, [0, 0, 1])

    @contextmanager
    def camera(self, blurred_share: float = BLURRED_SHARE) -> Iterator[None]:
        with running(self.world, tripod()) as node:
            self._photographer, self._blurred_share = Photographer(node), blurred_share
            yield

    def record_drive(self, name: str, path: np.ndarray, odometry: np.ndarray, rows: np.ndarray) -> None:
        self.record(name, path[rows], stamps := rows * STEP_M / SPEED_M_S)
        _write_poses(self.out / name / "odometry.txt", stamps, odometry[rows])

    def record(self, name: str, bases: np.ndarray, stamps: np.ndarray | None = None) -> None:
        folder, stamps = self.out / name, 1 + np.arange(len(bases)) / 2 if stamps is None else stamps
        (folder / "rgb").mkdir(parents=True, exist_ok=True)
        for number, base in enumerate(bases):
            blur_px = self.rng.integers(4, BLUR_PX + 1) if self.rng.random() < self._blurred_share else 1
            image = ndimage.uniform_filter1d(self._photographer.photograph(base), blur_px, axis=1)
            image = np.rint(image + self.rng.normal(0, NOISE_LEVELS, image.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(image).save(folder / "rgb" / f"{number}.jpg", quality=85)
        focal, centre = WIDTH / 2 / np.tan(VIEW_RAD / 2), (np.array([WIDTH, HEIGHT]) - 1) / 2
        matrix = np.array([focal, 0, centre[0], 0, focal, centre[1], 0, 0, 1]).tolist()
        lines = f"image_width: {WIDTH}", f"image_height: {HEIGHT}", f"camera_matrix: {{data: {matrix}}}"
        (folder / "camera.yaml").write_text("\n".join(lines))
        (folder / "rgb.txt").write_text("".join(f"{t:.6f} rgb/{number}.jpg\n" for number, t in enumerate(stamps)))
        _write_poses(folder / "groundtruth.txt", stamps, bases)


def _write_poses(file: Path, stamps: np.ndarray, bases: np.ndarray) -> None:
    """Those of the camera's optical frame."""
    x, y, yaws = bases.T
    turns = Rotation.from_euler("xz", np.column_stack([np.full(len(yaws), -np.pi / 2), yaws - np.pi / 2]))
    positions = x + AHEAD_M * np.cos(yaws), y + AHEAD_M * np.sin(yaws), np.full(len(yaws), HEIGHT_M)
    np.savetxt(file, np.column_stack([stamps, *positions, turns.as_quat()]), "%.6f")


def _every(metres: float, path: np.ndarray) -> np.ndarray:
    return np.arange(0, len(path), round(metres / STEP_M))


def render_views(day: Day, views: int, furniture: int) -> None:
    odometry = wheel_odometry(path := day.there_and_back(), day.rng)
    bases, facing = [day.viewpoint() for _ in range(views)], [day.facing_furniture() for _ in range(furniture)]
    with day.camera():
        day.record(f"views{day.day}", np.array(bases), 1.0 + np.arange(views))
        day.record_drive(f"drive{day.day}", path, odometry, _every(DRIVE_STEP_M, path))
        if furniture:
            day.record(f"furniture{day.day}", np.array(facing))
    Image.fromarray(day.clearance_m.T == 0).save(day.out / f"obstacles{day.day}.png")


def render_starts(day: Day, spins: int) -> None:
    odometry, rows = wheel_odometry(path := day.against_the_route(), day.rng), _every(AGAINST_STEP_M, path)
    bases = np.concatenate([day.spin() for _ in range(spins)])
    with day.camera():
        day.record_drive(
            f"against{day.day}", path, odometry, rows[day.clearance_m[cells(path[rows])] >= ROBOT_RADIUS_M]
        )
        day.record(f"spins{day.day}", bases)


def render_scene(day: Day) -> None:
    """The mapping loop, sharp views at five headings, a drive, and the occupancy grid."""
    progress = np.maximum(STEP_M / MAPPED_STEP_M, np.abs(np.gradient(day.route[:, 2])) / MAPPED_STEP_RAD).cumsum()
    places = np.array([day.near_the_route(part) for part in np.array_split(day.route, TURNED_VIEWS)])
    drive, rows = day.there_and_back(), np.unique(progress.astype(int), return_index=True)[1]
    with day.camera(blurred_share=0):
        day.record_drive("map", day.route, wheel_odometry(day.route, day.rng), rows)
        day.record_drive("drive", drive, wheel_odometry(drive, day.rng), _every(DRIVE_STEP_M, drive))
        for degrees in range(0, 181, 45):
            turns = np.radians(degrees) * (-1) ** np.arange(len(places))
            day.record(f"turn{degrees:03d}", places + np.outer(turns, [0, 0, 1]))
    reached = ndimage.binary_propagation(day.free, mask=day.clearance_m > 2 * CELL_M)
    shades = np.where(day.clearance_m == 0, 0, np.where(ndimage.binary_dilation(reached, iterations=2), 254, 205))
    Image.fromarray(np.rot90(shades).astype(np.uint8)).save(day.out / "grid.pgm")
    fields = {"image": "grid.pgm", "resolution": CELL_M, "origin": [-REACH_M, -REACH_M, 0], "negate": 0}
    fields |= {"occupied_thresh": 0.65, "free_thresh": 0.196}
    (day.out / "grid.yaml").write_text("".join(f"{name}: {value}\n" for name, value in fields.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("world", choices=["warehouse", "bookstore"])
    parser.add_argument("out", type=Path)
    parser.add_argument("day", type=int)
    parser.add_argument("--views", type=int, default=220)
    parser.add_argument("--furniture", type=int, default=0, help="further views that face furniture, for fitting")
    parser.add_argument("--spins", type=int, default=0, help="instead, spinsDAY and againstDAY, a lap the other way")
    parser.add_argument("--poses", type=Path, help="instead, sharp views from these rows of x, y and yaw, a .npy file")
    parser.add_argument("--scene", action="store_true", help="instead, the world's folder for DATA/scenes, from day 0")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        isolate = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        os.execvpe("unshare", [*isolate, sys.executable, *sys.argv, "--isolated"], os.environ | {"GZ_IP": "127.0.0.1"})
    day = Day(World.read(arguments.data, arguments.world), arguments.day, arguments.out / arguments.world)
    if arguments.poses:
        with day.camera(blurred_share=0):
            day.record(arguments.poses.stem, np.load(arguments.poses))
    elif arguments.scene:
        render_scene(day)
    elif arguments.spins:
        render_starts(day, arguments.spins)
    else:
        render_views(day, arguments.views, arguments.furniture)


if __name__ == "__main__":
    main()
