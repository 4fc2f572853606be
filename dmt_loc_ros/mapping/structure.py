"""Landmarks and consistent poses for one stretch of the route."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.features.landmarks import MAX_LANDMARKS, Landmarks
from dmt_loc_ros.features.matching import best_of_each
from dmt_loc_ros.features.sift import Features
from dmt_loc_ros.mapping.bundle import DEPTH_SIGMA, Bundle, adjust
from dmt_loc_ros.mapping.priors import ROUGH_SIGMAS, PosePriors
from dmt_loc_ros.mapping.tracks import Observations, link

INLIER_SIGMAS = 4.0
MAX_RANGE_SIGMA = 0.25
NEAREST_M = 0.1
STRAIN_REACH = 3
ENOUGH_TRIANGULATED = 150
"""A keyframe with fewer landmarks fills up from its depth image. Triangulated ones give the better poses."""


@dataclass(frozen=True)
class View:
    """What a keyframe brings to the structure."""

    features: Features
    depths: Array
    """Measured at each feature; zero where unknown."""
    image_size: tuple[int, int]
    given_pose: Pose
    odom_from_camera: Pose | None


@dataclass(frozen=True)
class Structure:
    poses: Pose
    landmarks: list[Landmarks]
    strains_deg: Array
    """Around each view, how far the given poses turn nearby views from where the images alone would put them."""
    points: int
    depth_refused: bool
    """Triangulation contradicted the depth images, which were left out."""


def reconstruct(views: Sequence[View], settled: Pose, first_point_id: int) -> Structure:
    """`settled` holds the final poses of the first few views, which this stretch shares with the one before."""
    given = np.array([view.given_pose for view in views])
    nowhere = np.full((4, 4), np.nan)
    odometry = np.array([nowhere if view.odom_from_camera is None else view.odom_from_camera for view in views])
    priors = PosePriors(given, odometry, settled, np.tile(ROUGH_SIGMAS, (len(views), 1)))

    seen = link([view.features for view in views], given)
    depths = np.concatenate([view.depths for view in views])
    inverse_depths = np.divide(1, depths, out=np.zeros(len(depths)), where=depths > NEAREST_M)
    tracked = np.bincount(seen.points)[seen.points] > 1

    bundle = _start(given, seen.where(tracked), np.zeros(tracked.sum()))
    strains_deg = np.zeros(len(views))
    if len(bundle.seen):
        free = _follow_images(bundle, priors)
        bundle = _settle(free, priors.tightened(free.poses))
        strains_deg = _strains_deg(free.poses, bundle.poses)

    # Depth comes last and moves no pose, so that misaligned or misscaled depth cannot bend the structure.
    rows = np.cumsum([0, *(len(view.features) for view in views)])[bundle.seen.views] + bundle.seen.features
    depth_refused = _contradicts(bundle, replace(bundle, inverse_depths=inverse_depths[rows]))
    parts, landmarks = [bundle], _landmarks(views, [bundle], first_point_id)
    inverse_depths *= np.array([len(own) < ENOUGH_TRIANGULATED for own in landmarks])[seen.views]
    if inverse_depths.any() and not depth_refused:
        alone = ~tracked & (inverse_depths > 0)
        measured = replace(bundle, inverse_depths=inverse_depths[rows])
        parts = [_with_depth(bundle, measured), _start(bundle.poses, seen.where(alone), inverse_depths[alone])]
        landmarks = _landmarks(views, parts, first_point_id)
    return Structure(bundle.poses, landmarks, strains_deg, sum(len(part.points) for part in parts), depth_refused)


def _start(poses: Pose, seen: Observations, inverse_depths: Array) -> Bundle:
    """Each point on the ray of its first observation: at the measured depth, or else at infinity."""
    order = np.argsort(seen.points, kind="stable")
    seen, inverse_depths = seen.where(order), inverse_depths[order]
    _, first, numbers = np.unique(seen.points, return_index=True, return_inverse=True)
    points = np.column_stack([seen.rays[first], inverse_depths[first]])
    return Bundle(poses, points, poses[seen.views[first]], replace(seen, points=numbers), inverse_depths)


def _follow_images(bundle: Bundle, priors: PosePriors) -> Bundle:
    """Under loose priors and a forgiving loss, which let rough poses find their way."""
    bundle = adjust(bundle.triangulated(), None, 20.0, 2)
    for robust_sigmas in (20.0, 5.0):
        bundle = adjust(bundle, priors, robust_sigmas, 8)
    return bundle


def _settle(bundle: Bundle, priors: PosePriors) -> Bundle:
    """Back into the user's frame, and without the observations that do not fit."""
    for robust_sigmas in (4.0, 1.5):
        bundle = adjust(bundle, priors, robust_sigmas, 6)
    errors = np.linalg.norm(bundle.residuals()[:, :2], axis=1)
    fits = np.flatnonzero((errors < INLIER_SIGMAS) & (bundle.in_cameras()[:, 2] > 0))
    once_per_view = best_of_each(bundle.seen.points[fits] * len(bundle.poses) + bundle.seen.views[fits], -errors[fits])
    return adjust(bundle.where(fits[once_per_view]), priors, 1.5, 3)


