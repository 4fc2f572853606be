"""A rendered robot's frames and scans, for a tracker."""

from dataclasses import replace
from functools import cache

import numpy as np

from dmt_loc_ros import QuerySettings, RuntimeSettings
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.glance import glances_at
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.transforms import invert, planar_pose, separation
from dmt_loc_ros.demo import floorplan, robot
from dmt_loc_ros.demo.surfaces import surfaces_of
from dmt_loc_ros.demo.world import World
from dmt_loc_ros.handoff import Handoff, HandoffSettings
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.tracking.tracker import Tracker

ODOM_FROM_MAP = planar_pose(7.0, -2.0, 1.0)
DOCK = planar_pose(3.65, 0.3, -np.pi / 2)
"""In the hall, with the camera so close to the wall that it recognises nothing."""
UPSTAIRS_ROOMS = (replace(floorplan.HALL, furniture=floorplan.HALL.furniture[1:]), *floorplan.ROOMS[1:])


@cache
def upstairs():
    """The demo's building without the hall's table, and with other floors and every other wall redecorated."""
    return World(
        surface if surface.seed[1] % 2 else replace(surface, seed=(surface.seed[0] + 100, surface.seed[1]))
        for surface in surfaces_of(UPSTAIRS_ROOMS)
    )


def picture(pose, world=None, mount=robot.BASE_FROM_CAMERA):
    return robot.photograph(pose, np.random.default_rng(0), world=world, base_from_camera=mount)[0]


def bare_wall():
    noise = np.random.default_rng(0).integers(-2, 3, (robot.CAMERA.height, robot.CAMERA.width, 1))
    return (noise + np.array([205, 200, 190])).astype(np.uint8)


def frame(pose, stamp=0.0, image=None, odometry=None, mount=robot.BASE_FROM_CAMERA, name="front"):
    """`odometry` is the pose that the wheels take the robot to have, if that is not the true one."""
    image = picture(pose, mount=mount) if image is None else image
    odom_from_camera = ODOM_FROM_MAP @ (pose if odometry is None else odometry) @ mount
    names = FrameNames(camera=name, base="base_link")
    return Frame(stamp, lambda: image, robot.CAMERA, None, None, mount, odom_from_camera, names=names)


def moment(*arguments, **options):
    return Moment((frame(*arguments, **options),))


def scan(pose, world=None):
    ranges = np.random.default_rng(0).normal(robot.laser_scan(pose, world), 0.02)
    return Scan.from_ranges(robot.BASE_FROM_LASER, robot.LASER_ANGLES_RAD, ranges)


class Robot:
    """The real tracker and hand-off, with an AMCL that believes each pose it is given. Every step is a query."""

    def __init__(self, tracker, pose, **settings):
        self.tracker, self.handoff = tracker, Handoff(HandoffSettings(**settings))
        self.now, self.truth, self.wheels, self.amcl_from_wheels = 0.0, pose, pose, None
        self.listener, self.seeds, self.estimates, self.states = True, [], [], []
        tracker.forget()

    def run(self, steps=1, metres=0.0, camera=picture, laser=None):
        """`camera` and `laser` take the true pose."""
        for _ in range(steps):
            self.now += 0.5
            self.truth, self.wheels = (pose @ planar_pose(metres, 0, 0) for pose in (self.truth, self.wheels))
            seen = moment(self.truth, self.now, camera(self.truth), self.wheels)
            self.handoff.on_odometry(self.now, seen.odom_from_body)
            self._publish_amcl()
            self.handoff.on_glance(self.now, glances_at(seen.frames), seen.odom_from_body)
            estimate = self.tracker.update(seen, laser and laser(self.truth), hints=self.handoff.hints)
            self.estimates.append(estimate)
            self.handoff.on_estimate(self.now, replace(estimate, latency_ms=0.0), seen.odom_from_body)
            if seed := self.handoff.poll(self.now, self.listener):
                self.seeds.append(seed)
                self.set_amcl(seed.pose)
            self.states.append(self.handoff.state)
        return self

    def set_amcl(self, pose):
        self.amcl_from_wheels = pose @ invert(self.wheels)
        self._publish_amcl()

    def _publish_amcl(self):
        if self.amcl_from_wheels is not None:
            pose, odometry = self.amcl_from_wheels @ self.wheels, ODOM_FROM_MAP @ self.wheels
            self.handoff.on_amcl(self.now, self.now, pose, np.eye(6) / 100, odometry)


def tracker_of(maps, grids=None, sequence=True):
    return Tracker.of(
        {name: StoredMap(path) for name, path in maps.items()},
        grids or {},
        sequence,
        QuerySettings(),
        RuntimeSettings(),
    )


def is_at(estimate, pose, metres=0.1):
    distance, angle = separation(estimate.pose, pose) if estimate.accepted else (np.inf, np.inf)
    return distance < metres and angle < 3
