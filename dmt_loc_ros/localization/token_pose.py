"""A pose from tokens alone: the paper's Eq. 10, 13 and 14, with a covariance and a decision."""

from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.estimate import Reason, UncertainPose
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.covariance import calibrated, mean_pose, mixture
from dmt_loc_ros.maps.contents import ErrorModel
from dmt_loc_ros.networks.pointing import Pointing

AGREEMENT_RANGES, AGREEMENT_DEG = 0.25, 20.0
"""Anchors agree when their poses are this close. Distance counts in the range of what they see."""
RIVAL_SUPPORT = 0.75
"""Another place with this share of the best one's support makes a view ambiguous."""
UNCALIBRATED_GATE = {"support": 0.3, "similarity": 0.95}
"""What a map asks for when it was too small to calibrate, or was not trained: nearly a keyframe's own view."""
SIGMA_AT_FULL_SUPPORT_RAD = 0.004
UNCALIBRATED_SIGMA_RAD = 0.035
"""Without training a pose is its anchor's own, so it is off by up to the spacing of the keyframes."""


@dataclass(frozen=True)
class TokenPose:
    pose: Pose
    covariance: Covariance
    reason: Reason | None
    """None when the pose is accepted."""
    rivals: tuple[UncertainPose, ...] = ()
    support: float = 0.0


def token_pose(
    anchor_poses: Pose, pointing: Pointing, similarities: Array, calibration: ErrorModel, mode: str
) -> TokenPose:
    """Fuse the anchors that agree with the most confident place. In pair-wise mode, the best anchor speaks alone."""
    poses = anchor_poses @ pointing.anchor_from_query
    places = _places(poses, pointing, by_best_anchor=mode == "pair-wise")
    supports = [float(pointing.support[place].max()) for place in places]
    gate = calibration.gate if "support" in calibration.gate else UNCALIBRATED_GATE
    needed = gate["support"]
    best = _fuse(poses, pointing, places[0], calibration, mode)
    rivals = tuple(
        _fuse(poses, pointing, place, calibration, mode)
        for place, support in zip(places[1:], supports[1:], strict=True)
        if support >= RIVAL_SUPPORT * supports[0]
    )
    if similarities.max() < gate.get("similarity", -1.0) or max(supports) < needed / 2:
        return TokenPose(best.pose, best.covariance, Reason.UNKNOWN_PLACE, support=supports[0])
    if supports[0] < needed:
        return TokenPose(best.pose, best.covariance, Reason.UNCONFIRMED, support=supports[0])
    return TokenPose(best.pose, best.covariance, Reason.AMBIGUOUS if rivals else None, rivals, supports[0])


def _places(poses: Pose, pointing: Pointing, by_best_anchor: bool) -> list[Array]:
    """Groups of anchors that agree, the most confident group first."""
    metres, degrees = separation(poses[:, None], poses[None])
    agree = (metres <= AGREEMENT_RANGES * pointing.range_m[:, None]) & (degrees <= AGREEMENT_DEG)
    left, places = np.ones(len(poses), dtype=bool), []
    while left.any():
        votes = pointing.confidences if by_best_anchor else (agree & left) @ pointing.confidences + pointing.confidences
        members = agree[np.argmax(np.where(left, votes, -1.0))] & left
        places.append(np.flatnonzero(members))
        left &= ~members
    return places


def _fuse(poses: Pose, pointing: Pointing, place: Array, calibration: ErrorModel, mode: str) -> UncertainPose:
    if mode == "pair-wise":
        place = place[[np.argmax(pointing.confidences[place])]]
    weights = pointing.confidences[place] + 1e-12
    pose = mean_pose(poses[place], weights)
    covariance = mixture(poses[place], _anchor_covariances(pointing, calibration)[place], weights, pose)
    return UncertainPose(pose, calibrated(covariance, calibration))


def _anchor_covariances(pointing: Pointing, calibration: ErrorModel) -> Covariance:
    """An angle that shrinks with support. In position it is seen from the range of the scene."""
    angles = SIGMA_AT_FULL_SUPPORT_RAD / np.maximum(pointing.support, 0.02) ** 0.75
    if "support" not in calibration.gate:
        angles = np.maximum(angles, UNCALIBRATED_SIGMA_RAD)
    sigmas = np.repeat(np.stack([angles * pointing.range_m, angles], axis=1), 3, axis=1)
    return sigmas[:, :, None] ** 2 * np.eye(6)
