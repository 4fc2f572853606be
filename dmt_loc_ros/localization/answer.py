"""What one map makes of a query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dmt_loc_ros.core.arrays import Covariance
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.estimate import Estimate, Hypothesis, Reason
from dmt_loc_ros.localization.covariance import anchor_mixture, calibrated, off_route
from dmt_loc_ros.localization.decision import Candidate, Decision, decide
from dmt_loc_ros.localization.look_alikes import LookAlikes
from dmt_loc_ros.localization.places import Place, PlaceSolver
from dmt_loc_ros.maps.contents import ErrorModel


@dataclass(frozen=True)
class Reporting:
    """What it takes to turn any place of a search into an estimate."""

    solver: PlaceSolver
    look_alikes: LookAlikes
    error_model: ErrorModel
    confidences: Mapping[int, float]
    """η, for each retrieved keyframe."""


@dataclass(frozen=True)
class Answer:
    guess: Estimate
    """What the tokens say. Where there was no search for places, it is the estimate."""
    places: Sequence[Place] = ()
    candidates: Sequence[Candidate] = ()
    """One for each place."""
    unexamined: int = 0
    reporting: Reporting | None = None
    mended: Camera | None = None
    """The calibration that the search was repeated with."""
    accepted_unmended: bool = False
    lens_doubt: Covariance = field(default_factory=lambda: np.zeros((6, 6)))

    @cached_property
    def decision(self) -> Decision:
        return decide(self.candidates, [0.0] * self.unexamined)

    @property
    def strongest(self) -> Place | None:
        """Of the best place and its rivals, the one with the most evidence from keyframes of its own."""
        standing = (self.places[index] for index in self.decision.standing if self.places[index].anchors)
        return max(standing, key=lambda place: place.fit.evidence, default=None)

    @property
    def fills_the_view(self) -> bool:
        return self.strongest is not None and self.strongest.fit.fills_the_view

    @cached_property
    def estimate(self) -> Estimate:
        """From this map and this query alone."""
        if self.reporting is None:
            return self.guess
        standing = self.decision.standing
        rivals = tuple(self.hypothesis(index) for index in standing[1:])
        return replace(self.judged(self.decision, standing[0] if standing else None), rivals=rivals)

    def judged(self, decision: Decision, best: int | None) -> Estimate:
        """The estimate at one of the places, or at none."""
        estimate = self.guess if best is None else self.at(best)
        estimate = replace(estimate, reason=decision.reason, probability=decision.probability)
        if self.accepted_unmended and decision.lacks_support:  # Only the wrong calibration supported the pose.
            return replace(estimate, reason=Reason.WRONG_CALIBRATION, calibration=self.mended)
        return replace(estimate, calibration=self.mended if self.accepted_unmended or estimate.accepted else None)

    def at(self, index: int) -> Estimate:
        assert self.reporting is not None
        place, first, here = self.places[index], self.reporting.solver.views[0], self.hypothesis(index)
        inliers = np.unique(place.support.features)
        return replace(
            self.guess,
            pose=here.pose,
            covariance=here.covariance,
            inlier_pixels=first.features.pixels[inliers[inliers < len(first.features)]],
            explained=float(np.mean(place.fit.cells > 0)),
            among_look_alikes=self.reporting.look_alikes.surround(place),
        )

    def hypothesis(self, index: int) -> Hypothesis:
        assert self.reporting is not None
        place, scene = self.places[index], self.reporting.solver.scene
        covariance = calibrated(self.raw_covariance(index), self.reporting.error_model) + self.lens_doubt
        nearby = scene.poses[place.anchors or slice(None)]
        return Hypothesis(place.pose, covariance + off_route(place.pose, nearby, scene.spacing_m))

    def raw_covariance(self, index: int) -> Covariance:
        """Before the map's error model."""
        assert self.reporting is not None
        return anchor_mixture(self.places[index].pose, self.places[index].support, self.reporting.confidences)