def _strains_deg(free: Pose, settled: Pose) -> Array:
    own = np.arange(len(free))
    before, after = np.maximum(own - STRAIN_REACH, 0), np.minimum(own + STRAIN_REACH, len(free) - 1)
    return separation(invert(free[before]) @ free[after], invert(settled[before]) @ settled[after])[1]


def _landmarks(views: Sequence[View], parts: Sequence[Bundle], first_id: int) -> list[Landmarks]:
    """For each view, the best-known of the points that it saw."""
    columns = []
    for part in parts:
        seen, rho = part.seen, part.points[part.seen.points, 2]
        points = part.in_cameras() / rho[:, None]
        range_sigmas = part.inverse_depth_sigmas()[seen.points] / rho / np.maximum(points[:, 2] * rho, 1e-2)
        sightings = np.bincount(seen.points)[seen.points]
        columns.append((seen.views, seen.features, points, range_sigmas, seen.points + first_id, sightings))
        first_id += len(part.points)
    view_ids, feature_ids, points, range_sigmas, point_ids, sightings = map(np.concatenate, zip(*columns, strict=True))
    usable = (range_sigmas < MAX_RANGE_SIGMA) & (points[:, 2] > NEAREST_M)

    landmarks = []
    for index, view in enumerate(views):
        own = np.flatnonzero(usable & (view_ids == index))
        own = own[np.lexsort((feature_ids[own], -np.minimum(sightings[own], 4)))[:MAX_LANDMARKS]]
        places = (view.features.pixels[feature_ids[own]] + 0.5) / view.image_size
        descriptors = view.features.descriptors[feature_ids[own]]
        landmarks.append(Landmarks(places, points[own], range_sigmas[own], point_ids[own], descriptors))
    return landmarks


def _contradicts(bundle: Bundle, measured: Bundle) -> bool:
    """Whether most measured depths are off, at the points that triangulation has pinned down."""
    pinned = bundle.inverse_depth_sigmas() < DEPTH_SIGMA * bundle.points[:, 2]
    both = (measured.inverse_depths > 0) & pinned[bundle.seen.points]
    return bool(both.sum() >= 100 and np.median(np.abs(measured.residuals()[both, 2])) > 4)


def _with_depth(bundle: Bundle, measured: Bundle) -> Bundle:
    """Points with too little parallax take their measured depth. The rest are better known without it."""
    loose = bundle.inverse_depth_sigmas() > DEPTH_SIGMA * bundle.points[:, 2]
    rows = (measured.inverse_depths > 0) & loose[bundle.seen.points]
    points = bundle.points.copy()
    points[bundle.seen.points[rows], 2] = measured.inverse_depths[rows]
    measured = adjust(replace(measured, points=points, inverse_depths=measured.inverse_depths * rows), None, 1.5, 4)
    return measured.where(np.linalg.norm(measured.residuals()[:, :2], axis=1) < INLIER_SIGMAS)
