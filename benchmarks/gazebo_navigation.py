"""A wheeled robot in Gazebo steers by the node's transform alone, both ways round a world's loop, and is kidnapped.

    python benchmarks/gazebo_navigation.py DATA WORLD MAP --env ENV [--metres 200] [--weights FILE] [--map-first]

ENV is the Gazebo environment of gazebo_views.py. The robot has one camera, no laser, and odometry that drifts. While it
has no transform, it turns on the spot. It turns round half way, and is carried off once on each leg.

With --map-first, it is first steered round the loop and a little further, while map_builder makes MAP on odometry.
Its route is then given, and its poses are scored, through the similarity that fits that map to the world.
"""

import argparse
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from navigation_rig import NavigatingRobot, accuracy, held, packed, row
from node_rig import init_as_camera_driver, running, stay_on_loopback
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from without_poses import best_similarity, free_cells
from world_episodes import BASE_FROM_CAMERA

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import invert, planar_pose, separation, yaw_rad
from dmt_loc_ros.maps.edits import Similarity
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.grids import read_grid
from dmt_loc_ros.sources.opening import open_source

SPEED_M_S, TURN_RAD_S, AHEAD_POINTS = 0.5, 0.8, 45
"""The route's points are a centimetre apart."""
CAMERA_HZ, NOISE_LEVELS = 3, 2.0
KIDNAPS_AT = 0.25, 0.75
"""As shares of the distance."""
HELD_S = 2.0
"""The robot is stopped to be carried, and released that long after it was set down."""
GIVES_UP_S = 60.0
OVERLAP_M = 4.0
START_S = 1000.0


