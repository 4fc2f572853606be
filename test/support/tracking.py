"""A rendered robot's frames and scans, for a tracker."""

from dataclasses import replace
from functools import cache

import numpy as np

from dmt_loc_ros import QuerySettings, RuntimeSettings
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo import floorplan, robot
from dmt_loc_ros.demo.surfaces import surfaces_of
from dmt_loc_ros.demo.world import World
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
