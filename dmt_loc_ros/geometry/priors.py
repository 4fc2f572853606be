"""What the robot itself said of its poses, as terms of the bundle adjustment."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, pose_error, separation
from dmt_loc_ros.geometry.pose_graph import motion_errors

ROUGH_SIGMAS = np.repeat([0.05, np.radians(2.0)], 3)
FINEST_SIGMAS = np.repeat([0.0002, np.radians(0.002)], 3)

STIFFNESS = 5.0
"""The priors pull this much harder than their noise warrants. Thousands of observations share the errors of one
calibration, and at face value they would bend the route out of the user's frame."""

WHEELS_STIFFNESS = 15.0
"""The same for odometry's distances, where nothing else holds the route. Images take a sidestep for a turn."""

ALL_AXES, NO_AXES = np.ones(6, dtype=bool), np.zeros(6, dtype=bool)
VERTICAL = np.array([False, False, True, True, True, False])
"""Height, roll and pitch, in which the odometry of a robot on a level floor does not drift."""

_SLIP_SIGMAS = 5.0


@dataclass(frozen=True)
class PosePriors:
    """The given poses hold the structure in the user's frame. Odometry ties each keyframe to the one before."""

    given: Pose
    odometry: Pose
    """`odom_from_camera`; NaN where there is none."""
    settled: Pose
    """Final poses of the first few keyframes, which the previous stretch has fixed."""
    sigmas: Array
    """(n, 6), how far each pose may stray from the given one."""
    held: Array = field(default_factory=ALL_AXES.copy)
    """The axes along which that applies. Along the others only the first pose is held, and odometry counts."""

    def tightened(self, free_poses: Pose, measured: Array) -> "PosePriors":
        """Measure the noise of the given poses against poses that have followed the images.

        Images drift slowly, and are exact from one keyframe to the next. So only the rough part of the
        disagreement is noise in the given poses. Where that is locally larger, as at a jump, the priors loosen.
        Only the poses that the mask `measured` marks are held any tighter.
        """
        errors = pose_error(free_poses, self.given)
        if len(errors) >= 3:
            errors = np.pad(np.diff(errors, 2, axis=0) / np.sqrt(6), ((1, 1), (0, 0)), mode="edge")
        variances = np.mean(errors.reshape(-1, 2, 3) ** 2, axis=2)
        variances = np.maximum(uniform_filter1d(variances, 7, axis=0), np.median(variances, axis=0))
        tight = np.maximum(np.sqrt(variances).repeat(3, axis=1) / STIFFNESS, FINEST_SIGMAS)
        return replace(self, sigmas=np.where(measured[:, None], tight, self.sigmas))

    def __call__(self, poses: Pose) -> tuple[float, Array, Array]:
        count, fixed = len(poses), len(self.settled)
        own = np.arange(count)
        hessian = np.zeros((count, 6, count, 6))

        errors = pose_error(poses, self.given)
        weights = self.sigmas**-2.0 * (self.held | (own == 0)[:, None])
        cost, gradient = float(np.sum(weights * errors**2)), weights * errors
        if fixed:
            drift = pose_error(poses[:fixed], self.settled)
            cost += float(np.sum(weights[:fixed] * drift**2))
            gradient[:fixed] += weights[:fixed] * drift
            weights[:fixed] *= 2
        hessian[own, :, own, :] = weights[:, :, None] * np.eye(6)

        known = np.isfinite(self.odometry[:, 0, 0])
        before = np.flatnonzero(known[:-1] & known[1:])
        if len(before):
            cost += self._add_odometry(poses, before, gradient, hessian)
        return cost, gradient.ravel(), hessian.reshape(6 * count, 6 * count)

    def _add_odometry(self, poses: Pose, before: Array, gradient: Array, hessian: Array) -> float:
        after = before + 1
        motion = invert(self.odometry[before]) @ self.odometry[after]
        metres, degrees = separation(motion, np.eye(4))
        sigmas = np.column_stack([0.01 + 0.1 * metres, np.radians(0.5 + 0.1 * degrees + 2 * metres)]).repeat(3, axis=1)
        slip_sigmas = _SLIP_SIGMAS * (stiffness := 1.0 if self.held.all() else WHEELS_STIFFNESS)
        sigmas[:, :3] /= stiffness
        errors, by_before, by_after = motion_errors(poses[before], poses[after], motion)
        excess = np.sum((errors / sigmas) ** 2, axis=1, keepdims=True) / slip_sigmas**2
        weights = 1 / (sigmas**2 * (1 + excess))  # A Cauchy loss, since wheels slip.
        for rows, left in ((before, by_before), (after, by_after)):
            gradient[rows] += np.einsum("nji,nj->ni", left, weights * errors)
            for columns, right in ((before, by_before), (after, by_after)):
                hessian[rows, :, columns, :] += left.transpose(0, 2, 1) @ (weights[:, :, None] * right)
        return float(slip_sigmas**2 * np.log1p(excess).sum())