class Wheels:
    """Distances and turns are 2% off. The heading walks 1° per root metre, and drifts 0.15° a metre."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._signs, self.odom_from_base = rng, rng.choice([-1, 1], 3), np.eye(4)

    def roll(self, step: Pose) -> None:
        metres, turn = (1 + 0.02 * self._signs[0]) * step[:2, 3], (1 + 0.02 * self._signs[1]) * yaw_rad(step)
        drift = self._rng.normal(0.15 * self._signs[2] * metres[0], np.sqrt(abs(metres[0])))
        self.odom_from_base = self.odom_from_base @ planar_pose(*metres, turn + np.radians(drift))


def pursuit(route: np.ndarray, pose: Pose, way: int) -> tuple[float, float]:
    """The speed and the rate of turn towards a point that lies a little further along."""
    nearest = np.linalg.norm(route[:, :2] - pose[:2, 3], axis=1).argmin()
    ahead = complex(*(invert(pose) @ [*route[(nearest + way * AHEAD_POINTS) % len(route), :2], 0, 1])[:2])
    turn = 2 * SPEED_M_S * np.angle(ahead) / abs(ahead)
    limited = float(np.clip(turn, -TURN_RAD_S, TURN_RAD_S))
    return SPEED_M_S * (limited / turn if turn else 1.0) * (abs(np.angle(ahead)) < 1), limited


@contextmanager
def simulator(arguments: argparse.Namespace) -> Iterator[Connection]:
    # micromamba would close the pipe, so it only gives its variables.
    without_ros = {name: value for name, value in os.environ.items() if name not in ("LD_LIBRARY_PATH", "PYTHONPATH")}
    listed = subprocess.check_output(
        ["micromamba", "run", "-p", arguments.env, "env", "-0"], env=without_ros, text=True
    )
    environment = dict(entry.split("=", 1) for entry in listed.split("\0")[:-1]) | {"GZ_IP": "127.0.0.1"}
    (ours, theirs), program = Pipe(), Path(__file__).with_name("gazebo_robot.py")
    words = map(str, [program, arguments.data, arguments.world, arguments.day, CAMERA_HZ, theirs.fileno()])
    with subprocess.Popen([arguments.env / "bin" / "python", *words], env=environment, pass_fds=[theirs.fileno()]):
        theirs.close()
        try:
            yield ours
        finally:
            ours.send(None)


class Run:
    def __init__(
        self, robot: NavigatingRobot, gazebo: Connection, metres: float, seed: int, to_world: Similarity
    ) -> None:
        self._to_world = to_world
        self._robot, self._gazebo, self._metres, self._rng = robot, gazebo, metres, np.random.default_rng(seed)
        route, clearance, self._reach_m, self._radius_m = gazebo.recv()
        self._route, self._clearance, self._wheels = np.array(route), np.array(clearance), Wheels(self._rng)
        self._clock = robot.create_publisher(Clock, "/clock", 10)
        self._truth: Pose | None = None
        self._carried_at: float | None = None
        self._kidnaps = [share * metres for share in KIDNAPS_AT]
        self.driven_m, self.now, self.least_clearance_m = 0.0, 0.0, np.inf
        self.steps: list[tuple[float, Pose | None, Pose]] = []
        """Times, poses and truths, but for those between a kidnap and its recovery."""
        self.recoveries: list[str] = []
        self._found_at = self._astray_s = self._held_until = 0.0

    def drive(self, size: tuple[int, int]) -> None:
        noise = self._rng.normal(0, NOISE_LEVELS, (2 * size[1], size[0], 3)).round().astype(np.int16)
        while self.driven_m < self._metres and (not self._found_at or self.now - self._found_at < GIVES_UP_S):
            kind, stamp, value = self._gazebo.recv()
            if kind == "image":
                image = np.frombuffer(value, np.uint8).reshape(*size[::-1], 3)
                noisy = image + noise[self._rng.integers(size[1]) :][: size[1]]
                self._robot.send_image(START_S + stamp, packed(noisy.clip(0, 255).astype(np.uint8)))
            else:
                self._step(START_S + stamp, planar_pose(*value))
            self._robot.catch_up()

    def _step(self, now: float, truth: Pose) -> None:
        step = np.eye(4) if self._truth is None else invert(self._truth) @ truth
        if (metres := np.hypot(*step[:2, 3])) > 1:
            self._carried_at, self._held_until = now, now + HELD_S
        else:
            self._wheels.roll(step)
            self.driven_m += metres
        self._truth, self.now, self._found_at = truth, now, self._found_at or now
        self._clock.publish(Clock(clock=Time(seconds=now).to_msg()))
        self._robot.send_odometry(now, self._wheels.odom_from_base)
        pose = self._robot.pose(now, self._wheels.odom_from_base)
        self._steer(None if pose is None else self._to_world.of(pose), truth, now)

    def _steer(self, pose: Pose | None, truth: Pose, now: float) -> None:
        self._score(pose, truth)
        way = 1 if self.driven_m < self._metres / 2 else -1
        command = (0.0, TURN_RAD_S) if pose is None else pursuit(self._route, pose, way)
        self._gazebo.send(("drive", *np.multiply(command, now > self._held_until).tolist()))
        if self._kidnaps and self.driven_m > self._kidnaps[0]:
            self._kidnaps, self._held_until = self._kidnaps[1:], np.inf
            far = self._route[np.linalg.norm(self._route[:, :2] - truth[:2, 3], axis=1) > 3]
            self._gazebo.send(("carry", *self._rng.choice(far)[:2].tolist(), self._rng.uniform(-np.pi, np.pi)))

    def _score(self, pose: Pose | None, truth: Pose) -> None:
        cell = ((truth[:2, 3] + self._reach_m) / (2 * self._reach_m) * len(self._clearance)).astype(int)
        self.least_clearance_m = min(self.least_clearance_m, self._clearance[tuple(cell)] - self._radius_m)
        if self._carried_at is not None and pose is not None:
            if separation(pose, truth)[0] > 1:
                self._astray_s = self.now - self._carried_at
            else:
                self.recoveries.append(f"{self._astray_s:.1f} s, {self.now - self._carried_at:.1f} s")
                self._carried_at, self._astray_s = None, 0.0
        if self._carried_at is None and (self.steps or pose is not None):
            self.steps.append((self.now, pose, truth))
            self._found_at = self._found_at if pose is None else self.now


class MappingRun(Run):
    """An operator, who knows where the robot is, steers it."""

    def __init__(self, robot: NavigatingRobot, gazebo: Connection, seed: int) -> None:
        super().__init__(robot, gazebo, 0.0, seed, Similarity())
        self._metres = len(self._route) / 100 + OVERLAP_M

    def _steer(self, pose: Pose | None, truth: Pose, now: float) -> None:
        self._score(truth, truth)
        self._gazebo.send(("drive", *map(float, pursuit(self._route, truth, 1))))


def map_first(robot: NavigatingRobot, arguments: argparse.Namespace, size: tuple[int, int]) -> Similarity:
    with running("map_builder", {}, map=arguments.map, use_sim_time=True), simulator(arguments) as gazebo:
        run = MappingRun(robot, gazebo, arguments.day + 1)
        run.drive(size)
    stored, (times, _, truths) = StoredMap(arguments.map), map(np.array, zip(*run.steps, strict=True))
    true = truths[np.abs(times - stored.stamps[:, None]).argmin(axis=1)] @ BASE_FROM_CAMERA
    to_world, rms_m = best_similarity(stored.poses, true)
    grid = read_grid(arguments.data / "scenes" / arguments.world / "grid.yaml")
    figures = f"{len(stored)} keyframes", f"{100 * rms_m:.1f} cm RMS", f"scale {1 / to_world.scale - 1:+.1%}"
    row(f"Mapped {run.driven_m:.0f} m", *figures, free_cells(arguments.map, to_world, grid))
    print(*(finding.message for run in stored.info.runs for finding in run.findings), sep="\n")
    return to_world


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("world", choices=["warehouse", "bookstore"])
    parser.add_argument("map", type=Path)
    parser.add_argument("--env", type=Path, required=True)
    parser.add_argument("--metres", type=float, default=200.0)
    parser.add_argument("--day", type=int, default=0, help="as in gazebo_views.py; it also seeds drift and kidnaps")
    parser.add_argument("--weights", type=Path, help="of the belief, other than the shipped ones")
    parser.add_argument("--map-first", action="store_true")
    arguments = parser.parse_args()
    stay_on_loopback()
    init_as_camera_driver()
    camera = next(open_source(arguments.data / "scenes" / arguments.world / "map").frames()).camera
    robot, size = NavigatingRobot(camera), (camera.width, camera.height)
    to_world = map_first(robot, arguments, size) if arguments.map_first else Similarity()
    with robot.relocalizer(arguments.map, arguments.weights, use_sim_time=True), simulator(arguments) as gazebo:
        run = Run(robot, gazebo, arguments.metres, arguments.day, to_world)
        run.drive(size)
    times, poses, truths = zip(*run.steps, strict=True)
    nearest = ((np.abs(np.subtract(times, stamp)), pose, covariance) for stamp, pose, covariance in robot.poses)
    to_map = Similarity(Similarity(scale=1 / to_world.scale).of(invert(to_world.new_from_old)), 1 / to_world.scale).of
    claims = [(pose, spread, to_map(truths[gaps.argmin()])) for gaps, pose, spread in nearest if gaps.min() < 0.01]
    row("Driven", "Right", "Wrong", "RMS error", "Worst", "In the 95% region", "Least clearance", "Stopped, recovered")
    clearance, kidnaps = f"{100 * run.least_clearance_m:.0f} cm", "; ".join(run.recoveries)
    row(f"{run.driven_m:.0f} m", *accuracy(list(poses), list(truths)), held(claims), clearance, kidnaps)
    print(*robot.losses, sep="\n")


if __name__ == "__main__":
    main()
