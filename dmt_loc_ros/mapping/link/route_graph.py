"""The pose graph of the drives that have only odometry: their steps, and the loops that have been closed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.optimize import least_squares

from dmt_loc_ros.belief.hypothesis import coincidence
from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.fix import PLANAR
from dmt_loc_ros.core.transforms import invert, mahalanobis_squared, perturb, pose_error, unit
from dmt_loc_ros.geometry.planar import LEVEL_DEG, on_the_level
from dmt_loc_ros.geometry.pose_graph import Edges, relative_covariances, relax
from dmt_loc_ros.geometry.priors import ALL_AXES, VERTICAL
from dmt_loc_ros.mapping.draft import Draft, Drive
from dmt_loc_ros.mapping.link.revisits import Revisit, edges_of
from dmt_loc_ros.mapping.reconstruct.reconstruction import ground_from_camera

FEWEST_TIES = 60
"""The images have measured a step if that many points were seen on both sides of it."""
BLIND_STEP = 5.0
"""One that only the wheels have measured is that many times less sure."""
_BIAS_PULL, _NOISE_MEDIANS = 0.05, 3.0
"""Towards no bias, for a drive that shows little of it. And the wheels' noise, in medians of what the bias leaves."""
_TYPICAL_MISS_RAD = 0.002
TYPICAL_SHARE, BLIND_TURN_SHARE, _DRAWS = 0.3, 1.1, 24
"""The steps' sigmas are wide, so as to rule out no true loop. Real errors are that share of them (RMS, on 20 laps).
Not so the turns that only the wheels have measured: they come in a row, and err the same way."""
_CHI2_999 = 16.27
"""The squared Mahalanobis distance that bounds 99.9% of a Gaussian in three dimensions."""
_Steps = list[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class RouteGraph:
    poses: Pose
    free: Array
    """(n, 6), the axes along which each keyframe may move. Those with given poses stay."""
    edges: Edges
    blind: frozenset[tuple[int, int]] = frozenset()
    """The steps that only the wheels have measured."""

    @classmethod
    def of(cls, poses: Pose) -> "RouteGraph":
        return cls(poses.copy(), np.zeros((len(poses), 6), dtype=bool), Edges.along(np.zeros(1, int), poses[:1]))

    def with_drive(self, draft: Draft, drive: Drive, tie: Revisit | None) -> "RouteGraph":
        """It is hung from `tie`, or else from its first keyframe. A robot on a level floor stays on it."""
        poses, free, own = self.poses.copy(), self.free.copy(), drive.keyframes
        level = all(ground_from_camera(draft, run) is not None for run in drive.runs)
        motion = np.eye(4) if tie is None else tie.pose @ invert(poses[tie.keyframe])
        level = level and motion[2, 2] > np.cos(np.radians(LEVEL_DEG))
        if tie and level:
            motion = on_the_level(motion, poses[tie.keyframe])
        seen = seen_steps(draft, drive)
        blind = sorted(set(pairwise(drive.keyframes.tolist())).difference(seen))
        edges = _steps(draft, drive, poses, seen, blind)
        poses[own], free[own if tie else own[1:]] = motion @ poses[own], ~VERTICAL if level else ALL_AXES
        graph = RouteGraph(poses, free, Edges.join([self.edges, edges]), self.blind.union(blind))
        return (graph.with_loop(tie) if tie else graph).relaxed()

    def with_loop(self, revisit: Revisit) -> "RouteGraph":
        return replace(self, edges=Edges.join([self.edges, edges_of([revisit])]))

    def relaxed(self) -> "RouteGraph":
        return replace(self, poses=relax(self.poses, self.free, self.edges))

    def evidence_for(self, revisit: Revisit) -> float:
        """The nats by which the route makes that pose likelier than just any. Far beyond its drift, it rules it out."""
        gap = pose_error(self.poses[revisit.anchor] @ revisit.in_anchor, self.poses[revisit.keyframe])[~VERTICAL]
        spread = (self._covariances(revisit.anchor, revisit.keyframe) + revisit.covariance)[PLANAR]
        return coincidence(gap, spread) if mahalanobis_squared(gap, spread) < _CHI2_999 else -np.inf

    def admits(self, revisit: Revisit) -> bool:
        return bool(np.isfinite(self.evidence_for(revisit)))

    def bend(self, keyframes: Array, own_frame: bool) -> tuple[float, float]:
        """The sigmas of these along x and y, and of their yaw in degrees, from routes with other errors of each step.

        A map with its `own_frame` may lie anyhow in the world, so to turn, shift or scale all of it is no error.
        """
        edges, rng, squares = self.edges, np.random.default_rng(0), []
        spots, roots = self.poses[keyframes, :2, 3] @ [1, 1j], TYPICAL_SHARE * np.linalg.cholesky(edges.covariances)
        blind = [step in self.blind for step in zip(edges.before.tolist(), edges.after.tolist(), strict=True)]
        roots[np.flatnonzero(blind), 3:] *= BLIND_TURN_SHARE / TYPICAL_SHARE
        for _ in range(_DRAWS):
            ends = perturb(self.poses[edges.after], (roots @ rng.normal(size=(len(roots), 6, 1)))[..., 0])
            drawn = relax(self.poses, self.free, replace(edges, motions=invert(self.poses[edges.before]) @ ends))
            errors = pose_error(drawn[keyframes], self.poses[keyframes])
            shifts, turns, levers = errors[:, :2] @ [1, 1j], errors[:, 5], spots - spots.mean()
            if own_frame:
                turn = np.vdot(levers, shifts) / max(np.vdot(levers, levers).real, 1e-9)
                shifts, turns = shifts - shifts.mean() - turn * levers, turns - turn.imag
            squares.append([np.mean(np.abs(shifts) ** 2) / 2, np.mean(np.degrees(turns) ** 2)])
        metres, degrees = np.sqrt(np.mean(squares, axis=0)).round(3).tolist()
        return metres, degrees

    @cached_property
    def _covariances(self) -> Callable[[int, int], Covariance]:
        return relative_covariances(self.poses, self.free, self.edges)


def seen_steps(draft: Draft, drive: Drive) -> _Steps:
    """The pairs of keyframes between which the images have measured the motion."""
    routes = (np.intersect1d(run.keyframes, drive.keyframes).tolist() for run in drive.runs)
    steps = (step for route in routes for step in pairwise(route))
    return [(a, b) for a, b in steps if a in draft.adjusted and draft.adjusted[a].ties >= FEWEST_TIES]


def _steps(draft: Draft, drive: Drive, poses: Pose, seen: _Steps, blind: _Steps) -> Edges:
    """The wheels fill in where the images do not reach, and hold a rig's cameras together.

    A step on which the two disagree beyond the wheels' bias and noise is in doubt by that much: either may be wrong.
    """
    by_images, by_wheels = Edges.between(seen, poses), Edges.between(blind, draft.given)
    by_wheels = replace(by_wheels, covariances=BLIND_STEP**2 * by_wheels.covariances)
    if not seen:
        return by_wheels
    causes, blind_causes = np.split(_causes(draft, drive, [*seen, *blind]), [len(seen)])
    misses = _turns(by_images, poses) - _turns(by_images, draft.given)

    def errors(bias: Array) -> Array:
        return np.append(causes @ bias - misses, _BIAS_PULL * bias)

    bias = least_squares(errors, [0, 0], loss="soft_l1", f_scale=_TYPICAL_MISS_RAD).x
    residuals = np.abs(causes @ bias - misses)
    by_images.covariances[:, 5, 5] += (residuals**2 - (_NOISE_MEDIANS * np.median(residuals)) ** 2).clip(0)
    if blind:
        turns = draft.given[by_wheels.before, 2, :3] * (blind_causes @ bias)[:, None]
        by_wheels = replace(by_wheels, motions=perturb(by_wheels.motions, np.hstack([0 * turns, turns])))
    return Edges.join([by_images, by_wheels])


def _turns(steps: Edges, poses: Pose) -> Array:
    """About the vertical."""
    return pose_error(poses[steps.after], poses[steps.before])[:, 5]


def _causes(draft: Draft, drive: Drive, steps: _Steps) -> Array:
    """What the wheels' error of heading grows with: the robot's turn, and its metres ahead."""
    bodies = draft.given.copy()
    for run in drive.runs:
        if run.recorded and run.recorded.base_from_camera is not None:
            bodies[run.keyframes] = bodies[run.keyframes] @ invert(run.recorded.base_from_camera)
    shifts = (driven := Edges.between(steps, bodies)).motions[:, :3, 3]
    return np.column_stack([_turns(driven, bodies), shifts @ unit(np.median(shifts, axis=0))])
