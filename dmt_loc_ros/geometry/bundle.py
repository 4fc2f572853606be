"""Bundle adjustment with priors on the poses: Levenberg-Marquardt on the Schur complement.

A point is a direction and an inverse depth in a frame that looks along its first sighting. That stays well behaved
while poses are rough, for points with no parallax, and at the rim of a fisheye. Depths run along the line of sight.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve
from scipy.sparse import bsr_matrix, csr_matrix

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import compose, looking_along, perturb, skew
from dmt_loc_ros.geometry.descent import descend

MIN_INVERSE_DEPTH = 1e-3
DEPTH_SIGMA = 0.05
"""Of a depth image, as a fraction of the depth. It allows for imperfect alignment to the colour image."""

PoseTerms = Callable[[Pose], tuple[float, Array, Array]]
"""The priors' cost, gradient (6n,) and Hessian (6n, 6n) at the given poses."""


@dataclass(frozen=True)
class Observations:
    """One row for each time that a keyframe saw a point."""

    views: Array
    features: Array
    points: Array
    bearings: Array
    whiteners: Array
    """(n, 2, 3): each turns a change of its bearing into sigmas."""

    def __len__(self) -> int:
        return len(self.views)

    @property
    def tracked(self) -> Array:
        """Which rows share their point with another."""
        return np.bincount(self.points)[self.points] > 1

    def where(self, keep: Array) -> "Observations":
        return Observations(*(column[keep] for column in vars(self).values()))


@dataclass(frozen=True)
class Bundle:
    poses: Pose
    points: Array
    """(p, 3): x/z, y/z and 1/z in the host frame."""
    hosts: Pose
    """(p, 4, 4), fixed."""
    seen: Observations
    """Sorted by point."""
    inverse_depths: Array
    """Measured, for each observation; zero where there is none."""

    @classmethod
    def start(cls, poses: Pose, seen: Observations, inverse_depths: Array) -> "Bundle":
        """Each point on the ray of its first observation: at the measured depth, or else at infinity."""
        order = np.argsort(seen.points, kind="stable")
        seen, inverse_depths = seen.where(order), inverse_depths[order]
        _, first, numbers = np.unique(seen.points, return_index=True, return_inverse=True)
        points = np.column_stack([np.zeros((len(first), 2)), inverse_depths[first]])
        hosts = poses[seen.views[first]] @ compose(looking_along(seen.bearings[first]), np.zeros((len(first), 3)))
        return cls(poses, points, hosts, replace(seen, points=numbers), inverse_depths)

    def where(self, keep: Array) -> "Bundle":
        return replace(self, seen=self.seen.where(keep), inverse_depths=self.inverse_depths[keep])

    @cached_property
    def offsets(self) -> Array:
        """For each observation, the vector from the camera to the point, times the point's inverse depth."""
        directions = np.einsum("pij,pj->pi", self.hosts[:, :3, :2], self.points[:, :2]) + self.hosts[:, :3, 2]
        return directions.take(self.seen.points, axis=0) + self.points[self.seen.points, 2:] * self._baselines

    @cached_property
    def in_cameras(self) -> Array:
        """`offsets` in each camera's own axes."""
        return np.einsum("nji,nj->ni", self._rotations, self.offsets)

    @cached_property
    def residuals(self) -> Array:
        """(n, 3) in sigmas: two of reprojection and one of depth."""
        local = self.in_cameras
        z = self._along(local)
        reprojection = np.einsum("nij,nj->ni", self.seen.whiteners, local) / z[:, None]
        depth = (self.points[self.seen.points, 2] / z - self.inverse_depths) * self._depth_weights()
        return np.column_stack([reprojection, depth])

    def cost(self, robust_sigmas: float) -> float:
        """Of the residuals, under a Cauchy loss."""
        return float(robust_sigmas**2 * np.log1p(_squared(self.residuals) / robust_sigmas**2)[:, 1:].sum())

    def jacobians(self) -> tuple[Array, Array]:
        """Of `residuals`, by pose offset (n, 3, 6) and by point (n, 3, 3)."""
        local, rho = self.in_cameras, self.points[self.seen.points, 2]
        z = self._along(local)
        numerators = np.column_stack([np.einsum("nij,nj->ni", self.seen.whiteners, local), rho * self._depth_weights()])
        by_local = (-numerators / z[:, None] ** 2)[:, :, None] * self.seen.bearings[:, None]
        by_local[:, :2] += self.seen.whiteners / z[:, None, None]
        by_offset = by_local @ self._rotations.transpose(0, 2, 1).copy()
        by_pose = np.concatenate([-rho[:, None, None] * by_offset, by_offset @ skew(self.offsets)], axis=2)
        axes = np.concatenate(
            [self.hosts[:, :3, :2].take(self.seen.points, axis=0), self._baselines[:, :, None]], axis=2
        )
        by_point = by_offset @ axes
        by_point[:, 2, 2] += self._depth_weights() / z
        return by_pose, by_point

    def inverse_depth_sigmas(self) -> Array:
        """(p,), with the poses taken as exact."""
        by_point = self.jacobians()[1]
        information = _sum_by(self.seen.points, by_point.transpose(0, 2, 1) @ by_point, len(self.points))
        return np.sqrt(_inverses(information + 1e-2 * np.eye(3))[:, 2, 2])

    def triangulated(self) -> "Bundle":
        """Each point at the inverse depth that best fits its rays, by linear least squares."""
        far = replace(self, points=self.points * [1, 1, 0])
        rays = np.einsum("nij,nj->ni", self._rotations, self.seen.bearings)
        miss, slide = np.cross(rays, far.offsets), np.cross(rays, self._baselines)
        sums = _sum_by(self.seen.points, np.stack([-miss * slide, slide**2], axis=1).sum(axis=2), len(self.points))
        inverse_depths = np.maximum(sums[:, 0] / (sums[:, 1] + 1e-4), MIN_INVERSE_DEPTH)
        return replace(self, points=np.column_stack([self.points[:, :2], inverse_depths]))

    def _along(self, local: Array) -> Array:
        return np.maximum(np.einsum("ni,ni->n", local, self.seen.bearings), 1e-2)

    @cached_property
    def _baselines(self) -> Array:
        return self.hosts[:, :3, 3].take(self.seen.points, axis=0) - self.poses[:, :3, 3].take(self.seen.views, axis=0)

    @cached_property
    def _rotations(self) -> Array:
        return self.poses[:, :3, :3].take(self.seen.views, axis=0)

    def _depth_weights(self) -> Array:
        measured = self.inverse_depths > 0
        return measured / (DEPTH_SIGMA * np.where(measured, self.inverse_depths, 1.0))


