"""Bundle adjustment with priors on the poses: Levenberg-Marquardt on the Schur complement.

A point is a direction and an inverse depth in a frame that looks along its first sighting. That stays well behaved
while poses are rough, for points with no parallax, and at the rim of a fisheye. Depths run along the line of sight.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve
from scipy.sparse import bsr_matrix, csr_matrix

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import perturb, skew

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

    def where(self, keep: Array) -> "Bundle":
        return replace(self, seen=self.seen.where(keep), inverse_depths=self.inverse_depths[keep])

    def offsets(self) -> Array:
        """For each observation, the vector from the camera to the point, times the point's inverse depth."""
        directions = np.einsum("pij,pj->pi", self.hosts[:, :3, :2], self.points[:, :2]) + self.hosts[:, :3, 2]
        return directions[self.seen.points] + self.points[self.seen.points, 2:] * self._baselines()

    def in_cameras(self) -> Array:
        """`offsets` in each camera's own axes."""
        return np.einsum("nji,nj->ni", self.poses[self.seen.views, :3, :3], self.offsets())

    def residuals(self) -> Array:
        """(n, 3) in sigmas: two of reprojection and one of depth."""
        local = self.in_cameras()
        z = self._along(local)
        reprojection = np.einsum("nij,nj->ni", self.seen.whiteners, local) / z[:, None]
        depth = (self.points[self.seen.points, 2] / z - self.inverse_depths) * self._depth_weights()
        return np.column_stack([reprojection, depth])

    def jacobians(self) -> tuple[Array, Array]:
        """Of `residuals`, by pose offset (n, 3, 6) and by point (n, 3, 3)."""
        local, rho = self.in_cameras(), self.points[self.seen.points, 2]
        z = self._along(local)
        numerators = np.column_stack([np.einsum("nij,nj->ni", self.seen.whiteners, local), rho * self._depth_weights()])
        by_local = (-numerators / z[:, None] ** 2)[:, :, None] * self.seen.bearings[:, None]
        by_local[:, :2] += self.seen.whiteners / z[:, None, None]
        by_offset = by_local @ self.poses[self.seen.views, :3, :3].transpose(0, 2, 1)
        by_pose = np.concatenate([-rho[:, None, None] * by_offset, by_offset @ skew(self.offsets())], axis=2)
        axes = np.concatenate([self.hosts[self.seen.points, :3, :2], self._baselines()[:, :, None]], axis=2)
        by_point = by_offset @ axes
        by_point[:, 2, 2] += self._depth_weights() / z
        return by_pose, by_point

    def inverse_depth_sigmas(self) -> Array:
        """(p,), with the poses taken as exact."""
        by_point = self.jacobians()[1]
        information = _sum_by(self.seen.points, by_point.transpose(0, 2, 1) @ by_point, len(self.points))
        return np.sqrt(np.linalg.inv(information + 1e-2 * np.eye(3))[:, 2, 2])

    def triangulated(self) -> "Bundle":
        """Each point at the inverse depth that best fits its rays, by linear least squares."""
        far = replace(self, points=self.points * [1, 1, 0])
        rays = np.einsum("nij,nj->ni", self.poses[self.seen.views, :3, :3], self.seen.bearings)
        miss, slide = np.cross(rays, far.offsets()), np.cross(rays, self._baselines())
        sums = _sum_by(self.seen.points, np.stack([-miss * slide, slide**2], axis=1).sum(axis=2), len(self.points))
        inverse_depths = np.maximum(sums[:, 0] / (sums[:, 1] + 1e-4), MIN_INVERSE_DEPTH)
        return replace(self, points=np.column_stack([self.points[:, :2], inverse_depths]))

    def _along(self, local: Array) -> Array:
        return np.maximum(np.einsum("ni,ni->n", local, self.seen.bearings), 1e-2)

    def _baselines(self) -> Array:
        return self.hosts[self.seen.points, :3, 3] - self.poses[self.seen.views, :3, 3]

    def _depth_weights(self) -> Array:
        measured = self.inverse_depths > 0
        return measured / (DEPTH_SIGMA * np.where(measured, self.inverse_depths, 1.0))


