"""Landmarks and consistent poses for one stretch of the route."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import minimum_filter1d

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.features.features import FLOOR, Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.landmarks import MOST_LANDMARKS, Landmarks
from dmt_loc_ros.features.matching import best_of_each
from dmt_loc_ros.geometry.bundle import DEPTH_SIGMA, Bundle, Observations, adjust
from dmt_loc_ros.geometry.priors import ALL_AXES, ROUGH_SIGMAS, PosePriors
from dmt_loc_ros.mapping.calibrate.flow import FEWEST_PAIRS, Flow
from dmt_loc_ros.mapping.reconstruct.tracks import Tracks

INLIER_SIGMAS = 4.0
MAX_RANGE_SIGMA = 0.25
NEAREST_M = 0.1
DISAGREEMENT_REACH = 3
TELLING_OBSERVATIONS, UNTOLD_DEG = 50, 1.0
"""With fewer, the images leave a view's pose too loose to judge the given one. That counts as no worse than AMCL's."""
SPREAD_GRID, FLOOR_GRID = (4, 3), (5, 6)
"""Columns and rows. The floor fills few of them."""
DRAWN_POINTS = 40_000
"""With more observations, the poses are adjusted to a sample, of which each view draws its share."""
ENOUGH_TRIANGULATED = 150
"""A keyframe with fewer landmarks fills up from its depth image. Triangulated ones give the better poses."""
OFF_THE_FLOOR = 0.1
"""In heights of the camera. What is not on the floor looks different from above at each heading."""


@dataclass(frozen=True)
class Sighting:
    """What a keyframe brings to the structure."""

    features: Features
    depths: Array
    """Measured at each feature; zero where unknown."""
    given_pose: Pose
    odom_from_camera: Pose | None
    interpolated: bool = False


@dataclass(frozen=True)
class Structure:
    poses: Pose
    landmarks: list[Landmarks]
    disagreements_deg: Array
    """Around each view, how far the given poses turn nearby views from where the images alone would put them."""
    ties: Array
    """For each view, how many points were seen both up to it and after it."""
    points: int
    depth_refused: bool
    """Triangulation contradicted the depth images, which were left out."""
    turn_deg: float
    """By which the camera's axes are clearly off those of the given poses, or zero."""


def reconstruct(
    views: Sequence[Sighting], kind: FeatureKind, settled: Pose, first_point_id: int, held: Array = ALL_AXES
) -> Structure:
    """`settled` holds the final poses of the first few views, which this stretch shares with the one before.

    `held` marks the axes along which the given poses hold the structure.
    """
    given = np.array([view.given_pose for view in views])
    nowhere = np.full((4, 4), np.nan)
    odometry = np.array([nowhere if view.odom_from_camera is None else view.odom_from_camera for view in views])
    priors = PosePriors(given, odometry, settled, np.tile(ROUGH_SIGMAS, (len(views), 1)), held)

    tracks = Tracks([view.features for view in views], given, kind)
    sure = tracks.without_open_loops(tracks.sure(given), given)
    turn_deg = Flow(tracks.features, sure).clear_turn_deg(given) if held.all() and len(sure) >= FEWEST_PAIRS else 0.0
    sure = sure if held.all() else tracks.near(sure, given)
    poses, disagreements_deg, ties = _adjusted_poses(
        tracks.linked(sure), priors, ~np.array([v.interpolated for v in views])
    )

    seen = tracks.linked(tracks.fitting(poses))
    depths = np.concatenate([view.depths for view in views])
    inverse_depths = np.divide(seen.bearings[:, 2], depths, out=np.zeros(len(depths)), where=depths > NEAREST_M)
    tracked = seen.tracked
    bundle = Bundle.start(poses, seen.where(tracked), np.zeros(tracked.sum()))
    if len(bundle.seen):
        bundle = _settle(bundle.triangulated(), None)

    # Depth comes last and moves no pose, so that misaligned or misscaled depth cannot bend the structure.
    rows = np.cumsum([0, *(len(view.features) for view in views)])[bundle.seen.views] + bundle.seen.features
    depth_refused = _contradicts(bundle, replace(bundle, inverse_depths=inverse_depths[rows]))
    parts, landmarks = [bundle], _landmarks(views, [bundle], first_point_id)
    inverse_depths *= np.array([np.sum(own.families != FLOOR) < ENOUGH_TRIANGULATED for own in landmarks])[seen.views]
    if inverse_depths.any() and not depth_refused:
        alone = ~tracked & (inverse_depths > 0)
        measured = replace(bundle, inverse_depths=inverse_depths[rows])
        parts = [_with_depth(bundle, measured), Bundle.start(bundle.poses, seen.where(alone), inverse_depths[alone])]
        landmarks = _landmarks(views, parts, first_point_id)
    points = sum(len(part.points) for part in parts)
    return Structure(bundle.poses, landmarks, disagreements_deg, ties, points, depth_refused, turn_deg)


