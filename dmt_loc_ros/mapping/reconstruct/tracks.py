"""Features of several keyframes, linked into tracks. The given poses only suggest which images to compare."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.features.features import FLOOR, Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.geometry.bundle import Bundle, Observations
from dmt_loc_ros.geometry.epipolar import essential_of, find_essential, ray_misses, sampson_sigmas

ROUTE_NEIGHBOURS = (1, 2, 3, 5, 8)
REVISITS = 3
MIN_PAIR_MATCHES = 15
EPIPOLAR_SIGMAS = 3.0
STILL_SIGMAS, TURNED_SIGMAS = 1.5, 6.0
"""A feature is fixed in the image if it stays within the first where the camera's turn would move it by the second."""
OPEN_LOOP_M, OPEN_LOOP_RANGES = 0.12, 0.03
"""Two visits disagree if they put their points further apart than the metres plus that share of their range."""
ODOMETRY_SLACK_DEG = 1.0, 0.25, 4.0
"""The most that its heading may be off between two views: always, for each degree turned, and for each root metre."""

Pairs = dict[tuple[int, int], Array]
"""For two keyframes, the indices (n, 2) of their matching features."""


def choose_pairs(poses: Pose) -> list[tuple[int, int]]:
    """Neighbours along the route, and the closest earlier views of a place that the route comes back to."""
    steps = separation(poses[1:], poses[:-1])[0]
    reach_m = 6 * max(float(np.median(steps)), 0.1) if len(steps) else 0.0
    pairs = []
    for view in range(1, len(poses)):
        metres, degrees = separation(poses[:view], poses[view])
        earlier = [view - gap for gap in ROUTE_NEIGHBOURS if gap <= view]
        cost = metres / reach_m + degrees / 40
        cost[max(view - ROUTE_NEIGHBOURS[-1], 0) :] = np.inf
        earlier += [int(other) for other in np.argsort(cost)[:REVISITS] if cost[other] < 1.5]
        pairs += [(other, view) for other in earlier if degrees[other] < 70]
    return pairs


