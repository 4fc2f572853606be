"""Covariance from the CMP confidences η, and its calibration."""

from collections.abc import Mapping

import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.transforms import compose, mahalanobis_squared, pose_error
from dmt_loc_ros.geometry import pnp
from dmt_loc_ros.geometry.pnp import MIN_MATCHES, Matches
from dmt_loc_ros.maps.contents import ErrorModel

CHI2_95 = 12.59
"""The squared Mahalanobis distance that bounds 95% of a Gaussian in six dimensions."""

MIN_HELD_OUT = 6

OFF_ROUTE_DRIFT = 0.03
"""Metres of sigma for each metre off the route, where nothing has held the structure to the user's frame."""


def mean_pose(poses: Pose, weights: Array) -> Pose:
    """The weighted mean, with the rotation that is nearest to the mean of the rotation matrices."""
    mean = np.average(poses, axis=0, weights=weights)
    left, _, right = np.linalg.svd(mean[:3, :3])
    return compose(left * [1, 1, np.linalg.det(left @ right)] @ right, mean[:3, 3])


def mixture(poses: Pose, covariances: Covariance, confidences: Array, fused: Pose) -> Covariance:
    """The η-weighted mean of the anchors' own covariances and of their spread about the fused pose."""
    offsets = pose_error(poses, fused)
    return np.average(covariances + offsets[:, :, None] * offsets[:, None, :], axis=0, weights=confidences)


def anchor_mixture(
    pose: Pose, support: Matches, confidences: Mapping[int, float], mount: Pose | None = None
) -> Covariance:
    """The η-weighted mixture of the poses that each supporting anchor gives on its own. Not yet calibrated.

    Each has the floor's matches too. From behind, one anchor's upright landmarks are few and far away. Where the
    pointer was not asked, an anchor weighs by its matches.
    """
    floor = support.on_floor if len(_supporting(support.upright)) else np.zeros(len(support), dtype=bool)
    anchors = _supporting(support.where(~floor))
    system = pnp.linearize(pose, support, np.where(floor, 1 / np.bincount(support.features)[support.features], 1))
    if len(anchors) == 0:
        return pnp.solve_step(pose, system, mount)[1]
    alone = [pnp.solve_step(pose, system[:, :, floor | (support.anchors == anchor)], mount) for anchor in anchors]
    poses, covariances = map(np.array, zip(*alone, strict=True))
    weights = (
        [confidences.get(one, 0.0) for one in anchors] if confidences else np.bincount(support.anchors)[anchors] ** 2
    )
    return mixture(poses, covariances, np.add(weights, 1e-9), pose)


def _supporting(matches: Matches) -> Array:
    anchors, counts = np.unique(matches.anchors, return_counts=True)
    return anchors[counts >= max(MIN_MATCHES + 2, counts.max(initial=0) / 3)]


def calibrated(covariance: Covariance, calibration: ErrorModel) -> Covariance:
    """Scale one covariance or a batch, and add the floor that stands for the error of the map's own poses."""
    floor = np.repeat([calibration.position_floor_m, np.radians(calibration.rotation_floor_deg)], 3)
    symmetric = (covariance + np.swapaxes(covariance, -1, -2)) / 2
    return calibration.covariance_scale * symmetric + np.diag(floor**2)


def off_route(pose: Pose, keyframe_poses: Pose, spacing_m: float) -> Covariance:
    """What to add for a pose that is further from every keyframe than they are from each other."""
    beyond_m = np.linalg.norm(keyframe_poses[:, :3, 3] - pose[:3, 3], axis=1).min() - spacing_m
    return np.diag(np.repeat([(OFF_ROUTE_DRIFT * max(beyond_m, 0.0)) ** 2, 0.0], 3))


def fit_error_model(
    errors: Array, covariances: Covariance, margin: float = 1.0, disagreement: tuple[float, float] = (0.0, 0.0)
) -> ErrorModel:
    """Fit scale and floor to held-out errors (n, 6) and the uncalibrated covariances that came with them.

    Of the choices that put 95% of the errors in their 95% region, this is the one with the smallest regions. The
    scale is at least one. The floor is at least the typical error per axis. `margin` widens every sigma, for queries
    that are harder than held-out keyframes.

    `disagreement` is that of the images with the given poses, in metres and degrees. It raises the floor as far as
    the errors bear it out. Where they stay well within their own sigmas, it is only the images that have drifted.
    """
    if len(errors) < MIN_HELD_OUT:
        return ErrorModel()
    typical = np.sqrt(np.median(np.mean(errors.reshape(-1, 2, 3) ** 2, axis=2), axis=0))
    claimed = np.median(np.diagonal(covariances, axis1=1, axis2=2).reshape(-1, 2, 3).mean(axis=2), axis=0)
    plausible = typical * (1 + len(errors) ** -0.5)  # A few errors may be small by luck.
    least_floors = np.minimum(plausible**2 / claimed, 1) * disagreement
    position = max(float(typical[0]), least_floors[0] / margin, 1e-3)
    rotation = max(float(np.degrees(typical[1])), least_floors[1] / margin, 1e-2)

    def cost(trial: ErrorModel) -> tuple[float, float]:
        regions = calibrated(covariances, trial)
        shortfall = max(0.95 - float(np.mean(mahalanobis_squared(errors, regions) < CHI2_95)), 0.0)
        # A scale that costs little on easy held-out views would inflate hard queries, so it must earn its size.
        return shortfall, float(np.mean(np.linalg.slogdet(regions)[1]) + 0.3 * np.log(trial.covariance_scale))

    trials = (
        ErrorModel(covariance_scale=scale, position_floor_m=position * lift, rotation_floor_deg=rotation * lift)
        for scale in np.geomspace(1, 1024, 31)
        for lift in np.geomspace(1, 2, 8)
    )
    best = min(trials, key=cost)
    return ErrorModel(
        held_out=len(errors),
        covariance_scale=best.covariance_scale * margin**2,
        position_floor_m=best.position_floor_m * margin,
        rotation_floor_deg=best.rotation_floor_deg * margin,
    )
