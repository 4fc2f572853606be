"""A pose tied to odometry, so that it can be compared with one from another moment."""

from dataclasses import dataclass, field, replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.estimate import Estimate, UncertainPose
from dmt_loc_ros.core.odometry_bias import OdometryBias
from dmt_loc_ros.core.transforms import (
    flattened,
    invert,
    perturb,
    pose_error,
    separation,
    transport_covariance,
    yaw_rad,
)

PLANAR = np.ix_([0, 1, 5], [0, 1, 5])
"""The entries of a covariance that concern x, y and yaw."""

SAME_PLACE_M, SAME_PLACE_DEG = 0.5, 15.0
"""Poses closer than this are one hypothesis."""

_LEVERS_M = np.array([1, 1, 1, 2, 2, 2])
"""A turn counts as the shift of a point that lies 2 m away."""


@dataclass(frozen=True)
class Fix:
    """The base was at `pose` in the map when odometry said `odom_from_base`."""

    stamp: float
    pose: Pose
    covariance: Covariance
    odom_from_base: Pose
    floor: str = ""
    """Which of several maps the pose is in."""
    driven: tuple[float, float] = 0.0, 0.0
    """The metres and degrees over which odometry has carried it."""
    bias: OdometryBias = field(default_factory=OdometryBias)
    bend: Covariance = field(default_factory=lambda: np.zeros((6, 6)))
    """The map's. It is no part of `covariance`, since fixes that are compared share it."""

    def carried(self, stamp: float, odom_from_base: Pose) -> "Fix":
        """Where that puts the base at another reading of odometry."""
        pose = self.pose @ self.bias.corrected(invert(self.odom_from_base) @ odom_from_base)
        metres, degrees = np.add(self.driven, self.travel(odom_from_base)).tolist()
        # It is systematic, so sigmas add and not variances.
        drift = self.bias.drift(metres, degrees) - self.bias.drift(*self.driven)
        covariance = transport_covariance(self.covariance, self.pose, pose) + drift
        moved = replace(self, stamp=stamp, pose=pose, odom_from_base=odom_from_base, driven=(metres, degrees))
        return replace(moved, covariance=covariance)

    def fused(self, other: "Fix") -> "Fix":
        """With another of the same time, by covariance intersection, since their errors may be related."""
        shares = np.linspace(0, 1, 11)[:, None, None]
        ours, theirs = shares * np.linalg.inv(self.covariance), (1 - shares) * np.linalg.inv(other.covariance)
        covariances = np.linalg.inv(ours + theirs)
        best = np.argmin(np.diagonal(covariances, axis1=1, axis2=2) @ _LEVERS_M**2)
        pose = perturb(self.pose, covariances[best] @ theirs[best] @ pose_error(other.pose, self.pose))
        metres, degrees = np.multiply(self.driven, shares[best, 0]).tolist()
        return replace(
            self, pose=pose, covariance=(covariances[best] + covariances[best].T) / 2, driven=(metres, degrees)
        )

    def travel(self, odom_from_base: Pose) -> tuple[float, float]:
        """Metres and degrees from here to another reading of odometry."""
        metres, degrees = separation(self.odom_from_base, odom_from_base)
        return float(metres), float(degrees)

    def gap(self, other: "Fix") -> tuple[float, float]:
        """Metres and degrees on the floor that odometry does not explain."""
        metres, degrees = separation(self.carried(other.stamp, other.odom_from_base).planar, other.planar)
        return float(metres), float(degrees)

    def agrees(self, other: "Fix", metres: float, degrees: float) -> bool:
        """Within the tolerance plus two sigmas. Vagueness at most doubles the tolerance."""
        variances = np.diag(self.carried(other.stamp, other.odom_from_base).covariance + other.covariance)
        sigmas = np.sqrt(np.abs([variances[:2].max(), variances[5]])) * [1, np.degrees(1)]
        tolerance: Array = np.array([metres, degrees])
        return self.floor == other.floor and bool(
            np.all(self.gap(other) <= tolerance + np.minimum(2 * sigmas, tolerance))
        )

    @property
    def sigmas(self) -> tuple[float, float]:
        """Of its position in metres, and of its orientation in degrees."""
        metres, radians = np.sqrt(np.abs(np.diag(self.covariance)).reshape(2, 3).sum(axis=1))
        return float(metres), float(np.degrees(radians))

    @property
    def planar(self) -> Pose:
        return flattened(self.pose)

    @property
    def finite(self) -> bool:
        return all(np.isfinite(part).all() for part in (self.stamp, self.pose, self.covariance, self.odom_from_base))

    def __str__(self) -> str:
        return in_words(self.pose, self.floor)


def fixes_of(estimate: Estimate, odom_from_base: Pose) -> list[Fix]:
    """Its pose and then its rivals, whether or not it was accepted."""
    if estimate.pose is None or estimate.covariance is None:
        return []
    hypotheses = (UncertainPose(estimate.pose, estimate.covariance - estimate.bend, estimate.floor), *estimate.rivals)
    exposed, bias = estimate.stamp + estimate.time_offset_s, estimate.odometry_bias
    return [
        Fix(exposed, one.pose, one.covariance, odom_from_base, one.floor, bias=bias, bend=estimate.bend)
        for one in hypotheses
    ]


def same_place(a: Pose, b: Pose, reach_m: float = SAME_PLACE_M, reach_deg: float = SAME_PLACE_DEG) -> bool:
    metres, degrees = separation(a, b)
    return bool(metres < reach_m and degrees < reach_deg)


def in_words(pose: Pose, floor: str) -> str:
    where = f"x {pose[0, 3]:.2f} m, y {pose[1, 3]:.2f} m, yaw {np.degrees(yaw_rad(pose)):.0f} deg"
    return f"{where} on {floor}" if floor else where