def adjust(bundle: Bundle, priors: PoseTerms | None, robust_sigmas: float, iterations: int) -> Bundle:
    """Move points and poses to fit the observations under a Cauchy loss. With no priors, only points move."""

    def cost(state: Bundle) -> float:
        return state.cost(robust_sigmas) + (priors(state.poses)[0] if priors else 0.0)

    return descend(bundle, lambda state, damping: _step(state, priors, robust_sigmas, damping), cost, iterations)


def _squared(residuals: Array) -> Array:
    """For each residual, the squared size of the measurement that it belongs to."""
    reprojection = residuals[:, 0] ** 2 + residuals[:, 1] ** 2
    return np.column_stack([reprojection, reprojection, residuals[:, 2] ** 2])


class NormalEquations:
    """One Gauss-Newton step of the images' cost, with the points eliminated."""

    def __init__(self, bundle: Bundle, robust_sigmas: float, damping: float) -> None:
        self._bundle, points, of = bundle, len(bundle.points), bundle.seen.points
        residuals = bundle.residuals
        self._roots = 1 / np.sqrt(1 + _squared(residuals) / robust_sigmas**2)[:, :, None]
        self._by_pose, by_point = (jacobian * self._roots for jacobian in bundle.jacobians())
        self._residuals, self._by_point_t = residuals[:, :, None] * self._roots, by_point.transpose(0, 2, 1)
        point_hessians = _sum_by(of, self._by_point_t @ by_point, points) * (1 + damping * np.eye(3))
        self._point_inverses = _inverses(point_hessians + 10 * np.eye(3))
        self._point_steps = -self._point_inverses @ _sum_by(of, self._by_point_t @ self._residuals, points)

    def over_poses(self) -> tuple[Array, Array]:
        """The gradient (6n,) and the Hessian (6n, 6n)."""
        views, by_pose_t = len(self._bundle.poses), self._by_pose.transpose(0, 2, 1)
        of, own = self._bundle.seen.views, np.arange(views)
        coupling, eliminated = self._pose_blocks
        hessian = -(coupling @ eliminated).toarray()
        hessian.reshape(views, 6, views, 6)[own, :, own, :] += _sum_by(of, by_pose_t @ self._by_pose, views)
        return _sum_by(of, by_pose_t @ self._residuals, views).ravel() + coupling @ self._point_steps.ravel(), hessian

    def over_shared(self, by_shared: Array) -> tuple[Array, Array, Array]:
        """For k terms that all observations share, given their Jacobian (n, 3, k).

        Returns their gradient (k,), their Hessian (k, k), and its block with the poses (6n, k).
        """
        by_shared, count = by_shared * self._roots, by_shared.shape[2]
        coupling, eliminated = self._shared_blocks(by_shared)
        rows, with_poses = by_shared.reshape(-1, count), self._by_pose.transpose(0, 2, 1) @ by_shared
        with_poses = _sum_by(self._bundle.seen.views, with_poses, len(self._bundle.poses)).reshape(-1, count)
        return (
            rows.T @ self._residuals.ravel() + coupling @ self._point_steps.ravel(),
            rows.T @ rows - coupling @ eliminated,
            with_poses - self._pose_blocks[0] @ eliminated,
        )

    def moved(self, pose_steps: Array | None, shared_changes: Array | None = None) -> Bundle:
        """The bundle after these steps. `shared_changes` (n, 3) is what the shared terms do to the residuals."""
        poses, steps = self._bundle.poses, self._point_steps.ravel()
        if pose_steps is not None:
            poses, steps = perturb(poses, pose_steps.reshape(-1, 6)), steps - self._pose_blocks[1] @ pose_steps
        if shared_changes is not None:
            steps = steps - self._shared_blocks(shared_changes[:, :, None] * self._roots)[1].ravel()
        points = self._bundle.points + steps.reshape(-1, 3)
        points[:, 2] = np.maximum(points[:, 2], MIN_INVERSE_DEPTH)
        return replace(self._bundle, poses=poses, points=points)

    @cached_property
    def _pose_blocks(self) -> tuple[bsr_matrix, bsr_matrix]:
        """How the poses are coupled to the points, and how the points follow them."""
        seen, points = self._bundle.seen, len(self._bundle.points)
        blocks, rows = self._by_point_t @ self._by_pose, np.searchsorted(seen.points, np.arange(points + 1))
        shape = 3 * points, 6 * len(self._bundle.poses)
        eliminated = bsr_matrix((self._point_inverses[seen.points] @ blocks, seen.views, rows), shape=shape)
        return bsr_matrix((blocks, seen.views, rows), shape=shape).T, eliminated

    def _shared_blocks(self, by_shared: Array) -> tuple[Array, Array]:
        blocks = _sum_by(self._bundle.seen.points, self._by_point_t @ by_shared, len(self._bundle.points))
        count = by_shared.shape[2]
        return blocks.reshape(-1, count).T, (self._point_inverses @ blocks).reshape(-1, count)


def _step(bundle: Bundle, priors: PoseTerms | None, robust_sigmas: float, damping: float) -> Bundle:
    equations = NormalEquations(bundle, robust_sigmas, damping)
    if not priors:
        return equations.moved(None)
    both = zip(equations.over_poses(), priors(bundle.poses)[1:], strict=True)
    gradient, hessian = (np.add(images, own) for images, own in both)
    hessian[np.diag_indices_from(hessian)] *= 1 + damping
    return equations.moved(-solve(hessian, gradient, assume_a="sym", check_finite=False))


def _inverses(symmetric: Array) -> Array:
    """Of many 3x3 matrices, by their cofactors: LAPACK takes several times as long."""
    cofactors = np.cross(symmetric[:, [1, 2, 0]], symmetric[:, [2, 0, 1]])
    return cofactors / np.einsum("ni,ni->n", symmetric[:, 0], cofactors[:, 0])[:, None, None]


def _sum_by(groups: Array, values: Array, count: int) -> Array:
    members = csr_matrix((np.ones(len(groups)), (groups, np.arange(len(groups)))), shape=(count, len(groups)))
    width = int(np.prod(values.shape[1:]))
    return (members @ values.reshape(-1, width)).reshape(count, *values.shape[1:])
