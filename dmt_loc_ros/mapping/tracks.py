"""Features of several keyframes, linked into tracks. The given poses only suggest which images to compare."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.features.matching import match
from dmt_loc_ros.features.sift import Features

ROUTE_NEIGHBOURS = (1, 2, 3, 5, 8)
REVISITS = 3
MIN_PAIR_MATCHES = 15
RATIO = 0.8


@dataclass(frozen=True)
class Observations:
    """One row for each time that a keyframe saw a point."""

    views: Array
    features: Array
    points: Array
    rays: Array
    sigmas: Array

    def __len__(self) -> int:
        return len(self.views)

    def where(self, keep: Array) -> "Observations":
        return Observations(
            self.views[keep], self.features[keep], self.points[keep], self.rays[keep], self.sigmas[keep]
        )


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


def verified_matches(a: Features, b: Features) -> Array:
    """The matches that fit one epipolar geometry."""
    pairs = match(a.descriptors, b.descriptors, RATIO)
    if len(pairs) < MIN_PAIR_MATCHES:
        return pairs[:0]
    tolerance = 3 * float(np.median(a.sigmas))
    rays = a.rays[pairs[:, 0]], b.rays[pairs[:, 1]]
    _, inliers = cv2.findEssentialMat(*rays, np.eye(3), cv2.RANSAC, 0.995, tolerance, 100)
    if inliers is None or np.count_nonzero(inliers) < MIN_PAIR_MATCHES:
        return pairs[:0]
    return pairs[inliers.ravel() > 0]


def link(features: Sequence[Features], poses: Pose) -> Observations:
    """Every feature as an observation. Matched features share a point; any other has one to itself."""
    starts = np.cumsum([0, *map(len, features)])
    edges = [np.empty((0, 2), dtype=np.intp)]
    for a, b in choose_pairs(poses):
        edges.append(verified_matches(features[a], features[b]) + starts[[a, b]])
    first, second = np.concatenate(edges).T
    graph = coo_matrix((np.ones(len(first), dtype=bool), (first, second)), shape=(starts[-1], starts[-1]))
    views = np.repeat(np.arange(len(features)), np.diff(starts))
    return Observations(
        views,
        np.arange(starts[-1]) - starts[views],
        connected_components(graph, directed=False)[1],
        np.concatenate([view.rays for view in features]),
        np.concatenate([view.sigmas for view in features]),
    )
