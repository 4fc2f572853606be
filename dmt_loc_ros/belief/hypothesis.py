"""One pose hypothesis, and the evidence for it. Evidence is in nats: the natural logarithm of a ratio of odds."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.fix import PLANAR, SAME_PLACE_DEG, SAME_PLACE_M, Fix, same_place
from dmt_loc_ros.core.odometry_bias import OdometryBias
from dmt_loc_ros.core.transforms import mahalanobis_squared, pose_error

SURE = 0.99
"""The probability from which a pose is accepted."""
SURE_NATS = float(np.log(SURE / (1 - SURE)))
PROPOSED = -2.0
"""The log odds of a pose that has only been proposed, against the robot's being somewhere else."""
CLEAR = float(np.log(10))
"""The evidence from which a frame agrees with a pose that was known beforehand, or contradicts it."""
NEW_LANDMARK_RAD = 0.15
"""A landmark is new if none that was counted lies within this angle of it."""
NEW_LANDMARK_WEIGHT = 0.5
"""New landmarks count for less than the first: whatever repeats one shelf often repeats the next."""
SAME_VIEW = 0.7
"""Two frames show a place about equally well if one has this share of the other's landmarks."""
NEW_VIEWPOINT_M, NEW_VIEWPOINT_DEG = 1.0, 60.0
"""The motion after which a contradiction is a further one, and not the same again."""
PARALLAX_M, PARALLAX_PER_M = 0.5, 40.0
"""The travel over which the view's motion is compared with odometry's, and the most that a mismatch costs a metre."""
_MOST_LANDMARKS = 2000
_CHI2_99 = 11.34
"""The squared Mahalanobis distance that bounds 99% of a Gaussian in three dimensions."""


def coincidence(gap: Array, spread: Array) -> float:
    """The evidence of a gap in x, y and yaw having that covariance, against its being any within one place."""
    place = np.pi * SAME_PLACE_M**2 * 2 * np.radians(SAME_PLACE_DEG)
    return float(np.log(place) - (np.linalg.slogdet(2 * np.pi * spread)[1] + mahalanobis_squared(gap, spread)) / 2)


