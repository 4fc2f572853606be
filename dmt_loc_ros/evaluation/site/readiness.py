"""The verdict on a site, with its reasons in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.evaluation.coverage import sector_of
from dmt_loc_ros.evaluation.failures import distinct_failures
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.evaluation.settings import CheckSettings
from dmt_loc_ros.evaluation.site.advice import REACH_M, Leg, next_legs
from dmt_loc_ros.evaluation.site.free_floor import FreeFloor
from dmt_loc_ros.evaluation.site.places import Area, areas_of, twin_of
from dmt_loc_ros.evaluation.site.prediction import Prediction
from dmt_loc_ros.evaluation.tables import spot
from dmt_loc_ros.evaluation.trial import Trial
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.mapping.export.floor_plan import floor_plan
from dmt_loc_ros.maps.stored import StoredMap, no_scale
from dmt_loc_ros.sources.bags.layout import DRIFT
from dmt_loc_ros.tracking.grid_fit import grid_problem

LIKELY, GLIMPSED = 0.5, 0.25
"""The second is the share of headings that a room may have which was only seen through its door."""
MOST_UNMAPPED_M2 = 3.0
"""A smaller gap is a corner, which a robot leaves within a metre or two. It counts if it has a twin."""
MOST_SHORTFALL = 0.2
"""Of a drive's views, by which those that are placed may fall short of the prediction."""
MOST_LISTED = 8
HEADINGS = "+x", "+x+y", "+y", "-x+y", "-x", "-x-y", "-y", "+x-y"


