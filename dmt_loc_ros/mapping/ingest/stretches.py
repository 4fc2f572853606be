"""Groups a drive's fixes into stretches that agree with odometry, and says which of those a map may learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.geometry.pose_graph import WALK_SIGMAS, Edges, relax
from dmt_loc_ros.mapping.ingest.jumps import distance_m

BRIDGED_M = 8.0
"""Odometry places the views between two fixes that are at most this much travel apart, if it agrees with both."""
COMPARED_M = 1.5 * BRIDGED_M
"""Fixes are compared across more than that, or a wrong one would be kept for the sake of bridging a gap."""
AGREEMENT_M, AGREEMENT_DEG, ODOMETRY_ERROR = 0.1, 3.0, 0.05
FIX_SIGMA_M, WORTH_OF_A_FIX = 0.02, 6.0
"""A chain gains the second for each fix, and loses the squared sigmas by which odometry misses it. So it passes over
the fixes on a cabinet that was moved a little: they agree among themselves, but jump on the way in and out."""
FEWEST_FIXES, FEWEST_TO_DISPUTE = 4, 2
ONE_OBJECT_M = 4.0
"""The fixes over less travel than this may all rest on one moved object, and then they agree among themselves."""


@dataclass(frozen=True)
class Stretch:
    fixed: list[int]
    """The steps whose fixes it rests on, in order."""

    @property
    def steps(self) -> range:
        return range(self.fixed[0], self.fixed[-1] + 1)


class Stretches:
    def __init__(self, odometry: Sequence[Pose | None], fixes: Sequence[Pose | None], stride_m: float) -> None:
        """Both are by step. Without odometry, a fix follows from that of the step before if within `stride_m`."""
        self._stride_m = stride_m
        self._fixes = {step: fix for step, fix in enumerate(fixes) if fix is not None}
        unknown = np.full((4, 4), np.nan)
        self._odometry = np.array([unknown if odom is None else odom for odom in odometry]).reshape(-1, 4, 4)
        strides = distance_m(self._odometry[1:], self._odometry[:-1])
        self._travel_m, self._breaks = np.cumsum([0, *np.nan_to_num(strides)]), np.cumsum([0, *np.isnan(strides)])
        self._links = {step: dict(self._links_to(step)) for step in self._fixes}

    def trusted(self) -> list[Stretch]:
        """In order. No two share a step."""
        found = [part for chain in sorted(self._chains()) for part in self._bridged(chain)]
        disputed = [pair for pair in pairwise(found) if self._contradict(pair[0].fixed[-1], pair[1].fixed[0])]
        dropped = {one.steps for pair in disputed for one in pair if self._is_short(one)}  # A kidnap looks the same.
        return [one for one in found if len(one.fixed) >= FEWEST_FIXES and one.steps not in dropped]

    def poses(self, stretch: Stretch) -> Pose:
        """The body's, at each of its steps. Between fixes, odometry is bent to meet both."""
        steps, odometry = np.array(stretch.steps), self._odometry[stretch.steps]
        fixes = np.array([self._fixes[step] for step in stretch.fixed])
        if len(fixes) == len(steps):
            return fixes
        latest = np.searchsorted(stretch.fixed, steps, side="right") - 1
        carried = (fixes @ invert(self._odometry[stretch.fixed]))[latest] @ odometry
        return relax(carried, ~np.isin(steps, stretch.fixed), Edges.along(np.arange(len(steps)), odometry))

    def _chains(self) -> Iterator[list[int]]:
        """The best chain of fixes, and then the best of what lies before it and after it."""
        parts = [list(self._fixes)]
        while parts:
            if (part := parts.pop()) and len(best := self._best_chain(part)) >= FEWEST_TO_DISPUTE:
                yield best
                parts += [part[: part.index(best[0])], part[part.index(best[-1]) + 1 :]]

    def _bridged(self, chain: list[int]) -> list[Stretch]:
        gaps = (np.diff(self._travel_m[chain]) > BRIDGED_M) & (np.diff(chain) > 1)
        return [Stretch(part.tolist()) for part in np.split(np.array(chain), np.flatnonzero(gaps) + 1)]

    def _best_chain(self, steps: list[int]) -> list[int]:
        """Viterbi's algorithm. A step that starts a chain comes after -1."""
        scores: dict[int, float] = {}
        before: dict[int, int] = {}
        for step in steps:
            ways = [(scores[other] - cost, other) for other, cost in self._links[step].items() if other in scores]
            score, before[step] = max([(0.0, -1), *ways])
            scores[step] = score + WORTH_OF_A_FIX
        backwards = [max(scores, key=scores.__getitem__)]
        while before[backwards[-1]] >= 0:
            backwards.append(before[backwards[-1]])
        return backwards[::-1]

    def _links_to(self, step: int) -> Iterator[tuple[int, float]]:
        """The earlier fixes that its own may follow, each with the cost of that."""
        if step - 1 in self._fixes and np.isnan(self._odometry[step - 1 : step + 1]).all():
            if separation(self._fixes[step - 1], self._fixes[step])[0] < self._stride_m:
                yield step - 1, 0.0
            return
        nearest = min(step - 1, int(np.searchsorted(self._travel_m, self._travel_m[step] - COMPARED_M)))
        for other in range(nearest, step):
            if other in self._fixes and self._driven(other, step) and not self._contradict(other, step):
                travel_m = self._travel_m[step] - self._travel_m[other]
                yield other, self._miss(other, step)[0] ** 2 / (FIX_SIGMA_M**2 + WALK_SIGMAS[0] ** 2 * travel_m)

    def _driven(self, first: int, last: int) -> bool:
        """Whether there is odometry all the way."""
        return bool(self._breaks[first] == self._breaks[last])

    def _is_short(self, stretch: Stretch) -> bool:
        return bool(self._travel_m[stretch.fixed[-1]] - self._travel_m[stretch.fixed[0]] < ONE_OBJECT_M)

    def _miss(self, first: int, last: int) -> tuple[float, float]:
        """The metres and degrees between the last step's fix, and where odometry takes the first one's."""
        carried = self._fixes[first] @ invert(self._odometry[first]) @ self._odometry[last]
        metres, degrees = separation(carried, self._fixes[last])
        return float(metres), float(degrees)

    def _contradict(self, first: int, last: int) -> bool:
        metres, degrees = self._miss(first, last)
        slack = 1 + ODOMETRY_ERROR * (self._travel_m[last] - self._travel_m[first]) / AGREEMENT_M
        return self._driven(first, last) and max(metres / AGREEMENT_M, degrees / AGREEMENT_DEG) >= slack