def _adjusted_poses(seen: Observations, priors: PosePriors, measured: Array) -> tuple[Pose, Array, Array]:
    """The poses after bundle adjustment, their disagreement with the images, and their ties."""
    seen = seen.where(seen.tracked)
    if not len(seen):
        return priors.given, np.zeros(len(priors.given)), np.zeros(len(priors.given), int)
    if len(seen) > DRAWN_POINTS:
        seen = _sampled(seen, DRAWN_POINTS // len(priors.given))
    # Loose priors and a forgiving loss let rough poses follow the images. Tight ones bring back the user's frame.
    free = adjust(Bundle.start(priors.given, seen, np.zeros(len(seen))).triangulated(), None, 20.0, 2)
    for robust_sigmas in (20.0, 5.0):
        free = adjust(free, priors, robust_sigmas, 8)
    settled = _settle(free, priors.tightened(free.poses, measured))
    return settled.poses, _disagreements_deg(free, settled.poses), _ties(settled)


def _ties(bundle: Bundle) -> Array:
    starts, count = np.unique(bundle.seen.points, return_index=True)[1], len(bundle.poses)
    first, last = (
        np.bincount(way.reduceat(bundle.seen.views, starts), minlength=count) for way in (np.minimum, np.maximum)
    )
    return np.cumsum(first - last)


def _sampled(seen: Observations, per_view: int) -> Observations:
    """All views draw their points in one random order, so that they mostly draw the same."""
    order = np.argsort(np.random.default_rng(0).permutation(seen.points.max() + 1)[seen.points], kind="stable")
    drawn = order[_turns(seen.views[order]) < per_view]
    return seen.where(np.isin(seen.points, seen.points[drawn]))


def _settle(bundle: Bundle, priors: PosePriors | None) -> Bundle:
    """Adjusted, and without the observations that do not fit. With no priors, the poses stay."""
    for robust_sigmas in (4.0, 1.5):
        bundle = adjust(bundle, priors, robust_sigmas, 6)
    errors = np.linalg.norm(bundle.residuals[:, :2], axis=1)
    fits = np.flatnonzero((errors < INLIER_SIGMAS) & (bundle.in_cameras[:, 2] > 0))
    once_per_view = best_of_each(bundle.seen.points[fits] * len(bundle.poses) + bundle.seen.views[fits], -errors[fits])
    return adjust(bundle.where(fits[once_per_view]), priors, 1.5, 3)


def _disagreements_deg(free: Bundle, settled: Pose) -> Array:
    own, poses = np.arange(len(settled)), free.poses
    before, after = np.maximum(own - DISAGREEMENT_REACH, 0), np.minimum(own + DISAGREEMENT_REACH, len(own) - 1)
    degrees = separation(invert(poses[before]) @ poses[after], invert(settled[before]) @ settled[after])[1]
    fewest = minimum_filter1d(np.bincount(free.seen.views, minlength=len(own)), 2 * DISAGREEMENT_REACH + 1)
    return np.where(fewest >= TELLING_OBSERVATIONS, degrees, np.minimum(degrees, UNTOLD_DEG))


def _landmarks(views: Sequence[Sighting], parts: Sequence[Bundle], first_id: int) -> list[Landmarks]:
    """For each view, the best-known of the points that it saw."""
    columns = []
    for part in parts:
        seen, rho = part.seen, part.points[part.seen.points, 2]
        points = part.in_cameras / rho[:, None]
        range_sigmas = (
            part.inverse_depth_sigmas()[seen.points] / rho / np.maximum(np.linalg.norm(points, axis=1) * rho, 1e-2)
        )
        sightings = np.bincount(seen.points)[seen.points]
        heights = np.einsum("ni,ni->n", part.poses[seen.views, 2, :3], points)
        columns.append((seen.views, seen.features, points, heights, range_sigmas, seen.points + first_id, sightings))
        first_id += len(part.points)
    view_ids, feature_ids, points, heights, range_sigmas, point_ids, sightings = map(
        np.concatenate, zip(*columns, strict=True)
    )
    usable = (range_sigmas < MAX_RANGE_SIGMA) & (np.linalg.norm(points, axis=1) > NEAREST_M)
    rows = np.cumsum([0, *(len(view.features) for view in views)])[view_ids] + feature_ids
    if (floor := usable & (np.concatenate([view.features.families for view in views])[rows] == FLOOR)).any():
        usable[floor] = _on_the_floor(heights[floor])

    landmarks = []
    for index, view in enumerate(views):
        own = np.flatnonzero(usable & (view_ids == index))
        own = own[_best_first(view.features, feature_ids[own], sightings[own])[:MOST_LANDMARKS]]
        kept = view.features.where(feature_ids[own])
        geometry = points[own], range_sigmas[own], point_ids[own]
        landmarks.append(Landmarks(kept.places, *geometry, kept.families, kept.descriptors))
    return landmarks


def _on_the_floor(heights: Array) -> Array:
    """A mask of the points, by their height above the camera. Most may lie on walls, but the floor is the densest."""
    ordered = np.sort(heights)
    level = ordered[np.argmax(np.searchsorted(ordered, ordered * (1 - OFF_THE_FLOOR / 2)) - np.arange(len(ordered)))]
    return np.abs(heights - level) < OFF_THE_FLOOR * -level


def _best_first(features: Features, ids: Array, sightings: Array) -> Array:
    """Points that were seen often, taken in turn from each family and each part of the image."""
    order = np.lexsort((ids, -np.minimum(sightings, 4)))
    families = features.families[ids[order], None]
    columns, rows = (features.places[ids[order]] * np.where(families == FLOOR, FLOOR_GRID, SPREAD_GRID)).astype(int).T
    groups = np.ravel_multi_index((columns, rows, families[:, 0]), (*FLOOR_GRID, FLOOR + 1), mode="clip")
    return order[np.argsort(_turns(groups), kind="stable")]


def _turns(groups: Array) -> Array:
    """For each row, how many of its group come before it."""
    by_group = np.argsort(groups, kind="stable")
    turns = np.empty(len(groups), dtype=int)
    turns[by_group] = np.arange(len(groups)) - np.searchsorted(groups[by_group], groups[by_group])
    return turns


def _contradicts(bundle: Bundle, measured: Bundle) -> bool:
    """Whether most measured depths are off, at the points that triangulation has pinned down."""
    pinned = bundle.inverse_depth_sigmas() < DEPTH_SIGMA * bundle.points[:, 2]
    both = (measured.inverse_depths > 0) & pinned[bundle.seen.points]
    return bool(both.sum() >= 100 and np.median(np.abs(measured.residuals[both, 2])) > 4)


def _with_depth(bundle: Bundle, measured: Bundle) -> Bundle:
    """Points with too little parallax take their measured depth. The rest are better known without it."""
    loose = bundle.inverse_depth_sigmas() > DEPTH_SIGMA * bundle.points[:, 2]
    rows = (measured.inverse_depths > 0) & loose[bundle.seen.points]
    points = bundle.points.copy()
    points[bundle.seen.points[rows], 2] = measured.inverse_depths[rows]
    measured = adjust(replace(measured, points=points, inverse_depths=measured.inverse_depths * rows), None, 1.5, 4)
    return measured.where(np.linalg.norm(measured.residuals[:, :2], axis=1) < INLIER_SIGMAS)