@dataclass(frozen=True)
class Readiness:
    stored: StoredMap
    plan: Plan
    prediction: Prediction
    settings: CheckSettings
    faults: list[str]
    """Of the map or its grid as a whole."""
    trials: Sequence[Trial] = ()
    """A drive's views."""
    warnings: Sequence[str] = ()
    """Of that drive."""

    @classmethod
    def of(
        cls,
        stored: StoredMap,
        grid: OccupancyGrid | None = None,
        settings: CheckSettings | None = None,
        trials: Sequence[Trial] = (),
        grid_file: str = "GRID.yaml",
        warnings: Sequence[str] = (),
    ) -> "Readiness":
        """Without a grid, it takes the map's own, or else the floor that its drives have seen."""
        settings, faults = settings or CheckSettings(), [] if stored.info.metric else [no_scale(stored.path)]
        if grid and (problem := grid_problem(stored, grid, grid_file)):
            faults, grid = [*faults, problem], None
        plan = Plan.of(stored, grid or stored.grid)
        floor = _free_floor(stored, plan, settings.robot_radius_m)
        if plan.grid and floor.grid is None:
            faults.append(f"the grid has no free floor for a robot with a radius of {settings.robot_radius_m:g} m")
        if plan.grid and (outside := np.mean([bool(plan.grid.objection(pose)) for pose in stored.poses])) > 0.1:
            faults.append(
                f"{outside:.0%} of the map's keyframes lie outside the grid or inside its obstacles, so the two do not "
                "share an origin: see `dmt-loc map transform`"
            )
        return cls(stored, plan, Prediction.of(stored, floor, plan), settings, faults, trials, warnings)

    @property
    def floor(self) -> FreeFloor:
        return self.prediction.floor

    @property
    def ready(self) -> bool:
        return not self.problems

    @property
    def verdict(self) -> str:
        standing, turning = (self.floor.share(one) for one in (self.prediction.standing, self.prediction.turning))
        where = "the free floor" if self.plan.grid else "the floor that the map's drives have seen"
        return (
            f"{'READY' if self.ready else 'NOT READY'}: on {where}, {standing:.0%} of starts should succeed standing "
            f"still, and {turning:.0%} within a turn on the spot."
        )

    @cached_property
    def gaps(self) -> list[tuple[Area, Array | None]]:
        """What the map knows from no heading, or only from afar. Each has a spot in it and in any twin."""
        known, route = self.prediction.recognised, cKDTree(self.plan.positions(self.stored.poses))
        glimpsed = (known.mean(axis=1) < GLIMPSED) & (route.query(self.floor.positions)[0] > REACH_M)
        areas = areas_of(self.floor, glimpsed | (known.max(axis=1) < LIKELY))[: MOST_LISTED + 1]
        found = ((area, twin_of(self.floor, area)) for area in areas)
        return [(area, twin) for area, twin in found if twin is not None or area.area_m2 > MOST_UNMAPPED_M2]

    @property
    def look_alikes(self) -> Array:
        """(cells, sectors): a mask of the views that are known, but only as one of several."""
        return self.prediction.recognised - self.prediction.standing > LIKELY

    @cached_property
    def problems(self) -> list[str]:
        """Each is a reason that the site is not ready."""
        problems = [*self.faults, *self._of_the_drive()]
        for number, (area, twin) in enumerate(self.gaps[:MOST_LISTED], 1):
            problems.append(f"Area {number} is not mapped: {area}.")
            if twin is not None:
                problems[-1] += f" At {spot(twin[0])} it is a twin of {spot(twin[1])}, so a robot could be fooled."
        if len(self.gaps) > MOST_LISTED:
            problems.append("Further, smaller areas are not mapped either.")
        if (known := self.floor.share(self.prediction.recognised)) < self.settings.min_share:
            problems.append(
                f"The map knows {known:.0%} of the views from the floor, and needs {self.settings.min_share:.0%}."
            )
        return problems

    @cached_property
    def cautions(self) -> list[str]:
        """What holds for a site that is ready too."""
        cautions = [
            f"A robot must turn or drive before it is sure on {area}, which looks like another place."
            for area in areas_of(self.floor, self.look_alikes.max(axis=1))[:MOST_LISTED]
        ]
        if self.plan.grid is None:
            cautions.append("Rooms that no drive has seen are unknown here. Give the occupancy grid with --grid.")
        if self.stored.info.kind == "tokens-only":
            cautions.append("A tokens-only map has no landmarks to judge, so these are the figures of a default map.")
        if any(run.bend[0] for run in self.stored.info.runs) and self.stored.grid is None:
            cautions.append("The map is from odometry and names no grid. Tie it to its own with `dmt-loc map tie`.")
        return [*cautions, *(f"Of the drive: {warning}." for warning in self.warnings if DRIFT not in warning)]

    @cached_property
    def legs(self) -> list[Leg]:
        """A gap counts double. The rest of the floor counts only while the map knows too little of it."""
        known = self.prediction.recognised
        weights = np.full(len(known), float(self.floor.share(known) < self.settings.min_share))
        for area, _ in self.gaps:
            weights[area.cells] = 2
        return next_legs(self.floor, weights[:, None] * (1 - known)) if weights.any() and not self.faults else []

    @property
    def by_heading(self) -> dict[str, float]:
        return {name: self.floor.share(self.prediction.standing[:, sector]) for sector, name in enumerate(HEADINGS)}

    @cached_property
    def drive_shares(self) -> tuple[float, float] | None:
        """Of its views, those that should be placed and those that are."""
        if not self.trials:
            return None
        poses = np.array([trial.truth for trial in self.trials])
        on_base = self.trials[0].estimate.frame in {run.base_frame for run in self.stored.info.runs}
        headings = np.arctan2(poses[:, 1, 0], poses[:, 0, 0]) if on_base else self.plan.headings_rad(poses)
        chances = self.prediction.standing[self.floor.tree.query(self.plan.positions(poses))[1], sector_of(headings)]
        return float(chances.mean()), float(np.mean([one.estimate.accepted and one.badness < 1 for one in self.trials]))

    @property
    def drive_in_words(self) -> str:
        if not (shares := self.drive_shares):
            return ""
        return (
            f"Of the drive's {len(self.trials)} views, {shares[1]:.0%} were placed within 25 cm and 10°, where "
            f"{shares[0]:.0%} were predicted. {sum(one.wrong for one in self.trials)} got a wrong pose."
        )

    def to_json(self) -> dict[str, Any]:
        predicted, placed = self.drive_shares or (None, None)
        return {
            "ready": self.ready,
            "verdict": self.verdict,
            "id": self.stored.manifest.fingerprint,
            "floor_m2": float(self.floor.areas_m2.sum()),
            "standing_share": self.floor.share(self.prediction.standing),
            "turning_share": self.floor.share(self.prediction.turning),
            "standing_share_by_heading": self.by_heading,
            "problems": self.problems,
            "cautions": self.cautions,
            "unmapped": [
                {
                    "middle": area.middle.tolist(),
                    "area_m2": area.area_m2,
                    "twin": None if twin is None else twin[1].tolist(),
                }
                for area, twin in self.gaps
            ],
            "legs": [{"start": leg.start.tolist(), "end": leg.end.tolist()} for leg in self.legs],
            "drive": {"views": len(self.trials), "predicted": predicted, "placed": placed} if self.trials else None,
        }

    def _of_the_drive(self) -> list[str]:
        problems = [
            f"At {spot(self.plan.positions(failure.worst.truth)[0])}, the drive got a wrong pose, off by "
            f"{failure.error}. {failure.remedy}"
            for failure in distinct_failures(self.trials)[:MOST_LISTED]
            if failure.worst.wrong
        ]
        if (shares := self.drive_shares) and shares[1] < shares[0] - MOST_SHORTFALL:
            problems.append(
                f"Only {shares[1]:.0%} of the drive's views were placed, where {shares[0]:.0%} should be. If the site "
                "or its light has changed, give the drive to `dmt-loc map update`. If not, to `dmt-loc doctor`."
            )
        return problems


def _free_floor(stored: StoredMap, plan: Plan, robot_radius_m: float) -> FreeFloor:
    try:
        grid = plan.grid or (floor_plan(stored, robot_radius_m) if plan.axes == (0, 1) else None)
    except MapError:  # It was not made by a robot on a floor.
        grid = None
    return (grid and FreeFloor.of(grid, robot_radius_m)) or FreeFloor.along(plan.positions(stored.poses))
