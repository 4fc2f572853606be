"""What one scan says of the places on every floor that has a grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import planar_pose, separation, yaw_rad
from dmt_loc_ros.laser.matching import CLEAR_FIT, MISFIT, fit_scan, likely_poses
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.tracking.floor import Floor

WEIGHT = 0.7
"""On the difference between two places. A crate or a person that is not on the grid spans several sectors at once."""
VETO = 14.0
"""What a place loses where the scan misfits. With that, no view is enough."""
UNIQUE = 6.0
"""By how much the scan must fit one place better than any other, to single it out."""
NOT_ALSO_ALIKE = 2.0
"""The log odds against a place of the same shape also looking the same."""
UNMAPPED_M, DRIVEN_M = 2.5, 1.0
SAME_M, SAME_DEG = 0.6, 20.0
_REFINED = 10


@dataclass(frozen=True)
class Match:
    floor: Floor
    pose: Pose
    evidence: float

    def holds(self, floor: Floor, pose: Pose) -> bool:
        metres, degrees = separation(self.pose, planar_pose(pose[0, 3], pose[1, 3], yaw_rad(pose)))
        return floor is self.floor and bool(metres < SAME_M and degrees < SAME_DEG)


class ScanEvidence:
    def __init__(self, floors: Sequence[Floor], scan: Scan, mounts: Sequence[Pose]) -> None:
        """`mounts` holds `base_from_camera` for each camera of the query."""
        self._floors, self._scan, self._mounts = floors, scan, mounts

    def at(self, floor: Floor, pose: Pose) -> Match:
        assert floor.grid is not None
        fit = fit_scan(floor.grid, self._scan, pose)
        return Match(floor, fit.pose, fit.evidence)

    @cached_property
    def anywhere(self) -> list[Match]:
        """The best matches in all the grids, the best first. This is the costly step."""
        return self._best(lambda floor, pose: True)

    def singles_out(self, floor: Floor, pose: Pose) -> Match | None:
        """The match there, if the scan clearly fits it and no other place."""
        here = max((m for m in self.anywhere if m.holds(floor, pose)), key=_evidence, default=None)
        if here is None or here.evidence < CLEAR_FIT:
            return None
        others = (m.evidence for m in self.anywhere if not m.holds(floor, here.pose))
        return here if here.evidence - max(others, default=0.0) >= UNIQUE else None

    def unmapped_look_alike(self, floor: Floor, pose: Pose) -> Match | None:
        """The best place of the same shape as this one that the camera has never seen.

        Any corridor fits a scan that is turned round, and that does not make it look the same both ways.
        """
        reach_m = max(UNMAPPED_M, floor.off_route_m(self._cameras(pose)) + DRIVEN_M)

        def unmapped(there: Floor, other: Pose) -> bool:
            cameras, turned_round = self._cameras(other), there is floor and separation(pose, other)[1] > 135
            driven = turned_round and there.off_route_m(cameras, any_heading=True) < DRIVEN_M
            return not driven and there.off_route_m(cameras) > reach_m

        matches = (m for m in self._best(unmapped) if m.evidence >= CLEAR_FIT and not m.holds(floor, pose))
        return next(matches, None)

    @cached_property
    def _likely(self) -> list[tuple[Floor, list[Pose]]]:
        return [(floor, likely_poses(floor.grid, self._scan)) for floor in self._floors if floor.grid is not None]

    def _best(self, wanted: Callable[[Floor, Pose], bool]) -> list[Match]:
        chosen = [(floor, islice((p for p in poses if wanted(floor, p)), _REFINED)) for floor, poses in self._likely]
        return sorted((self.at(floor, pose) for floor, poses in chosen for pose in poses), key=_evidence, reverse=True)

    def _cameras(self, pose: Pose) -> list[Pose]:
        return [pose @ mount for mount in self._mounts]


def against_the_best(evidence: float, best: float) -> float:
    """The scan's term in a place's score. It only ever takes away, since it cannot say what the camera should see."""
    return WEIGHT * min(evidence - best, 0.0) - VETO * (evidence < MISFIT)


def _evidence(match: Match) -> float:
    return match.evidence
