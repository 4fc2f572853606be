"""The last confirmed place, carried by odometry until a view confirms another or contradicts it."""

from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Basis, Estimate, Hypothesis, Reason
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.core.transforms import pose_error, separation
from dmt_loc_ros.localization.covariance import position_sigma_m
from dmt_loc_ros.localization.fit import AGREEING
from dmt_loc_ros.localization.places import SAME_PLACE_DEG, SAME_PLACE_M
from dmt_loc_ros.tracking.sighting import Sighting

CLEAR_LOOKS = 2
"""One frame may pick the wrong one of two look-alikes, so it takes this many to tell them apart from then on."""
REGAINED = 3 * AGREEING
"""After a contradiction the robot may be anywhere, and a room in the same style agrees a little by chance."""
LIKELY = 0.9
"""Earlier frames do not save the place if a view gives one of its look-alikes this probability."""


@dataclass(frozen=True)
class Track:
    fix: Fix
    probability: float | None
    clear_looks: int
    """Confirmations away from any look-alike."""
    contradicted: bool = False
    """By the camera or the laser, and no view has agreed since. The robot was moved, or its view is blocked."""

    @classmethod
    def confirmed(cls, estimate: Estimate, odom_from_body: Pose, before: "Track | None") -> "Track":
        assert estimate.pose is not None and estimate.covariance is not None
        fix = Fix(estimate.stamp, estimate.pose, estimate.covariance, odom_from_body, floor=estimate.floor)
        earlier = before.clear_looks if before and before.holds(estimate.floor, estimate.pose) else 0
        return cls(fix, estimate.probability, earlier + (not estimate.among_look_alikes))

    def carried(self, stamp: float, odom_from_body: Pose) -> "Track":
        return replace(self, fix=self.fix.carried(stamp, odom_from_body))

    def holds(self, floor: str, pose: Pose) -> bool:
        metres, degrees = separation(self.fix.pose, pose)
        reach_m = SAME_PLACE_M + position_sigma_m(self.fix.covariance)
        return floor == self.fix.floor and bool(metres < reach_m and degrees < SAME_PLACE_DEG)

    @property
    def settled(self) -> bool:
        return self.clear_looks >= CLEAR_LOOKS and not self.contradicted

    def continued(self, alone: Estimate, there: Sighting | None, checked: bool) -> tuple["Track", Estimate]:
        """For a view that was rejected on its own. `there` is what it makes of this place, if that was `checked`."""
        if alone.reason is Reason.AMBIGUOUS and alone.pose is not None and alone.covariance is not None:
            places = [Hypothesis(alone.pose, alone.covariance, alone.floor), *alone.rivals]
            others = tuple(place for place in places if not self.holds(place.floor, place.pose))
            if len(others) == len(places):
                return replace(self, contradicted=True), alone
            outweighed = not self.holds(alone.floor, alone.pose) and (alone.probability or 0.0) > LIKELY
            if self.contradicted or outweighed or (others and not self.settled):
                return self, alone
            here = next(place for place in places if self.holds(place.floor, place.pose))
            return self._seen(here)._as(replace(alone, rivals=others), Basis.TRACK)
        if there and there.place.fit.support > (REGAINED if self.contradicted else AGREEING):
            return self._seen(self._doubted(there.hypothesis))._as(replace(alone, rivals=()), Basis.TRACK)
        if there and there.place.fit.well_tested:
            return replace(self, contradicted=True), alone
        if self.contradicted or not (checked or alone.reason in (Reason.FEATURELESS, Reason.BAD_IMAGE)):
            return self, alone
        return self._as(replace(alone, rivals=(), inlier_pixels=np.empty((0, 2)), explained=None), Basis.ODOMETRY)

    def _doubted(self, weak: Hypothesis) -> Hypothesis:
        """A map's covariance is calibrated on clear views. A weak one may be off by all of its gap to the track."""
        gap = pose_error(weak.pose, self.fix.pose)
        return replace(weak, covariance=weak.covariance + np.outer(gap, gap))

    def _seen(self, here: Hypothesis) -> "Track":
        """The surer of the two poses stays. Their errors are too alike to be averaged."""
        surer = position_sigma_m(here.covariance) < position_sigma_m(self.fix.covariance)
        fix = replace(self.fix, pose=here.pose, covariance=here.covariance, driven=(0.0, 0.0)) if surer else self.fix
        return replace(self, fix=fix, contradicted=False)

    def _as(self, alone: Estimate, basis: Basis) -> tuple["Track", Estimate]:
        here = {"pose": self.fix.pose, "covariance": self.fix.covariance, "floor": self.fix.floor}
        kept = replace(alone, **here, probability=self.probability, detail=alone.explanation)  # type: ignore[arg-type]
        return self, replace(kept, reason=None, basis=basis, among_look_alikes=not self.clear_looks)