class Tracks:
    """The matches between the keyframes of a stretch."""

    def __init__(self, features: Sequence[Features], poses: Pose, kind: FeatureKind) -> None:
        self.features = features
        """They may be replaced by the same ones through another calibration."""
        self._found = {(a, b): kind.match(features[a], features[b]) for a, b in choose_pairs(poses)}

    def sure(self, poses: Pose) -> Pairs:
        """The matches that may correct rough poses: each pair's surest, if they fit one epipolar geometry.

        On bare surfaces, the others would drag the poses. So would a floor of tiles that are all alike.
        """
        verified = {}
        for (a, b), found in self._found.items():
            first, second = self.features[a], self.features[b]
            upright = found.sure_pairs[first.families[found.sure_pairs[:, 0]] != FLOOR]
            pairs = _of_the_scene(first, second, upright, invert(poses[b]) @ poses[a])
            if len(pairs) >= MIN_PAIR_MATCHES:
                essential = find_essential((first.bearings[pairs[:, 0]], second.bearings[pairs[:, 1]]), first.sigma_rad)
                if (
                    essential is not None
                    and len(pairs := _fitting(first, second, pairs, essential)) >= MIN_PAIR_MATCHES
                ):
                    verified[a, b] = pairs
        return verified

    def near(self, sure: Pairs, odometry: Pose) -> Pairs:
        """Those that odometry could explain. One shelf matched to the next fits an epipolar geometry too."""
        near = {}
        for (a, b), pairs in sure.items():
            metres, degrees = separation(odometry[a], odometry[b])
            bearings = self.features[a].bearings[pairs[:, 0]], self.features[b].bearings[pairs[:, 1]]
            misses = np.degrees(ray_misses(bearings, invert(odometry[b]) @ odometry[a])[0])
            fits = misses < np.array([1, degrees, np.sqrt(metres)]) @ ODOMETRY_SLACK_DEG
            if fits.sum() >= max(MIN_PAIR_MATCHES, len(pairs) / 2):
                near[a, b] = pairs[fits]
        return near

    def without_open_loops(self, sure: Pairs, poses: Pose) -> Pairs:
        """Forgets the revisits at which the poses put one thing in two places. They would tear the structure."""
        along = {(a, b): pairs for (a, b), pairs in sure.items() if b - a <= ROUTE_NEIGHBOURS[-1]}
        if not along or len(along) == len(sure):
            return sure
        points, gaps = self._triangulated(along, poses), {}
        for a, b in sure.keys() - along.keys():
            offsets = points[a][sure[a, b][:, 0]] - points[b][sure[a, b][:, 1]]
            if len(offsets := offsets[np.isfinite(offsets[:, 0])]) >= MIN_PAIR_MATCHES:
                range_m = np.nanmedian(np.linalg.norm(points[b] - poses[b, :3, 3], axis=1))
                gaps[a, b] = np.linalg.norm(np.median(offsets, axis=0)) - OPEN_LOOP_RANGES * range_m
        for a, b in [(a, b) for a, b in self._found if gaps and b - a > ROUTE_NEIGHBOURS[-1]]:
            if gaps[min(gaps, key=lambda pair: (abs(pair[0] - a) + abs(pair[1] - b), pair))] > OPEN_LOOP_M:
                del self._found[a, b]
        return {pair: matches for pair, matches in sure.items() if pair in self._found}

    def _triangulated(self, pairs: Pairs, poses: Pose) -> list[Array]:
        """For each view, the points of its features. NaN where they have too little parallax."""
        seen = self.linked(pairs)
        bundle = Bundle.start(poses, seen.where(seen.tracked), np.zeros(seen.tracked.sum())).triangulated()
        seen, rho = bundle.seen, bundle.points[:, 2]
        rho = np.where(bundle.inverse_depth_sigmas() < 0.1 * rho, rho, np.nan)[seen.points, None]
        starts = np.cumsum([0, *map(len, self.features)])
        points = np.full((starts[-1], 3), np.nan)
        points[starts[seen.views] + seen.features] = poses[seen.views, :3, 3] + bundle.offsets / rho
        return np.split(points, starts[1:-1])

    def fitting(self, poses: Pose) -> Pairs:
        """Every match that fits these poses."""
        fitting = {}
        for (a, b), found in self._found.items():
            first, second, motion = self.features[a], self.features[b], invert(poses[b]) @ poses[a]
            pairs = _of_the_scene(first, second, found.pairs, motion)
            fitting[a, b] = _fitting(first, second, pairs, essential_of(motion))
        return fitting

    def linked(self, pairs: Pairs) -> Observations:
        """Every feature as an observation. Matched features share a point; any other has one to itself."""
        starts = np.cumsum([0, *map(len, self.features)])
        edges = [np.empty((0, 2), dtype=np.intp), *(pairs[a, b] + starts[[a, b]] for a, b in pairs)]
        first, second = np.concatenate(edges).T
        graph = coo_matrix((np.ones(len(first), dtype=bool), (first, second)), shape=(starts[-1], starts[-1]))
        views = np.repeat(np.arange(len(self.features)), np.diff(starts))
        return Observations(
            views,
            np.arange(starts[-1]) - starts[views],
            connected_components(graph, directed=False)[1],
            np.concatenate([view.bearings for view in self.features]),
            np.concatenate([view.whiteners for view in self.features]),
        )


def _of_the_scene(a: Features, b: Features, pairs: Array, b_from_a: Pose) -> Array:
    """Without what moves with the camera and no mask has caught, such as a load. Distant points turn, and so stay."""
    before, whiteners = a.bearings[pairs[:, 0]], b.whiteners[pairs[:, 1]]
    moved, turned = (
        np.linalg.norm(np.einsum("nij,nj->ni", whiteners, ray), axis=1) for ray in (before, before @ b_from_a[:3, :3].T)
    )
    return pairs[(moved > STILL_SIGMAS) | (turned < TURNED_SIGMAS)]


def _fitting(a: Features, b: Features, pairs: Array, essential: Array) -> Array:
    ours, theirs = pairs.T
    bearings, whiteners = (a.bearings[ours], b.bearings[theirs]), (a.whiteners[ours], b.whiteners[theirs])
    return pairs[sampson_sigmas(essential, bearings, whiteners) < EPIPOLAR_SIGMAS]
