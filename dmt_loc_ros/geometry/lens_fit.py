"""PnP that also estimates a change of the camera's lens."""

from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import perturb
from dmt_loc_ros.geometry import lens, pnp
from dmt_loc_ros.geometry.pnp import Matches

_OUTLIER = 12.0
"""A match that is off by this many times the scale of the loss is left out."""
_AHEAD = 0.0, 0.0, 1.0
_REACH = 2 * lens.SIGMAS


class LensFit:
    """Gauss-Newton from a pose that fits the matches roughly. `pixels` and `sigmas` have a row for each match."""

    def __init__(
        self, camera: Camera, pixels: Array, sigmas: Array, matches: Matches, pose: Pose, body_from_camera: Pose
    ) -> None:
        self._camera, self._pixels, self._sigmas, self._matches = camera, pixels, sigmas, matches
        self._pose, self._turn = pose, body_from_camera[:3, :3]
        self._weights = 1 / np.bincount(matches.features)[matches.features]
        self.change = np.zeros(lens.TERMS)
        self.information = np.diag(lens.SIGMAS**-2)
        self.pose_by_change = np.zeros((6, lens.TERMS))
        """How the best pose follows the change."""

    @property
    def out_of_reach(self) -> bool:
        """The focal length is further off than the fit may change it."""
        return bool((np.abs(self.change) >= _REACH)[lens.FOCAL].any())

    def step(self, free: Array, robust_sigmas: float) -> None:
        """`free` is a mask of the terms that may change."""
        by_pose, by_change, errors = self._linearized(robust_sigmas)
        pose_covariance, between = np.linalg.inv(by_pose @ by_pose.T + 1e-2 * np.eye(6)), by_pose @ by_change.T
        self.pose_by_change, pose_step = -pose_covariance @ between, -pose_covariance @ by_pose @ errors
        self.information = by_change @ by_change.T + between.T @ self.pose_by_change + np.diag(lens.SIGMAS**-2)
        self._pose = perturb(self._pose, pose_step)
        self._descend(self.change, free, by_change @ errors + between.T @ pose_step + self.change / lens.SIGMAS**2)

    def confine(self, free: Array) -> None:
        """Put the other terms back to zero, and let these make up for it."""
        held = np.where(free, self.change, 0.0)
        self._descend(held, free, self.information @ (held - self.change))

    def _descend(self, start: Array, free: Array, gradient: Array) -> None:
        change = start.copy()
        change[free] -= np.linalg.solve(self.information[np.ix_(free, free)], gradient[free])
        change = np.clip(change, -_REACH, _REACH)
        self._pose, self.change = perturb(self._pose, self.pose_by_change @ (change - self.change)), change

    def _linearized(self, robust_sigmas: float) -> tuple[Array, Array, Array]:
        """The Jacobians by the pose and by the change, and the errors, all weighted for a Cauchy loss.

        The Jacobians are taken where each landmark's range fits best. At the stored ranges and the measured bearings,
        the noise of those would flatten the perspective, and so pass for a longer lens.
        """
        camera, matches = lens.changed(self._camera, self.change), self._matches
        measured = self._along(camera, camera.bearings(self._pixels)) if self.change.any() else matches
        system = pnp.linearize(self._pose, measured, robust_sigmas=np.inf)
        slid = np.clip(np.einsum("kcn,nk,cn->n", system[:3], matches.slides, system[6]), -3, 3)
        points = matches.points + slid[:, None] * matches.slides
        local = ((points - self._pose[:3, 3]) @ self._pose[:3, :3] - matches.origins) @ self._turn
        ranges, squared = np.linalg.norm(local, axis=1, keepdims=True), np.sum(system[6] ** 2, axis=0)
        usable = (local[:, 2] > 0.02 * ranges[:, 0]) & (squared < (_OUTLIER * robust_sigmas) ** 2)
        # Where a strong distortion folds over, every error looks small, even that of a landmark far out of view.
        missed = camera.project(np.where(usable[:, None], local, _AHEAD)) - self._pixels
        usable &= np.linalg.norm(missed, axis=1) < camera.width
        bearings = np.where(usable[:, None], local / ranges, _AHEAD)

        by_pose = pnp.linearize(self._pose, replace(self._along(camera, bearings), points=points), 1.0, np.inf)[:6]
        # Turning a bearing does to its error what moving the camera sideways does, by that angle times the range.
        turns = lens.bearing_jacobians(self._camera, self.change, bearings)
        by_change = np.einsum("kcn,nkp->pcn", by_pose[:3], self._pose[:3, :3] @ self._turn @ turns * ranges[:, None])
        roots = np.sqrt(self._weights / (1 + squared / robust_sigmas**2)) * usable
        return (
            (by_pose * roots).reshape(6, -1),
            (by_change * roots).reshape(lens.TERMS, -1),
            (system[6] * roots).ravel(),
        )

    def _along(self, camera: Camera, bearings: Array) -> Matches:
        whiteners = camera.pixel_jacobians(bearings) / self._sigmas[:, None, None]
        return replace(self._matches, bearings=bearings @ self._turn.T, whiteners=whiteners @ self._turn.T)
