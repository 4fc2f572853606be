"""Pose graph optimisation: Gauss-Newton on measured motions between poses, of which some are held."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import bsr_matrix, identity
from scipy.sparse.linalg import spsolve

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, perturb, pose_error, separation, skew

_ROBUST_SIGMAS = np.inf, np.inf, np.inf, 20.0, 5.0, 5.0
"""For each step. An edge that closes a loop starts far from its measurement, and must not be taken for an outlier."""
WALK_SIGMAS = np.repeat([0.03, np.radians(0.5)], 3)
"""How far a route's own account of itself strays over a metre. It grows with the root of the distance."""


@dataclass(frozen=True)
class Edges:
    before: Array
    after: Array
    motions: Pose
    """The pose of each `after` in its `before`."""
    sigmas: Array
    """(n, 6), in the axes of `pose_error`."""

    @classmethod
    def along(cls, nodes: Array, poses: Pose) -> "Edges":
        """From each of these nodes to the next, as `poses` has them."""
        metres, degrees = separation(poses[1:], poses[:-1])
        sigmas = np.sqrt(metres + np.radians(degrees) + 0.01)[:, None] * WALK_SIGMAS
        return cls(nodes[:-1], nodes[1:], invert(poses[:-1]) @ poses[1:], sigmas)

    @classmethod
    def join(cls, parts: list["Edges"]) -> "Edges":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def relax(poses: Pose, free: Array, edges: Edges) -> Pose:
    """The poses that fit the edges best under a Cauchy loss. Only those that the mask `free` marks move."""
    poses, count = poses.copy(), len(edges.before)
    if not (free.any() and count):
        return poses
    nodes, rows = np.column_stack([edges.before, edges.after]).ravel(), 2 * np.arange(count + 1)
    for robust_sigmas in _ROBUST_SIGMAS:
        errors, *by_node = motion_errors(poses[edges.before], poses[edges.after], edges.motions)
        excess = np.sum((errors / edges.sigmas) ** 2, axis=1, keepdims=True) / robust_sigmas**2
        roots = 1 / (edges.sigmas * np.sqrt(1 + excess))
        blocks = (np.stack(by_node, axis=1) * roots[:, None, :, None]).reshape(-1, 6, 6)
        jacobian = bsr_matrix((blocks, nodes, rows), shape=(6 * count, 6 * len(poses))).tocsc()[:, free.repeat(6)]
        hessian = (jacobian.T @ jacobian + 1e-6 * identity(jacobian.shape[1])).tocsc()
        poses[free] = perturb(poses[free], -spsolve(hessian, jacobian.T @ (errors * roots).ravel()).reshape(-1, 6))
    return poses


def motion_errors(before: Pose, after: Pose, motions: Pose) -> tuple[Array, Array, Array]:
    """The errors (n, 6) of measured motions, and their Jacobians (n, 6, 6) by the offsets of `before` and `after`."""
    predicted = before @ motions
    by_after = np.tile(np.eye(6), (len(before), 1, 1))
    by_before = -by_after
    by_before[:, :3, 3:] = skew(predicted[:, :3, 3] - before[:, :3, 3])
    return pose_error(after, predicted), by_before, by_after