@dataclass(frozen=True, eq=False)
class Observation:
    """What the sensors make of one pose at one time. A sensor that was not heard gives no evidence."""

    fix: Fix
    recognition: float = -np.inf
    """The log odds of this pose against "not in the map", from the view alone."""
    agreement: float = 0.0
    """The view's evidence for this pose if it was known beforehand. A contradiction is negative."""
    coincidence: float = 0.0
    """Its further evidence against a kidnap, where it puts the robot just where a sure pose has been carried to."""
    refutation: float = 0.0
    """What it loses where a look-alike explains a part of the view that contradicts this pose."""
    as_picture: float = 0.0
    """What its recognition has lost to the chance of a picture."""
    as_object: float = 0.0
    """What it has lost besides to the chance of an object that has moved. A small picture is such an object too."""
    scan: float = 0.0
    """The scan's evidence for this pose, against the best other."""
    landmarks: Array = field(default_factory=lambda: np.empty((0, 3)))
    """The points of the map that the view shows."""
    reach_m: float = SAME_PLACE_M
    """How far away a pose may be, and still be the same place."""
    prior: float = PROPOSED
    mapped: bool = True
    """False for a look-alike that only the laser has found. It borrows the view's evidence from the mapped one."""

    @property
    def support(self) -> float:
        return max(self.recognition - PROPOSED, 0.0)

    @property
    def depicted(self) -> bool:
        """Whether the view clearly shows the place, or else a picture of it."""
        return self.recognition + self.as_picture > CLEAR

    @property
    def depicted_in_part(self) -> bool:
        """Whether it clearly shows at least one object of the place, or a picture of that."""
        return self.recognition + self.as_picture + self.as_object > CLEAR

    @property
    def shows(self) -> bool:
        """Whether its landmarks are in view, in the place itself or not."""
        return self.support > 0 or self.depicted_in_part

    @property
    def agrees(self) -> bool:
        """Whether the view bears the pose out."""
        return self.support > 0 or self.agreement + self.coincidence > CLEAR or self.depicted

    @property
    def misfit(self) -> float:
        return self.refutation - min(self.agreement, 0.0) * (not self.support) - min(self.scan, 0.0)

    @property
    def log_odds(self) -> float:
        """If nothing was known before."""
        return self.prior + self.support + max(self.scan, 0.0) - self.misfit

    def new_beside(self, known: Array) -> Array:
        """A mask of its landmarks."""
        if not len(known):
            return np.ones(len(self.landmarks), dtype=bool)
        ranges = np.linalg.norm(self.landmarks - self.fix.pose[:3, 3], axis=1)
        return cKDTree(known).query(self.landmarks)[0] > NEW_LANDMARK_RAD * ranges

    def shows_the_same(self, other: "Observation") -> bool:
        comparable = self.shows and len(self.landmarks) and self.fix.floor == other.fix.floor
        return bool(comparable and self.new_beside(other.landmarks).mean() < 0.5)

    def holds(self, fix: Fix, sigmas: float = 0.0) -> bool:
        """Whether that is the same place, or may be so within that many of its sigmas."""
        reach = np.add((self.reach_m, SAME_PLACE_DEG), np.multiply(sigmas, fix.sigmas))
        return self.fix.floor == fix.floor and same_place(self.fix.pose, fix.pose, *reach)


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """Its evidence is kept in parts, so that seeing the same thing again replaces a part and adds nothing."""

    fix: Fix
    settled: float
    """The prior, and the evidence of what is no longer in view."""
    support: float = 0.0
    """From the landmarks in view."""
    supporters: int = 0
    """How many landmarks the view had that gave that support."""
    misfit: float = 0.0
    """What the view and the scan say against it at this viewpoint."""
    scan_fit: float = 0.0
    """What the scan says for it. That never adds up, since an unmapped floor may have the same plan."""
    parallax: float = 0.0
    """What it loses because its view has not moved as the robot has. A picture of a place does not."""
    solid: float = 0.0
    """The evidence against a picture, from a view that has moved as the robot has."""
    doubt: float = 0.0
    """What it has lost to the chance of a kidnap."""
    regained: float = 0.0
    """What the best view since then has given back of that."""
    lapsed: float = 0.0
    """The doubt that the robot has driven on with. It is part of `settled`, and only a coincidence gives it back."""
    landmarks: Array = field(default_factory=lambda: np.empty((0, 3)))
    """Those that have been counted."""
    baseline: Fix | None = None
    """An earlier fix from the view, to measure parallax from."""
    observation: Observation | None = None
    """The newest frame's, if it has one."""
    shown: Observation | None = None
    """The newest that had its landmarks in view."""

    @classmethod
    def born(cls, seen: Observation, log_prior: float, parent: "Hypothesis | None", bias: OdometryBias) -> "Hypothesis":
        """`parent` has last shown the same landmarks from another place, so their parallax is measured from there."""
        baseline, parallax = (parent.baseline, parent.parallax) if parent else (None, 0.0)
        return cls(replace(seen.fix, bias=bias), seen.prior + log_prior, parallax=parallax, baseline=baseline).weighed(
            seen
        )

    @property
    def recognised(self) -> bool:
        return self.observation is not None and self.observation.support > 0

    @property
    def in_view(self) -> bool:
        return self.observation is not None and self.observation.shows

    @property
    def log_odds(self) -> float:
        """Against the robot's being somewhere else."""
        return self.settled + self.support + self.scan_fit - self.misfit - self.parallax - self.doubt + self.regained

    @property
    def suspicion(self) -> float:
        """The support that its view has lost to the chance of a picture or an object. Only motion can settle that."""
        if (seen := self.observation) is None:
            return 0.0
        return max(seen.recognition + seen.as_picture + seen.as_object - PROPOSED, 0.0) - seen.support

    @property
    def sure_but_for_a_kidnap(self) -> bool:
        return self.log_odds + self.doubt - self.regained + self.lapsed > SURE_NATS

    def carried(self, fix: Fix) -> "Hypothesis":
        """To where odometry now puts it."""
        metres, degrees = self.fix.travel(fix.odom_from_base)
        kept = float(np.exp(-metres / NEW_VIEWPOINT_M - degrees / NEW_VIEWPOINT_DEG))
        settled = self.settled - (1 - kept) * (self.misfit + self.doubt - self.regained)
        fading = {part: kept * getattr(self, part) for part in ("misfit", "scan_fit", "doubt", "regained")}
        lapsed = self.lapsed + (1 - kept) * (self.doubt - self.regained)
        return replace(self, fix=fix, settled=settled, lapsed=lapsed, **fading)

    def coincidence(self, fix: Fix) -> float:
        """The evidence of a view's pose lying this close to the prediction, and not just anywhere in the same place."""
        gap = pose_error(fix.pose, self.fix.pose)[PLANAR[1][0]]
        return coincidence(gap, (self.fix.covariance + fix.covariance)[PLANAR])

    def doubted(self, loss: float) -> "Hypothesis":
        """At a new frame, which it has no observation of yet."""
        unseen = replace(self, observation=None)
        return replace(unseen, doubt=self.doubt - self.regained + loss, regained=0.0) if loss else unseen

    def weighed(self, seen: Observation) -> "Hypothesis":
        back, cleared = min(self.lapsed, seen.coincidence), min(self.solid, seen.as_picture)
        after = replace(self, observation=seen, settled=self.settled + back, lapsed=self.lapsed - back)
        seen = replace(seen, recognition=seen.recognition + cleared, as_picture=seen.as_picture - cleared)
        shown = seen if seen.shows else self.shown
        after = replace(after, misfit=seen.misfit, scan_fit=max(seen.scan, 0.0), shown=shown)
        if seen.agrees:
            after = after._supported(seen)._moved_to(seen)
        elif seen.scan > 0 and seen.fix.sigmas[0] < self.fix.sigmas[0]:
            after = replace(after, fix=replace(seen.fix, bias=self.fix.bias))
        # One object gives too rough a pose to undo `solid`.
        if seen.depicted or (seen.depicted_in_part and not self.solid):
            after = after._with_parallax(seen.fix)
        after = replace(after, parallax=0.0) if seen.scan > CLEAR else after  # No picture fools the laser.
        # A kidnap hardly lands where the view fits just the old pose, and a pose is never less likely than a new one.
        against_kidnap = np.inf if seen.recognition > SURE_NATS else seen.agreement + max(seen.recognition, 0.0)
        against_kidnap += seen.coincidence - back
        as_if_new = seen.log_odds - after.log_odds - after.parallax + self.regained
        return replace(after, regained=float(np.clip(max(against_kidnap, as_if_new), self.regained, self.doubt)))

    def _supported(self, seen: Observation) -> "Hypothesis":
        """Of two views, the better counts. Of two frames of about one view, that would only be the luckier."""
        count, new = len(seen.landmarks), seen.landmarks[seen.new_beside(self.landmarks) & (seen.support > 0)]
        past = NEW_LANDMARK_WEIGHT * len(new) / max(count, 1) * self.support
        support, supporters = max((self.support - past, self.supporters), (seen.support, count))
        if min(count, self.supporters) > SAME_VIEW * max(count, self.supporters):
            support = (self.support - past + seen.support) / 2
        landmarks = np.concatenate([self.landmarks, new])[-_MOST_LANDMARKS:]
        return replace(self, settled=self.settled + past, support=support, supporters=supporters, landmarks=landmarks)

    def _moved_to(self, seen: Observation) -> "Hypothesis":
        """The view's pose is fused with the predicted one, unless a view that is sure on its own rules that out.

        Such a view has any unexplained gap to the prediction as an error. A weaker one may be off by all of the gap.
        """
        gap, spread = pose_error(seen.fix.pose, self.fix.pose), self.fix.covariance + seen.fix.covariance
        surprise = max(float(mahalanobis_squared(gap[part], spread[part, part])) for part in (np.s_[:3], np.s_[3:]))
        clear = seen.recognition > SURE_NATS
        unexplained = 1 - _CHI2_99 / max(surprise, _CHI2_99) if clear else 1.0
        fix = replace(seen.fix, covariance=seen.fix.covariance + unexplained * np.outer(gap, gap))
        fix = fix if clear and unexplained else self.fix.fused(fix)
        bias = self.fix.bias.learned(seen.fix.pose, seen.fix.covariance, seen.fix.odom_from_base)
        return replace(self, fix=replace(fix, bias=bias))

    def _with_parallax(self, fix: Fix) -> "Hypothesis":
        baseline = self.baseline or fix
        expected, travel_m = baseline.carried(fix.stamp, fix.odom_from_base), baseline.travel(fix.odom_from_base)[0]
        gap, spread = (fix.pose - expected.pose)[:3, 3], (fix.covariance + expected.covariance)[:3, :3]
        excess = (mahalanobis_squared(gap, spread) - _CHI2_99) / 2
        loss = float(np.clip(excess, 0, PARALLAX_PER_M * min(travel_m, PARALLAX_M)))
        if travel_m < PARALLAX_M:
            return replace(self, baseline=baseline, parallax=max(self.parallax, loss))
        if_still = float(mahalanobis_squared((fix.pose - baseline.pose)[:3, 3], spread) - _CHI2_99) / 2
        return replace(self, baseline=fix, parallax=loss, solid=max(if_still, 0.0) * (not loss))
