"""Bundle adjustment that also estimates a camera's lens, its mount and the offset of its stamps.

The given poses count only by their motion from one keyframe to the next, so that their drift does not.

A pose that is interpolated between two noisy ones has less noise than either. So a fit that read the given poses at
each trial offset would find an offset in noise alone. Instead each fit reads them at one offset, and moves them from
there at the velocities that the images show, which know nothing of that noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import invert, perturb, pose_error, skew, unit
from dmt_loc_ros.geometry import lens
from dmt_loc_ros.geometry.bundle import Bundle, NormalEquations
from dmt_loc_ros.geometry.descent import descend

TERMS = lens.TERMS + 7
TURN, OFFSET, LEVER = [6, 7, 8], [9], [10, 11, 12]
"""After the lens's terms: the mount's rotation vector, the seconds from a stamp to the exposure, and the mount's shift.
The last is estimated only so that it is not taken for one of the others."""
SIGMAS = np.array([*lens.SIGMAS, *[1.0] * 3, 1.0, *[0.05] * 3])
ROUGH_NOISE, FINEST_NOISE = np.array([0.2, np.radians(6.0)]), np.array([0.002, np.radians(0.03)])
"""Of the given motion between two keyframes, in metres and radians on each axis."""

IMAGE_WEIGHT = 1 / 16
"""Blur and rolling shutter give all of an image's features one error. At face value, they would call for a new lens."""
ROBUST_SIGMAS = 2.5

_STEP = 1e-5
_JUMP_SIGMAS = 4.0
_SEEN_ENOUGH = 15
_MOST_CORRELATION = 0.8


@dataclass(frozen=True)
class Drive:
    camera: Camera
    pixels: Array
    sigmas: Array
    """With `pixels`, one row for each observation of the bundle."""
    given: Callable[[Array], Pose]
    """The keyframes' poses by the robot's account, under these terms."""
    links: Array
    """The keyframes that the next one follows without a break."""
    stamps: Array
    expected: Array
    """The middle of the terms' prior."""

    def velocities(self, poses: Pose) -> Array:
        """(n, 6), each in its keyframe's own axes. Of the links on its two sides, the shorter counts for more."""
        sums, weights = np.zeros((len(poses), 6)), np.full((len(poses), 1), 1e-9)
        for own, other in ((self.links, self.links + 1), (self.links + 1, self.links)):
            seconds = np.maximum(np.diff(self.stamps)[self.links, None], 1e-3)
            steps = pose_error(invert(poses[own]) @ poses[other], np.eye(4)) * (other - own)[:, None]
            sums[own] += steps / seconds**2
            weights[own] += 1 / seconds
        return sums / weights


