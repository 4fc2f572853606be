"""The cold starts and kidnaps in the demo's building. Each depends on its number alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from kidnap_simulation import Case, Script

from dmt_loc_ros.core.arrays import Image, Pose
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.transforms import yaw_rad
from dmt_loc_ros.demo import floorplan, robot, routes
from dmt_loc_ros.demo.drives import TICK_HZ, Drive, stand
from dmt_loc_ros.demo.messages import BASE_FRAME, CAMERA_FRAME

PLACES = {"distinct": 0.74, "look-alike": 0.16, "unmapped": 0.10}
VIEWS = {"clear": 0.55, "occluded": 0.30, "covered": 0.15}
MOTIONS = {"driving": 0.45, "standing": 0.35, "standing, any heading": 0.20}
KINDS = {"start": 0.6, "kidnap": 0.4}

COVERED_S = 3.0
_BEFORE_KIDNAP_S = (3.0, 7.0)
_STRAY_M, _STRAY_RAD = 0.3, np.radians(30)


@dataclass(frozen=True)
class Episode(Script):
    light: float

    def frames(self, tick: int) -> list[Frame]:
        rng, truth = np.random.default_rng([self.case.number, 3, tick]), self.drive.map_from_base[tick]
        image = robot.covered(rng) if self.drive.covered[tick] else robot.photograph(truth, rng, light=self.light)[0]
        if self.case.view == "occluded":  # The same third throughout, so that waiting does not help.
            image = robot.occluded(image, np.random.default_rng([self.case.number, 2]))
        return [frame_at(self.drive, tick, image, CAMERA_FRAME, robot.BASE_FROM_CAMERA)]


def frame_at(drive: Drive, tick: int, image: Image, name: str, mount: Pose) -> Frame:
    poses = {"base_from_camera": mount, "odom_from_camera": drive.odom_from_base[tick] @ mount}
    return Frame(tick / TICK_HZ, lambda: image, robot.CAMERA, names=FrameNames(camera=name, base=BASE_FRAME), **poses)


def drawn(rng: np.random.Generator, shares: Mapping[str, float]) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


def episode(number: int) -> Episode:
    rng = np.random.default_rng(number)
    kind, place, view, motion = (drawn(rng, shares) for shares in (KINDS, PLACES, VIEWS, MOTIONS))
    covered_s = COVERED_S if view == "covered" else 0.0
    drive = _leg(
        rng, place, motion, covered_s + (15.0 if (place, motion) == ("look-alike", "driving") else 10.5), covered_s
    )
    drive, onset_s = drive.with_lens_covered(0.0, covered_s), covered_s
    while kind == "kidnap":
        before = _leg(rng, "distinct", "driving", rng.uniform(*_BEFORE_KIDNAP_S))
        if np.linalg.norm((before.map_from_base[-1] - drive.map_from_base[0])[:2, 3]) > 1.5:
            drive, onset_s = before.then(drive), before.duration_s + covered_s
            break
    return Episode(Case(number, kind, place, view, motion), drive, onset_s, (), rng.uniform(0.7, 1.1))


def healthy_drive(minutes: float) -> Episode:
    return Episode(
        Case(0, "healthy", "distinct", "clear", "driving"), routes.patrol(60 * minutes, seed=3), 0.0, (), 0.9
    )


@cache
def _laps(unmapped: bool) -> Drive:
    return routes.patrol(900, seed=2, route=routes.OFFICE_ROUTE if unmapped else routes.MAPPED_ROUTE)


def _leg(rng: np.random.Generator, place: str, motion: str, duration_s: float, onset_s: float = 0.0) -> Drive:
    def fits(x: float, y: float) -> bool:
        return floorplan.region(x, y) == place and floorplan.is_free(x, y)

    return leg_of(rng, _laps(place == "unmapped"), fits, motion, duration_s, onset_s)


def leg_of(
    rng: np.random.Generator,
    laps: Drive,
    fits: Callable[[float, float], bool],
    motion: str,
    duration_s: float,
    onset_s: float,
) -> Drive:
    """A part of the laps, or a stop beside them, that `fits` at the onset."""
    ticks = round(duration_s * TICK_HZ)
    while True:
        first = int(rng.integers(len(laps) - ticks))
        leg = laps[first : first + ticks]
        if motion != "driving":
            x, y = leg.map_from_base[0, :2, 3] + rng.uniform(-_STRAY_M, _STRAY_M, 2)
            turn = rng.uniform(-1, 1) * (_STRAY_RAD if motion == "standing" else np.pi)
            leg = stand(x, y, yaw_rad(leg.map_from_base[0]) + turn, duration_s)
        x, y = leg.map_from_base[round(onset_s * TICK_HZ), :2, 3]
        if fits(x, y):
            return leg
