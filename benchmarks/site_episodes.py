"""The cold starts and kidnaps in the harder site. Each depends on its number alone."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from hard_site import DOCKS, GROUND, ROUTE, UNMAPPED, UPPER, Day, region, rooms
from kidnap_episodes import COVERED_S, KINDS, MOTIONS, drawn, frame_at, leg_of
from kidnap_simulation import Case, Script

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import planar_pose, yaw_rad
from dmt_loc_ros.demo import floorplan, robot, routes
from dmt_loc_ros.demo.drives import TICK_HZ, Drive, stand
from dmt_loc_ros.demo.messages import CAMERA_FRAME, REAR_CAMERA_FRAME
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.tracking.priors import Prior

PLACES = {
    "distinct": 0.58,
    "dock": 0.12,
    "bare corridor": 0.08,
    "look-alike": 0.10,
    "unmapped room": 0.06,
    "unmapped floor": 0.06,
}
VIEWS = {"clear": 0.7, "covered": 0.15, "rear camera dead": 0.15}
BY_LIFT = 0.25
"""The share of kidnaps that end where they began, but on another floor."""
_LASTS_S = {"start": 6.0, "kidnap": 14.0}
_MOUNTS = {REAR_CAMERA_FRAME: robot.BASE_FROM_REAR_CAMERA, CAMERA_FRAME: robot.BASE_FROM_CAMERA}


@dataclass(frozen=True)
class SiteEpisode(Script):
    days: tuple[Day, Day]
    """Before and after the kidnap."""
    kidnap_tick: int
    cameras: int
    laser: bool

    def floor(self, tick: int) -> str:
        return self.days[tick >= self.kidnap_tick].floor

    def frames(self, tick: int) -> list[Frame]:
        """The rear camera's image is a tick older."""
        names = list(_MOUNTS)[-1 if self.case.view == "rear camera dead" else -self.cameras :]
        ticks = [tick if name == CAMERA_FRAME or tick in (0, self.kidnap_tick) else tick - 1 for name in names]
        return [self._frame(name, own) for name, own in zip(names, ticks, strict=True)]

    def scan(self, tick: int) -> Scan | None:
        if not self.laser:
            return None
        truth, rng = self.drive.map_from_base[tick], np.random.default_rng([self.case.number, tick])
        ranges = robot.laser_scan(truth, self._world(tick)) + rng.normal(0, 0.02, len(robot.LASER_ANGLES_RAD))
        ranges[(ranges > robot.LASER_RANGE_M) | (rng.random(len(ranges)) < 0.05)] = np.inf
        return Scan.from_ranges(robot.BASE_FROM_LASER, robot.LASER_ANGLES_RAD, ranges)

    def _world(self, tick: int):
        since = tick - self.kidnap_tick * (tick >= self.kidnap_tick)
        return self.days[tick >= self.kidnap_tick].world(since / TICK_HZ, self.drive.map_from_base[tick])

    def _frame(self, name: str, tick: int) -> Frame:
        drive, mount, rng = self.drive, _MOUNTS[name], np.random.default_rng([self.case.number, tick, len(name)])
        cameras = drive.odom_from_base[[max(tick - 1, 0), tick]] @ mount
        if drive.covered[tick]:
            return frame_at(drive, tick, robot.covered(rng), name, mount)
        camera = drive.map_from_base[tick] @ mount
        later = camera @ np.linalg.inv(cameras[0]) @ cameras[1]
        image = self.days[tick >= self.kidnap_tick].photograph(self._world(tick), camera, later, rng)
        return frame_at(drive, tick, image, name, mount)


def site_episode(number: int, cameras: int, laser: bool) -> SiteEpisode:
    rng = np.random.default_rng([number, 7])
    kind, place, view, motion = (drawn(rng, shares) for shares in (KINDS, PLACES, VIEWS, MOTIONS))
    floor = UNMAPPED if place == "unmapped floor" else str(rng.choice([GROUND, UPPER]))
    motion, covered_s = "standing" if place == "dock" else motion, COVERED_S * (view == "covered")
    drive = _leg(rng, floor, place, motion, covered_s + _LASTS_S[kind], covered_s).with_lens_covered(0.0, covered_s)
    day, start = Day.drawn(floor, drive.map_from_base, rng), drive.map_from_base[0]
    days, ticks, other = (day, day), 0, UPPER if floor == GROUND else GROUND
    if kind == "kidnap":
        by_lift = rng.random() < BY_LIFT and region(GROUND, *start[:2, 3]) == "distinct" and place != "dock"
        earlier_floor = other if by_lift else str(rng.choice([GROUND, UPPER]))
        before = _before(rng, earlier_floor, start, by_lift)
        days, ticks, drive = (Day.drawn(earlier_floor, before.map_from_base, rng), day), len(before), before.then(drive)

    first_floor, first = days[0].floor, drive.map_from_base[0]
    remembered = {
        "right": Prior(first_floor, first @ planar_pose(*rng.normal(0, [0.05, 0.05, 0.02]))),
        "other floor": Prior(UPPER if first_floor == GROUND else GROUND, first),
        "other aisle": Prior(first_floor, planar_pose(0, 2.8 if first[1, 3] < 2.7 else -2.8, 0) @ first),
    }[drawn(rng, {"right": 0.4, "other floor": 0.3, "other aisle": 0.3})]
    priors = [remembered, *(Prior(name, dock) for name in (GROUND, UPPER) for dock in DOCKS)]
    onset_s = ticks / TICK_HZ + covered_s
    return SiteEpisode(Case(number, kind, place, view, motion), drive, onset_s, priors, days, ticks, cameras, laser)


@cache
def _laps(office: bool) -> Drive:
    return routes.patrol(1200, seed=2, route=routes.OFFICE_ROUTE if office else ROUTE)


def _leg(rng: np.random.Generator, floor: str, place: str, motion: str, duration_s: float, onset_s: float) -> Drive:
    if place == "dock":
        pose = DOCKS[rng.integers(len(DOCKS))] @ planar_pose(*rng.normal(0, [0.03, 0.03, 0.03]))
        return stand(*pose[:2, 3], yaw_rad(pose), duration_s)

    def fits(x: float, y: float) -> bool:
        return region(floor, x, y) == place and floorplan.is_free(x, y, rooms=rooms(floor))

    return leg_of(rng, _laps(place == "unmapped room"), fits, motion, duration_s, onset_s)


def _before(rng: np.random.Generator, floor: str, destination: Pose, by_lift: bool) -> Drive:
    duration_s = rng.uniform(4.0, 7.0)
    if by_lift:
        return stand(*destination[:2, 3], yaw_rad(destination), duration_s)
    while True:
        before = _leg(rng, floor, "distinct", "driving", duration_s, 0.0)
        if np.linalg.norm((before.map_from_base[-1] - destination)[:2, 3]) > 1.5:
            return before