@dataclass(frozen=True)
class Solution:
    drive: Drive
    bundle: Bundle
    terms: Array
    noise: Array
    read_at_s: float
    """The offset at which the given poses are read."""
    velocities: Array

    @classmethod
    def rough(cls, drive: Drive, bundle: Bundle, terms: Array) -> "Solution":
        still = np.zeros((len(bundle.poses), 6))
        start = cls(drive, bundle, terms, ROUGH_NOISE, float(terms[OFFSET][0]), still).with_terms(terms)
        return replace(start, bundle=start.bundle.triangulated()).adjusted(np.zeros(TERMS, dtype=bool), 20.0, 4)

    def with_terms(self, terms: Array) -> "Solution":
        camera = lens.changed(self.drive.camera, terms[: lens.TERMS])
        bearings = camera.bearings(self.drive.pixels)
        whiteners = camera.pixel_jacobians(bearings) / self.drive.sigmas[:, None, None]
        seen = replace(self.bundle.seen, bearings=bearings, whiteners=whiteners)
        return replace(self, bundle=replace(self.bundle, seen=seen), terms=terms)

    def refitted(self, free: Array) -> "Solution":
        """Let the images alone place the keyframes, which shows the noise of the given motion. Then fit the terms."""
        loose = self.loosened()
        fitted = replace(loose, noise=loose.motion_noise(self.terms)).adjusted(free, ROBUST_SIGMAS, 6)
        # Until it is fitted, a fault passes for noise, and so hides behind itself.
        return replace(fitted, noise=np.minimum(fitted.noise, loose.motion_noise(fitted.terms)))

    def loosened(self) -> "Solution":
        """With the keyframes where the images alone place them."""
        loose = replace(self, noise=ROUGH_NOISE, read_at_s=float(self.terms[OFFSET][0]))
        loose = loose.adjusted(np.zeros(TERMS, dtype=bool), ROBUST_SIGMAS, 3)
        return replace(loose, velocities=self.drive.velocities(loose.bundle.poses))

    @property
    def seen_links(self) -> Array:
        """Those whose keyframes both see enough to have poses of their own."""
        seen = np.bincount(self.bundle.seen.views, minlength=len(self.bundle.poses)) >= _SEEN_ENOUGH
        return seen[self.drive.links] & seen[self.drive.links + 1]

    def motion_noise(self, terms: Array) -> Array:
        """Errors that last from one link to the next average out more slowly, and count as larger independent ones."""
        errors = self.motion_errors(terms)[self.seen_links]
        if not len(errors):
            return ROUGH_NOISE
        errors = errors.reshape(-1, 2, 3)
        typical = np.median(np.linalg.norm(errors, axis=2), axis=0) / np.sqrt(2)
        directions = unit(errors)
        lasting = np.clip(np.sum(directions[1:] * directions[:-1], axis=(0, 2)) / len(errors), 0, _MOST_CORRELATION)
        return np.maximum(typical * np.sqrt((1 + lasting) / (1 - lasting)), FINEST_NOISE)

    def motion_errors(self, terms: Array) -> Array:
        """(links, 6): how far each keyframe is from where the given motion leads from the one before."""
        read = terms.copy()
        read[OFFSET] = self.read_at_s
        given = self.drive.given(read) @ perturb(np.eye(4), self.velocities * (terms - read)[OFFSET])
        poses, before = self.bundle.poses, self.drive.links
        return pose_error(poses[before + 1], poses[before] @ invert(given[before]) @ given[before + 1])

    def cost(self, robust_sigmas: float) -> float:
        """The motion's errors are under a Cauchy loss, since poses jump."""
        motion = _JUMP_SIGMAS**2 * np.log1p(self._excess(self.motion_errors(self.terms))).sum()
        prior = np.sum(((self.terms - self.drive.expected) / SIGMAS) ** 2)
        return float(IMAGE_WEIGHT * self.bundle.cost(robust_sigmas) + motion + prior)

    def adjusted(self, free: Array, robust_sigmas: float, iterations: int) -> "Solution":
        """`free` is a mask of the terms that may change."""
        return descend(
            self,
            lambda state, damping: state._step(free, robust_sigmas, damping),
            lambda state: state.cost(robust_sigmas),
            iterations,
        )

    def information(self) -> Array:
        """Of the terms, whatever the poses and the points are."""
        hessian = self._system(NormalEquations(self.bundle, ROBUST_SIGMAS, 0.0), self._by_lens())[1]
        poses, terms = np.s_[:-TERMS], np.s_[-TERMS:]
        return hessian[terms, terms] - hessian[terms, poses] @ np.linalg.solve(
            hessian[poses, poses], hessian[poses, terms]
        )

    def _step(self, free: Array, robust_sigmas: float, damping: float) -> "Solution":
        equations, by_lens = NormalEquations(self.bundle, robust_sigmas, damping), self._by_lens()
        gradient, hessian = self._system(equations, by_lens)
        hessian[np.diag_indices_from(hessian)] *= 1 + damping
        moving, steps = np.append(np.ones(len(gradient) - TERMS, dtype=bool), free), np.zeros(len(gradient))
        scales = np.diag(hessian)[moving] ** -0.5
        scaled = hessian[np.ix_(moving, moving)] * np.outer(scales, scales)
        steps[moving] = -scales * solve(scaled, scales * gradient[moving], assume_a="sym", check_finite=False)
        bundle = equations.moved(steps[:-TERMS], by_lens @ steps[-TERMS:][: lens.TERMS])
        terms = np.clip(self.terms + steps[-TERMS:], self.drive.expected - 4 * SIGMAS, self.drive.expected + 4 * SIGMAS)
        moved = replace(self, bundle=bundle).with_terms(terms)
        # The points must catch up before the step is judged. Otherwise every long step fails, and the descent stalls.
        return replace(moved, bundle=NormalEquations(moved.bundle, robust_sigmas, 0.0).moved(None))

    def _by_lens(self) -> Array:
        seen = self.bundle.seen
        by_lens = -seen.whiteners @ lens.bearing_jacobians(self.drive.camera, self.terms[: lens.TERMS], seen.bearings)
        # An error in pixels also grows with the focal length. Without that, every misfit would call for a longer lens.
        by_lens[:, :, lens.FOCAL] += self.bundle.residuals[:, :2, None]
        by_lens[:, 1, lens.ASPECT] += self.bundle.residuals[:, 1, None]
        return np.pad(by_lens, ((0, 0), (0, 1), (0, 0)))

    def _system(self, equations: NormalEquations, by_lens: Array) -> tuple[Array, Array]:
        """The gradient and the Hessian, over the poses and then the terms."""
        errors, jacobian = self._motion_rows()
        gradient: Array = jacobian.T @ errors
        hessian: Array = jacobian.T @ jacobian
        count = len(gradient) - TERMS
        poses, of_lens = np.s_[:count], np.s_[count : count + lens.TERMS]
        pose_gradient, pose_hessian = (IMAGE_WEIGHT * part for part in equations.over_poses())
        lens_gradient, lens_hessian, between = (IMAGE_WEIGHT * part for part in equations.over_shared(by_lens))
        gradient[poses] += pose_gradient
        gradient[of_lens] += lens_gradient
        gradient[count:] += (self.terms - self.drive.expected) / SIGMAS**2
        hessian[poses, poses] += pose_hessian + 0.1 * np.eye(count)  # Nothing else says where the whole route lies.
        hessian[of_lens, of_lens] += lens_hessian
        hessian[poses, of_lens] += between
        hessian[of_lens, poses] += between.T
        hessian[count:, count:] += np.diag(SIGMAS**-2)
        return gradient, hessian

    def _motion_rows(self) -> tuple[Array, Array]:
        """The motion's errors in sigmas, weighted for their loss, and their Jacobian by the poses and the terms."""
        poses, before, errors = self.bundle.poses, self.drive.links, self.motion_errors(self.terms)
        rows, by_poses = np.arange(len(before)), np.zeros((len(before), 6, len(poses), 6))
        by_poses[rows, :, before + 1], by_poses[rows, :, before] = np.eye(6), -np.eye(6)
        by_poses[rows, :3, before, 3:] = skew(poses[before + 1, :3, 3] - errors[:, :3] - poses[before, :3, 3])
        by_terms = np.zeros((len(before), 6, TERMS))
        for term in range(lens.TERMS, TERMS):
            by_terms[:, :, term] = (self.motion_errors(self.terms + _STEP * np.eye(TERMS)[term]) - errors) / _STEP
        weights = 1 / (self.noise * np.sqrt(1 + self._excess(errors))).repeat(3, axis=1)
        jacobian = np.concatenate([by_poses.reshape(len(before), 6, -1), by_terms], axis=2) * weights[:, :, None]
        return (errors * weights).ravel(), jacobian.reshape(errors.size, -1)

    def _excess(self, errors: Array) -> Array:
        return np.sum(errors.reshape(-1, 2, 3) ** 2, axis=2) / (_JUMP_SIGMAS * self.noise) ** 2
