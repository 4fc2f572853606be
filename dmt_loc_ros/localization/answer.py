"""What one map makes of a query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from dmt_loc_ros.belief.filter import Belief, Reading
from dmt_loc_ros.belief.hypothesis import SURE_NATS, Observation
from dmt_loc_ros.belief.view_model import MOST_RECOGNITION, ViewModel, fitted_model
from dmt_loc_ros.core.arrays import Covariance, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.estimate import Estimate, Reason, UncertainPose
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.localization.covariance import anchor_mixture, calibrated, off_route
from dmt_loc_ros.localization.fit import CHANCE_EVIDENCE
from dmt_loc_ros.localization.places import Place, PlaceSolver
from dmt_loc_ros.localization.terms import Terms, among
from dmt_loc_ros.maps.contents import ErrorModel

FEATURES_SHARE = 0.8
"""Of a position's variance. Below it the quick stage errs up to a quarter more than the full, and above it half."""
QUICK_NATS = SURE_NATS + float(np.log(3))
"""Two stages are two chances of a wrong pose. With three times the odds, the quick one hardly adds to them."""


@dataclass(frozen=True)
class Reporting:
    """What it takes to turn any place of a search into an estimate."""

    solver: PlaceSolver
    error_model: ErrorModel
    confidences: Mapping[int, float]
    """η, for each retrieved keyframe."""


@dataclass(frozen=True)
class Answer:
    guess: Estimate
    """What the tokens say. Where there was no search for places, it is the estimate."""
    places: Sequence[Place] = ()
    terms: Sequence[Terms] = ()
    """Of each place, apart from the others."""
    unexamined: int = 0
    """Promising viewpoints that the search had to leave. Each counts as a perfect fit."""
    reporting: Reporting | None = None
    mended: Camera | None = None
    """The calibration that the search was repeated with."""
    accepted_unmended: bool = False
    lens_doubt: Covariance = field(default_factory=lambda: np.zeros((6, 6)))
    quick: bool = False
    """From fewer features, whose terms have weights of their own."""

    @cached_property
    def alone(self) -> "Verdict":
        """From this map and this query."""
        answers = {"": self}
        return Verdict.on(answers, observed(answers, np.eye(4), np.eye(4)), np.eye(4), unexamined_odds(answers))

    @property
    def estimate(self) -> Estimate:
        return self.alone.estimate

    @property
    def strongest(self) -> Place | None:
        """Of the places that are more than chance, the one with the most evidence."""
        places = [place for place in self.places if place.anchors and place.fit.evidence > CHANCE_EVIDENCE]
        return max(places, key=lambda place: place.fit.evidence, default=None)

    @property
    def fills_the_view(self) -> bool:
        return self.strongest is not None and self.strongest.fit.fills_the_view

    def judged(self, estimate: Estimate) -> Estimate:
        """With what became of the calibration."""
        if self.accepted_unmended and estimate.reason in (Reason.UNKNOWN_PLACE, Reason.UNCONFIRMED):
            return replace(estimate, reason=Reason.WRONG_CALIBRATION, calibration=self.mended)
        return replace(estimate, calibration=self.mended if self.accepted_unmended or estimate.accepted else None)


