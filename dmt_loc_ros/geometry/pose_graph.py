"""Pose graph optimisation: Gauss-Newton on measured motions between poses, of which some are held."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.sparse import bsr_matrix, csc_matrix, identity
from scipy.sparse.linalg import splu, spsolve

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.transforms import invert, mahalanobis_squared, perturb, pose_error, separation, skew

_ROBUST_SIGMAS = np.inf, np.inf, np.inf, 20.0, 5.0, 5.0
"""For each step. An edge that closes a loop starts far from its measurement, and must not be taken for an outlier."""
_SETTLED = 0.005
"""In metres and radians. After a smaller step, no edge is far from its measurement."""
WALK_SIGMAS = np.repeat([0.03, np.radians(0.5)], 3)
"""How far a route's own account of itself strays over a metre. It grows with the root of the distance."""


@dataclass(frozen=True)
class Edges:
    before: Array
    after: Array
    motions: Pose
    """The pose of each `after` in its `before`."""
    covariances: Covariance
    """(n, 6, 6), in the axes of `pose_error`."""

    @classmethod
    def along(cls, nodes: Array, poses: Pose) -> "Edges":
        """From each of these nodes to the next, as `poses` has them."""
        steps = cls.between(list(pairwise(range(len(nodes)))), poses)
        return replace(steps, before=nodes[:-1], after=nodes[1:])

    @classmethod
    def between(cls, steps: Sequence[tuple[int, int]], poses: Pose) -> "Edges":
        """Steps of a route, as the `poses` of all nodes have them."""
        before, after = np.array(steps, int).reshape(-1, 2).T
        metres, degrees = separation(poses[after], poses[before])
        sigmas = np.sqrt(metres + np.radians(degrees) + 0.01)[:, None] * WALK_SIGMAS
        return cls(before, after, invert(poses[before]) @ poses[after], sigmas[:, None] ** 2 * np.eye(6))

    @classmethod
    def join(cls, parts: list["Edges"]) -> "Edges":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def relax(poses: Pose, free: Array, edges: Edges) -> Pose:
    """The poses that fit the edges best under a Cauchy loss. `free` marks those that move, or their axes (n, 6)."""
    poses, free = poses.copy(), np.broadcast_to(free.reshape(len(poses), -1), (len(poses), 6))
    if not (free.any() and len(edges.before)):
        return poses
    moving, offsets = free.any(axis=1), np.zeros(free.shape)
    for robust_sigmas in _ROBUST_SIGMAS:
        hessian, gradient = _normal_equations(poses, free, edges, robust_sigmas)
        offsets[free] = -spsolve(hessian, gradient)
        poses[moving] = perturb(poses[moving], offsets[moving])
        if robust_sigmas == np.inf and np.abs(offsets).max() < _SETTLED:
            break
    return poses


def relative_covariances(poses: Pose, free: Array, edges: Edges) -> Callable[[int, int], Covariance]:
    """Gives the covariance of any node `after`, as seen from a node `before`. `free` is (n, 6)."""
    solve = splu(_normal_equations(poses, free, edges, np.inf)[0]).solve if free.any() else np.copy

    def covariance(before: int, after: int) -> Covariance:
        columns, motion = np.zeros((len(poses), 6, 6)), invert(poses[[before]]) @ poses[[after]]
        columns[[before, after]] = np.concatenate(motion_errors(poses[[before]], poses[[after]], motion)[1:]).swapaxes(
            1, 2
        )
        return columns[free].T @ solve(columns[free])

    return covariance


def _normal_equations(poses: Pose, free: Array, edges: Edges, robust_sigmas: float) -> tuple[csc_matrix, Array]:
    errors, *by_node = motion_errors(poses[edges.before], poses[edges.after], edges.motions)
    excess = mahalanobis_squared(errors, edges.covariances) / robust_sigmas**2
    roots = np.linalg.inv(np.linalg.cholesky(edges.covariances * (1 + excess)[:, None, None]))
    blocks = (roots[:, None] @ np.stack(by_node, axis=1)).reshape(-1, 6, 6)
    nodes, rows = np.column_stack([edges.before, edges.after]).ravel(), 2 * np.arange(len(errors) + 1)
    jacobian = bsr_matrix((blocks, nodes, rows), shape=(errors.size, free.size)).tocsc()[:, free.ravel()]
    return (jacobian.T @ jacobian + 1e-9 * identity(jacobian.shape[1])).tocsc(), jacobian.T @ (
        roots @ errors[:, :, None]
    ).ravel()


def motion_errors(before: Pose, after: Pose, motions: Pose) -> tuple[Array, Array, Array]:
    """The errors (n, 6) of measured motions, and their Jacobians (n, 6, 6) by the offsets of `before` and `after`."""
    predicted = before @ motions
    by_after = np.tile(np.eye(6), (len(before), 1, 1))
    by_before = -by_after
    by_before[:, :3, 3:] = skew(predicted[:, :3, 3] - before[:, :3, 3])
    return pose_error(after, predicted), by_before, by_after
