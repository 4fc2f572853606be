"""The laser's sensor model: what one scan says of a pose, on every floor that has a grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.fix import SAME_PLACE_M, same_place
from dmt_loc_ros.core.transforms import flattened, invert, planar_pose, separation, transform_points
from dmt_loc_ros.laser.matching import CLEAR_FIT, MISFIT, fit_scan, likely_poses
from dmt_loc_ros.laser.scan import MOST_BEAMS, Scan
from dmt_loc_ros.tracking.floor import Floor

WEIGHT = 0.7
"""On what a pose loses to a better one. A crate or a person that is not on the grid spans several sectors at once."""
VETO = 14.0
"""What a pose loses where the scan misfits. With that, no view is enough."""
MOST_GAIN, MOST_GAIN_IF_EXPECTED = 3.5, 8.0
"""An unmapped floor may have the same plan. It is unlikely to have the robot just where it was expected, too."""
CLUTTER = 3.0
"""A smaller lead of one pose over another may be an accident."""
GRID_SIGMA_M = 0.12
"""By how much a visual map and a grid may disagree."""
SCAN_COVARIANCE = np.diag(np.repeat([0.08, np.radians(2.0)], 3) ** 2)
DRIVEN_M = 1.0
"""A place is unmapped if it is this much further from the keyframes than the one that the camera recognises."""
SAME_SHAPE = 0.8
"""Where the grid itself gives the scan, a copy has this share of the evidence. Similar rooms have less."""
_REFINED, _PROPOSED = 10, 2


@dataclass(frozen=True)
class Match:
    floor: Floor
    pose: Pose
    evidence: float
    shift_m: float = 0.0
    """From the pose that was tried."""

    def holds(self, floor: Floor, pose: Pose) -> bool:
        return floor is self.floor and same_place(self.pose, flattened(pose))


class ScanEvidence:
    def __init__(self, floors: Sequence[Floor], scan: Scan, mounts: Sequence[Pose]) -> None:
        """`mounts` holds `base_from_camera` for each camera of the query."""
        self._floors, self._scan, self._mounts = floors, scan, mounts
        self._refined: dict[tuple[str, int], Match] = {}

    def at(self, floor: Floor, pose: Pose) -> Match:
        match = self._near(floor, pose)
        return replace(match, shift_m=float(np.linalg.norm((match.pose - pose)[:2, 3])))

    def fits(self, floor: Floor, pose: Pose) -> bool:
        return self._near(floor, pose).evidence >= CLEAR_FIT

    @cached_property
    def anywhere(self) -> list[Match]:
        """The best matches in all the grids, the best first. This is the costly step."""
        matches = self._best(lambda floor, pose: True)
        # The coarse search misses a poor fit now and then, and must not choose between floors of one plan that way.
        alike = [self._near(floor, m.pose) for m in matches[:1] for floor in self._floors if floor is not m.floor]
        return sorted([*matches, *alike], key=_evidence, reverse=True)

    @property
    def proposals(self) -> list[Match]:
        """The poses that the camera should examine, whatever its own search finds: the best few of each floor."""
        return [m for floor in self._floors for m in [m for m in self._good if m.floor is floor][:_PROPOSED]]

    @property
    def proposes_all(self) -> bool:
        """Whether the scan fits clearly, and nowhere but at the proposals."""
        return len(self.proposals) == len(self._good) > 0 and self._good[0].evidence >= CLEAR_FIT

    def unmapped_look_alike(self, floor: Floor, pose: Pose) -> Match | None:
        """The best place that the camera has never seen, if it has the same shape as this one or fits the scan better.

        Any corridor fits a scan that is turned round, and that does not make it look the same both ways.
        """
        reach_m = floor.off_route_m(self._cameras(pose)) + DRIVEN_M

        def unmapped(there: Floor, other: Pose) -> bool:
            cameras, turned_round = self._cameras(other), there is floor and separation(pose, other)[1] > 135
            driven = turned_round and there.off_route_m(cameras, any_heading=True) < DRIVEN_M
            return not driven and there.off_route_m(cameras) > reach_m

        enough = min(CLEAR_FIT, max(self._near(floor, pose).evidence, 0.0) + CLUTTER)
        matches = (m for m in self._best(unmapped) if m.evidence >= enough and not m.holds(floor, pose))
        return next(matches, None)

    @cached_property
    def _good(self) -> list[Match]:
        """The places that fit about as well as the best, each once."""
        good: list[Match] = []
        for match in self.anywhere:
            close = match.evidence > max(self.anywhere[0].evidence - 2 * CLUTTER, 0.0)
            if close and not any(better.holds(match.floor, match.pose) for better in good):
                good.append(match)
        return good

    @cached_property
    def _likely(self) -> list[tuple[Floor, list[Pose]]]:
        return [(floor, likely_poses(floor.grid, self._scan)) for floor in self._floors if floor.grid is not None]

    def _best(self, wanted: Callable[[Floor, Pose], bool]) -> list[Match]:
        matches = []
        for floor, poses in self._likely:
            for rank, pose in islice((entry for entry in enumerate(poses) if wanted(floor, entry[1])), _REFINED):
                if (floor.name, rank) not in self._refined:
                    self._refined[floor.name, rank] = self._near(floor, pose)
                matches.append(self._refined[floor.name, rank])
        return sorted(matches, key=_evidence, reverse=True)

    def _near(self, floor: Floor, pose: Pose) -> Match:
        assert floor.grid is not None
        fit = fit_scan(floor.grid, self._scan, pose)
        return Match(floor, fit.pose, fit.evidence)

    def _cameras(self, pose: Pose) -> list[Pose]:
        return [pose @ mount for mount in self._mounts]


def look_alike_in_the_grid(
    floors: Sequence[Floor], floor: Floor, pose: Pose, landmarks: Array, mounts: Sequence[Pose]
) -> Match | None:
    """Without a laser: where else a robot would look into a space of the same shape, if that was never mapped.

    The shape is what a laser would measure in the grid, just before the further half of the landmarks in view.
    """
    assert floor.grid is not None
    spots = transform_points(invert(pose), landmarks)[:, :2] @ [1, 1j]
    further = spots[np.abs(spots) >= np.median(np.abs(spots))]
    spot = complex(np.median(further.real), np.median(further.imag))
    metres = max(min(abs(spot), floor.grid.ranges_m(pose, np.angle([spot]))[0]) - SAME_PLACE_M, 0.0)
    laser_from_base = planar_pose(-metres * np.cos(np.angle(spot)), -metres * np.sin(np.angle(spot)), 0.0)
    here, angles = pose @ invert(laser_from_base), np.linspace(-np.pi, np.pi, MOST_BEAMS, endpoint=False)
    scan = Scan.from_ranges(np.eye(4), angles, floor.grid.ranges_m(here, angles))
    laser = ScanEvidence(floors, scan, [laser_from_base @ mount for mount in mounts])
    match = laser.unmapped_look_alike(floor, here)
    if match is None or match.evidence < SAME_SHAPE * laser.at(floor, here).evidence:
        return None
    match = replace(match, pose=match.pose @ laser_from_base)
    return None if match.floor.grid and match.floor.grid.objection(match.pose) else match


def scan_evidence(match: Match, others: Sequence[Match], most_gain: float) -> float:
    """For one pose, against the best of the others. What a spot gains, it gains on every floor of that plan."""
    spot = max(one.evidence for one in [match, *others] if one.holds(one.floor, match.pose))
    rival = max([0.0, *(one.evidence for one in others if not one.holds(one.floor, match.pose))])
    gain = float(np.clip(spot - rival, 0.0, most_gain)) * (spot >= CLEAR_FIT)
    return gain - WEIGHT * (max(spot, rival) - match.evidence) - VETO * (match.evidence < MISFIT)


def shift_cost(match: Match, sigma_m: float) -> float:
    """What a pose from the camera loses because the scan has to be shifted to fit."""
    return (match.shift_m / max(GRID_SIGMA_M, sigma_m)) ** 2 / 2


def _evidence(match: Match) -> float:
    return match.evidence
