"""Groups a drive's fixes into stretches that agree with odometry, and says which of those a map may learn from."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.geometry.pose_graph import Edges, relax
from dmt_loc_ros.mapping.drive import travel_m
from dmt_loc_ros.tracking.visit import Visit

BRIDGED_M = 4.0
"""Odometry places the views between two fixes that are at most this much travel apart, if it agrees with both."""
AGREEMENT_M, AGREEMENT_DEG, ODOMETRY_ERROR = 0.1, 3.0, 0.05
FEWEST_FIXES = 4
ONE_OBJECT_M = 4.0
"""The fixes over less travel than this may all rest on one moved object, and then they agree among themselves."""


@dataclass(eq=False)
class Stretch:
    fixes: dict[int, Pose] = field(default_factory=dict)
    """By step, in order."""
    visit: Visit = field(default_factory=Visit)

    @property
    def steps(self) -> range:
        return range(next(iter(self.fixes)), next(reversed(self.fixes)) + 1)


class Stretches:
    def __init__(self, stride_m: float) -> None:
        """Without odometry, a fix follows from that of the step before if it is within `stride_m`."""
        self._stride_m = stride_m
        self._odometry: list[Pose | None] = []
        self._all: list[Stretch] = []
        self._within_reach: list[Stretch] = []

    def add(self, odom: Pose | None, fix: Pose | None) -> Stretch | None:
        """The drive's next step. Its fix joins the longest stretch that it follows from, or starts one."""
        step = len(self._odometry)
        self._odometry.append(odom)
        if fix is None:
            return None
        self._within_reach = [one for one in self._within_reach if self._bridged(one.steps[-1], step)]
        followed = (one for one in self._within_reach if self._follows(one, step, fix))
        if (stretch := max(followed, key=lambda one: len(one.fixes), default=None)) is None:
            stretch = Stretch()
            self._all.append(stretch)
            self._within_reach.append(stretch)
        stretch.fixes[step] = fix
        return stretch

    def trusted(self) -> list[Stretch]:
        """In order. No two share a step."""
        solid = [one for one in self._all if len(one.fixes) >= FEWEST_FIXES]
        undisputed = [one for i, one in enumerate(solid) if not self._disputed(one, solid[max(i - 1, 0) : i + 2])]
        taken: set[int] = set()
        kept = []
        for stretch in sorted(undisputed, key=lambda one: -len(one.fixes)):
            if taken.isdisjoint(stretch.steps):
                taken.update(stretch.steps)
                kept.append(stretch)
        return sorted(kept, key=lambda one: one.steps[0])

    def poses(self, stretch: Stretch) -> Pose:
        """The body's, at each of its steps. Between fixes, odometry is bent to meet both."""
        odometry = self._driven(stretch.steps)
        if odometry is None:
            return np.array(list(stretch.fixes.values()))
        poses, map_from_odom = [], np.eye(4)
        for step, odom in zip(stretch.steps, odometry, strict=True):
            map_from_odom = stretch.fixes[step] @ invert(odom) if step in stretch.fixes else map_from_odom
            poses.append(map_from_odom @ odom)
        bridged = np.array([step not in stretch.fixes for step in stretch.steps])
        return relax(np.array(poses), bridged, Edges.along(np.arange(len(poses)), odometry))

    def _driven(self, steps: range) -> Pose | None:
        odometry = [self._odometry[step] for step in steps]
        return None if any(odom is None for odom in odometry) else np.array(odometry)

    def _bridged(self, first: int, last: int) -> bool:
        driven = self._driven(range(first, last + 1))
        return last == first + 1 or (driven is not None and bool(travel_m(driven)[-1] < BRIDGED_M))

    def _follows(self, stretch: Stretch, step: int, fix: Pose) -> bool:
        first, last = stretch.steps[0], stretch.steps[-1]
        if (self._odometry[first] is None) != (self._odometry[step] is None):
            return False
        if (driven := self._driven(range(last, step + 1))) is None:
            return bool(separation(stretch.fixes[last], fix)[0] < self._stride_m)
        return _agree(stretch.fixes[last], driven, fix)

    def _disputed(self, stretch: Stretch, neighbours: list[Stretch]) -> bool:
        """Whether it is short, and odometry contradicts it on the way to another. A kidnap looks the same."""
        driven = self._driven(stretch.steps)
        short = driven is not None and travel_m(driven)[-1] < ONE_OBJECT_M
        return short and any(self._contradict(stretch, other) for other in neighbours if other is not stretch)

    def _contradict(self, one: Stretch, other: Stretch) -> bool:
        """Judged where their fixes are nearest in time."""
        first, last = sorted(min(product(one.fixes, other.fixes), key=lambda steps: abs(steps[0] - steps[1])))
        fixes, driven = one.fixes | other.fixes, self._driven(range(first, last + 1))
        return driven is not None and not _agree(fixes[first], driven, fixes[last])


def _agree(start: Pose, driven: Pose, end: Pose) -> bool:
    metres, degrees = separation(start @ invert(driven[0]) @ driven[-1], end)
    slack = 1 + ODOMETRY_ERROR * travel_m(driven)[-1] / AGREEMENT_M
    return bool(metres < AGREEMENT_M * slack and degrees < AGREEMENT_DEG * slack)
