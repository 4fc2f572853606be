"""The answer to a query."""

from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.camera import CalibrationSource, Camera
from dmt_loc_ros.core.odometry_bias import OdometryBias
from dmt_loc_ros.core.transforms import quaternion_xyzw, transport_covariance


class Reason(str, Enum):
    """Why a pose cannot be trusted."""

    FEATURELESS = "featureless"
    UNKNOWN_PLACE = "unknown_place"
    UNCONFIRMED = "unconfirmed"
    AMBIGUOUS = "ambiguous"
    IMPRECISE = "imprecise"
    NO_CALIBRATION = "no_calibration"
    BAD_IMAGE = "bad_image"
    WRONG_CALIBRATION = "wrong_calibration"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Reason.FEATURELESS: "the image shows too little detail; the lens may be covered, the room dark or the wall bare",
    Reason.UNKNOWN_PLACE: "nothing in the map looks like this view",
    Reason.UNCONFIRMED: "the view resembles the map, but too little of it agrees on one pose",
    Reason.AMBIGUOUS: "the view fits more than one place in the map",
    Reason.IMPRECISE: "the view is recognised, but does not pin the pose down",
    Reason.NO_CALIBRATION: "the camera has no calibration, which this map needs to confirm a pose",
    Reason.BAD_IMAGE: "the image cannot be read",
    Reason.WRONG_CALIBRATION: "the view is recognised, but the camera's calibration does not fit it: calibrate again",
}


class Basis(str, Enum):
    """What an accepted pose rests on."""

    VIEW = "view"
    """This view singles the place out, perhaps with the laser's help."""
    LASER = "laser"
    """The robot was expected here, and its scan fits nowhere else."""
    TRACK = "track"
    """This view agrees with the place, but it is earlier ones that single it out."""
    ODOMETRY = "odometry"
    """This view shows nothing of the map. Odometry has carried an earlier pose here."""


@dataclass(frozen=True)
class Anchor:
    """A retrieved keyframe, with the share of the pointer's confidence η that falls to it."""

    keyframe: int
    stamp: float
    confidence: float


@dataclass(frozen=True)
class UncertainPose:
    """A pose with its covariance, in one of the maps."""

    pose: Pose
    covariance: Covariance
    floor: str = ""

    def moved(self, frame_from_target: Pose) -> "UncertainPose":
        """The same, for a frame that is rigidly attached to this one."""
        pose = self.pose @ frame_from_target
        return UncertainPose(pose, transport_covariance(self.covariance, self.pose, pose), self.floor)


@dataclass(frozen=True)
class Estimate:
    """A pose in the map frame or, when `reason` is set, a rejection with the best guess there is."""

    stamp: float
    reason: Reason | None
    frame: str = "camera"
    pose: Pose | None = None
    covariance: Covariance | None = None
    anchors: tuple[Anchor, ...] = ()
    """Best first."""
    rivals: tuple[UncertainPose, ...] = ()
    """For an ambiguous view, the other places that fit it. `pose` is the first."""
    inlier_pixels: Array = field(default_factory=lambda: np.empty((0, 2)))
    """Where in the image the pose was confirmed."""
    latency_ms: float = 0.0
    probability: float | None = None
    """That the robot is at this place, and not at another or outside the map. A tokens-only map gives none."""
    explained: float | None = None
    """The share of the view that agrees with the map at this pose."""
    time_offset_s: float = 0.0
    """The pose is that of the exposure, which the map's self-calibration puts this long after the stamp."""
    calibration: Camera | None = None
    """Set where the image has no calibration, or shows its own to be wrong. The pose then rests on this one."""
    calibration_source: CalibrationSource = CalibrationSource.GIVEN
    basis: Basis = Basis.VIEW
    floor: str = ""
    """Which of several maps the pose is in."""
    detail: str = ""
    """Why this view alone gives no pose, where there is more to say than `reason` does."""
    odometry_bias: OdometryBias = field(default_factory=OdometryBias, repr=False, compare=False)
    bend: Covariance = field(default_factory=lambda: np.zeros((6, 6)), repr=False, compare=False)
    """The part of `covariance` that stands for how far the map is bent. All poses around here share that error."""

    @property
    def explanation(self) -> str:
        return self.detail or (self.reason.explanation if self.reason else "")

    @property
    def accepted(self) -> bool:
        return self.reason is None

    @property
    def confirmed(self) -> bool:
        """Accepted, and borne out by what a sensor has just measured."""
        return self.accepted and self.basis is not Basis.ODOMETRY

    def bent(self, bend: Covariance) -> "Estimate":
        """As it is given out, once it has been weighed."""
        return self if self.covariance is None else replace(self, covariance=self.covariance + bend, bend=bend)

    def moved(self, frame: str, frame_from_target: Pose) -> "Estimate":
        """The same estimate for another frame of the robot: pass `camera_from_base` to get the base's."""
        if self.pose is None:
            return replace(self, frame=frame)
        pose = self.pose @ frame_from_target
        covariance = None if self.covariance is None else transport_covariance(self.covariance, self.pose, pose)
        rivals = tuple(rival.moved(frame_from_target) for rival in self.rivals)
        return replace(
            self,
            frame=frame,
            pose=pose,
            covariance=covariance,
            rivals=rivals,
            bend=transport_covariance(self.bend, self.pose, pose),
        )

    def to_json(self) -> dict[str, Any]:
        """The fields of one line of `dmt-loc localize`."""
        return {
            "stamp": self.stamp,
            "accepted": self.accepted,
            "reason": None if self.reason is None else self.reason.value,
            "frame": self.frame,
            "position": None if self.pose is None else self.pose[:3, 3].tolist(),
            "orientation": None if self.pose is None else quaternion_xyzw(self.pose).tolist(),
            "covariance": None if self.covariance is None else self.covariance.ravel().tolist(),
            "anchors": [{"stamp": anchor.stamp, "confidence": anchor.confidence} for anchor in self.anchors],
            "latency_ms": round(self.latency_ms, 2),
            "probability": self.probability,
            "explained": self.explained,
            "time_offset_s": self.time_offset_s,
            "calibration": self.calibration and self.calibration.model_dump(mode="json"),
            "basis": self.basis.value if self.accepted else None,
            "calibration_source": self.calibration_source.value,
        }