def adjust(bundle: Bundle, priors: PoseTerms | None, robust_sigmas: float, iterations: int) -> Bundle:
    """Move points and poses to fit the observations under a Cauchy loss. With no priors, only points move."""

    def cost(state: Bundle) -> float:
        images = robust_sigmas**2 * np.log1p(_squared(state.residuals()) / robust_sigmas**2)[:, 1:].sum()
        return float(images) + (priors(state.poses)[0] if priors else 0.0)

    damping, current = 1e-5, cost(bundle)
    for _ in range(iterations):
        trial = _step(bundle, priors, robust_sigmas, damping)
        lowered = cost(trial)
        if not lowered < current:
            damping *= 30
            continue
        bundle, gain, current, damping = trial, current - lowered, lowered, damping / 10
        if gain < 1e-3 * current:
            break
    return bundle


def _squared(residuals: Array) -> Array:
    """For each residual, the squared size of the measurement that it belongs to."""
    reprojection = residuals[:, 0] ** 2 + residuals[:, 1] ** 2
    return np.column_stack([reprojection, reprojection, residuals[:, 2] ** 2])


def _step(bundle: Bundle, priors: PoseTerms | None, robust_sigmas: float, damping: float) -> Bundle:
    views, points, seen = len(bundle.poses), len(bundle.points), bundle.seen
    residuals = bundle.residuals()
    roots = 1 / np.sqrt(1 + _squared(residuals) / robust_sigmas**2)[:, :, None]
    by_pose, by_point = (jacobian * roots for jacobian in bundle.jacobians())
    residuals = residuals[:, :, None] * roots
    by_pose_t, by_point_t = by_pose.transpose(0, 2, 1), by_point.transpose(0, 2, 1)

    point_hessians = _sum_by(seen.points, by_point_t @ by_point, points) * (1 + damping * np.eye(3))
    point_inverses = np.linalg.inv(point_hessians + 10 * np.eye(3))
    point_gradients = _sum_by(seen.points, by_point_t @ residuals, points)
    point_steps, poses = -point_inverses @ point_gradients, bundle.poses

    if priors:
        _, gradient, hessian = priors(poses)
        own = np.arange(views)
        hessian.reshape(views, 6, views, 6)[own, :, own, :] += _sum_by(seen.views, by_pose_t @ by_pose, views)
        gradient = gradient + _sum_by(seen.views, by_pose_t @ residuals, views).ravel()
        blocks, rows = by_point_t @ by_pose, np.searchsorted(seen.points, np.arange(points + 1))
        shape = 3 * points, 6 * views
        coupling = bsr_matrix((blocks, seen.views, rows), shape=shape).T
        eliminated = bsr_matrix((point_inverses[seen.points] @ blocks, seen.views, rows), shape=shape)
        reduced = hessian - (coupling @ eliminated).toarray()
        reduced[np.diag_indices_from(reduced)] *= 1 + damping
        pose_steps = -solve(reduced, gradient + coupling @ point_steps.ravel(), assume_a="sym", check_finite=False)
        point_steps = point_steps - (eliminated @ pose_steps).reshape(points, 3, 1)
        poses = perturb(poses, pose_steps.reshape(views, 6))

    moved = bundle.points + point_steps[:, :, 0]
    moved[:, 2] = np.maximum(moved[:, 2], MIN_INVERSE_DEPTH)
    return replace(bundle, poses=poses, points=moved)


def _sum_by(groups: Array, values: Array, count: int) -> Array:
    members = csr_matrix((np.ones(len(groups)), (groups, np.arange(len(groups)))), shape=(count, len(groups)))
    width = int(np.prod(values.shape[1:]))
    return (members @ values.reshape(-1, width)).reshape(count, *values.shape[1:])