@dataclass(frozen=True, eq=False)
class Sighting:
    """One place of an answer, as a pose of the robot's body."""

    floor: str
    answer: Answer
    place: Place
    terms: Terms
    camera_from_body: Pose

    @cached_property
    def raw_covariance(self) -> Covariance:
        """The camera's, before the map's error model."""
        assert self.answer.reporting is not None
        place, reporting = self.place, self.answer.reporting
        return anchor_mixture(place.pose, place.support, reporting.confidences, reporting.solver.mount_at(place.pose))

    @cached_property
    def pose(self) -> UncertainPose:
        assert self.answer.reporting is not None
        place, scene = self.place, self.answer.reporting.solver.scene
        covariance = calibrated(self.raw_covariance, self.answer.reporting.error_model) + self.answer.lens_doubt
        covariance += off_route(place.pose, scene.poses, scene.spacing_m)
        return UncertainPose(place.pose, covariance, self.floor).moved(self.camera_from_body)

    @property
    def model(self) -> ViewModel:
        return fitted_model(self.answer.quick)

    @property
    def features_share(self) -> float:
        """Of the position's variance, which more features would lessen. The rest is the map's own error."""
        assert self.answer.reporting is not None
        own = self.answer.reporting.error_model.covariance_scale * np.trace(self.raw_covariance[:3, :3])
        return float(own / np.trace(self.pose.covariance[:3, :3]))

    @property
    def exhaustive(self) -> bool:
        """Whether the full stage has nothing to add: neither precision, nor a doubt."""
        if not self.answer.quick:
            return True
        recognition = self.model.recognitions([self.terms], np.eye(1))[0]
        return bool(recognition > QUICK_NATS and self.features_share < FEATURES_SHARE)

    def fix(self, odom_from_body: Pose) -> Fix:
        return Fix(self.answer.guess.stamp, self.pose.pose, self.pose.covariance, odom_from_body, self.floor)

    def observation(self, odom_from_body: Pose, recognition: float) -> Observation:
        model, support = self.model, self.place.support
        as_picture = model.cost_of(self.terms, "picture")
        return Observation(
            self.fix(odom_from_body),
            recognition,
            model.agreement_of(self.terms),
            refutation=model.refutation * self.terms["refuted"],
            as_picture=as_picture,
            as_object=model.cost_of(self.terms, "object", "picture") - as_picture,
            landmarks=support.points[np.unique(support.features, return_index=True)[1]],
            reach_m=self.place.reach_m,
        )

    def estimate(self, reason: Reason | None, probability: float) -> Estimate:
        assert self.answer.reporting is not None
        first, inliers = self.answer.reporting.solver.views[0].features, np.unique(self.place.support.features)
        estimate = replace(
            self.answer.guess,
            reason=reason,
            probability=probability,
            pose=self.pose.pose,
            covariance=self.pose.covariance,
            floor=self.floor,
            inlier_pixels=first.pixels[inliers[inliers < len(first)]],
            explained=float(np.mean(self.place.fit.cells > 0)),
        )
        return self.answer.judged(estimate)


Observed = dict[Observation, Sighting | None]
"""With the place that each comes from, unless only the laser has seen it."""


def observed(answers: Mapping[str, Answer], camera_from_body: Pose, odom_from_body: Pose) -> Observed:
    """What the camera makes of every place of every floor."""
    sightings = [
        Sighting(floor, answer, place, terms, camera_from_body)
        for floor, answer in answers.items()
        for place, terms in zip(answer.places, answer.terms, strict=True)
    ]
    if not sightings:
        return {}
    refuted, shared = among([one.place.fit for one in sightings], [one.floor for one in sightings])
    sightings = [
        replace(one, terms=one.terms | {"refuted": float(r)}) for one, r in zip(sightings, refuted, strict=True)
    ]
    recognitions = sightings[0].model.recognitions([one.terms for one in sightings], shared).tolist()
    return {one.observation(odom_from_body, odds): one for one, odds in zip(sightings, recognitions, strict=True)}


@dataclass(frozen=True)
class Verdict:
    """What one frame says on its own: the belief after one step."""

    reading: Reading
    standing: list[Sighting]
    """Of the hypotheses that stand, those that the camera has seen."""
    estimate: Estimate
    """The body's."""
    seen: Observed

    @classmethod
    def on(
        cls, answers: Mapping[str, Answer], seen: Observed, camera_from_body: Pose, rivals: list[float]
    ) -> "Verdict":
        reading = Belief().weighed(list(seen)).read(rivals)
        shown = {
            one: at for one in reading.standing if one.recognised and one.observation and (at := seen[one.observation])
        }
        if not shown:
            return cls(reading, [], _unplaced(answers, seen, camera_from_body), seen)
        best = next(iter(shown))
        others = (UncertainPose(o.fix.pose, o.fix.covariance, o.fix.floor) for o in reading.standing if o is not best)
        estimate = shown[best].estimate(reading.reason, reading.probabilities[best])
        return cls(reading, list(shown.values()), replace(estimate, rivals=tuple(others)), seen)


def unexamined_odds(answers: Mapping[str, Answer]) -> list[float]:
    return [MOST_RECOGNITION] * sum(answer.unexamined for answer in answers.values())


def _unplaced(answers: Mapping[str, Answer], seen: Observed, camera_from_body: Pose) -> Estimate:
    """Where no place is likely. The guess is the likeliest that is more than chance, or else that of the tokens."""
    shown = {one: at for one, at in seen.items() if at and at.place.evidence > CHANCE_EVIDENCE}
    if best := max(shown, key=lambda one: one.recognition, default=None):
        return shown[best].estimate(Reason.UNCONFIRMED, float(expit(best.recognition + min(best.scan, 0.0))))
    floor, answer = next(iter(answers.items()))
    estimate = replace(answer.guess.moved(answer.guess.frame, camera_from_body), floor=floor)
    return (
        answer.judged(replace(estimate, reason=Reason.UNKNOWN_PLACE, probability=0.0)) if answer.reporting else estimate
    )
