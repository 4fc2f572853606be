"""What the robot itself said of its poses, as terms of the bundle adjustment."""

from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, pose_error, separation, skew

ROUGH_SIGMAS = np.repeat([0.05, np.radians(2.0)], 3)
FINEST_SIGMAS = np.repeat([0.0003, np.radians(0.003)], 3)
_OUTLIER_SIGMAS = 5.0


@dataclass(frozen=True)
class PosePriors:
    """The given poses hold the structure in the user's frame. Odometry ties each keyframe to the one before."""

    given: Pose
    odometry: Pose
    """`odom_from_camera`; NaN where there is none."""
    settled: Pose
    """Final poses of the first few keyframes, which the previous stretch has fixed."""
    sigmas: Array
    """(6,), the noise of the given poses."""

    def rescaled(self, poses: Pose) -> "PosePriors":
        """Take the noise of the given poses from how far the images have moved them."""
        moved = separation(poses, self.given)
        typical = np.repeat([np.median(moved[0]), np.radians(np.median(moved[1]))], 3) / 1.54  # The median of χ₃.
        return replace(self, sigmas=np.maximum(typical, FINEST_SIGMAS))

    def __call__(self, poses: Pose) -> tuple[float, Array, Array]:
        count, fixed = len(poses), len(self.settled)
        own = np.arange(count)
        hessian = np.zeros((count, 6, count, 6))

        errors = pose_error(poses, self.given)
        cost, weights = _robust(errors, np.broadcast_to(self.sigmas, errors.shape))
        gradient = weights * errors
        if fixed:
            slack = np.maximum(self.sigmas / 3, FINEST_SIGMAS)
            drift = pose_error(poses[:fixed], self.settled)
            cost += float(np.sum((drift / slack) ** 2))
            gradient[:fixed] += drift / slack**2
            weights[:fixed] += 1 / slack**2
        hessian[own, :, own, :] = weights[:, :, None] * np.eye(6)

        known = np.isfinite(self.odometry).all(axis=(1, 2))
        before = np.flatnonzero(known[:-1] & known[1:])
        if len(before):
            cost += self._add_odometry(poses, before, gradient, hessian)
        return cost, gradient.ravel(), hessian.reshape(6 * count, 6 * count)

    def _add_odometry(self, poses: Pose, before: Array, gradient: Array, hessian: Array) -> float:
        after = before + 1
        motion = invert(self.odometry[before]) @ self.odometry[after]
        predicted = poses[before] @ motion
        metres, degrees = separation(motion, np.eye(4))
        sigmas = np.column_stack([0.01 + 0.1 * metres, np.radians(0.5 + 0.1 * degrees + 2 * metres)]).repeat(3, axis=1)
        errors = pose_error(poses[after], predicted)
        cost, weights = _robust(errors, sigmas)
        by_after = np.tile(np.eye(6), (len(before), 1, 1))
        by_before = -by_after
        by_before[:, :3, 3:] = skew(predicted[:, :3, 3] - poses[before, :3, 3])
        for rows, left in ((before, by_before), (after, by_after)):
            gradient[rows] += np.einsum("nji,nj->ni", left, weights * errors)
            for columns, right in ((before, by_before), (after, by_after)):
                hessian[rows, :, columns, :] += left.transpose(0, 2, 1) @ (weights[:, :, None] * right)
        return cost


def _robust(errors: Array, sigmas: Array) -> tuple[float, Array]:
    """The Cauchy cost of (n, 6) errors, and the weight of each component."""
    excess = np.sum((errors / sigmas) ** 2, axis=1, keepdims=True) / _OUTLIER_SIGMAS**2
    return float(_OUTLIER_SIGMAS**2 * np.log1p(excess).sum()), 1 / (sigmas**2 * (1 + excess))
