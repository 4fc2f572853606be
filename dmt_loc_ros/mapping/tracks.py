"""Features of several keyframes, linked into tracks. The given poses only suggest which images to compare."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.matching import Neighbours
from dmt_loc_ros.geometry.bundle import Observations
from dmt_loc_ros.geometry.epipolar import essential_of, find_essential, sampson_sigmas

ROUTE_NEIGHBOURS = (1, 2, 3, 5, 8)
REVISITS = 3
MIN_PAIR_MATCHES = 15
EPIPOLAR_SIGMAS = 3.0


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


def verified_matches(a: Features, b: Features, found: Neighbours) -> Array:
    """The sure matches that fit one epipolar geometry, whatever the poses are."""
    pairs = found.sure_pairs
    if len(pairs) >= MIN_PAIR_MATCHES:
        essential = find_essential((a.bearings[pairs[:, 0]], b.bearings[pairs[:, 1]]), a.sigma_rad)
        pairs = pairs[:0] if essential is None else _fitting(a, b, pairs, essential)
    return pairs if len(pairs) >= MIN_PAIR_MATCHES else pairs[:0]


class Tracks:
    """The matches between the keyframes of a stretch.

    Both methods give every feature as an observation. Matched features share a point; any other has one to itself.
    """

    def __init__(self, features: Sequence[Features], poses: Pose, kind: FeatureKind) -> None:
        self._features = features
        self._found = {(a, b): kind.match(features[a], features[b]) for a, b in choose_pairs(poses)}

    def sure(self) -> Observations:
        """Only matches that may correct the poses. On bare surfaces, the others would drag them."""
        own = self._features
        return _link(own, {(a, b): verified_matches(own[a], own[b], found) for (a, b), found in self._found.items()})

    def fitting(self, poses: Pose) -> Observations:
        """Every match that fits these poses."""
        own, pairs = self._features, {}
        for (a, b), found in self._found.items():
            pairs[a, b] = _fitting(own[a], own[b], found.pairs, essential_of(invert(poses[b]) @ poses[a]))
        return _link(own, pairs)


def _fitting(a: Features, b: Features, pairs: Array, essential: Array) -> Array:
    ours, theirs = pairs.T
    bearings, whiteners = (a.bearings[ours], b.bearings[theirs]), (a.whiteners[ours], b.whiteners[theirs])
    return pairs[sampson_sigmas(essential, bearings, whiteners) < EPIPOLAR_SIGMAS]


def _link(features: Sequence[Features], pairs: dict[tuple[int, int], Array]) -> Observations:
    starts = np.cumsum([0, *map(len, features)])
    edges = [np.empty((0, 2), dtype=np.intp), *(pairs[a, b] + starts[[a, b]] for a, b in pairs)]
    first, second = np.concatenate(edges).T
    graph = coo_matrix((np.ones(len(first), dtype=bool), (first, second)), shape=(starts[-1], starts[-1]))
    views = np.repeat(np.arange(len(features)), np.diff(starts))
    return Observations(
        views,
        np.arange(starts[-1]) - starts[views],
        connected_components(graph, directed=False)[1],
        np.concatenate([view.bearings for view in features]),
        np.concatenate([view.whiteners for view in features]),
    )
