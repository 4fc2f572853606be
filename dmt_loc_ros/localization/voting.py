"""The votes of a map's landmarks: for keyframes and, where the mount is known, for poses on the floor."""

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.fix import SAME_PLACE_DEG, SAME_PLACE_M
from dmt_loc_ros.features.matching import best_of_each
from dmt_loc_ros.geometry.planar import PlanarMatches, fullest_bins
from dmt_loc_ros.geometry.pnp import Matches
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.places import PlaceSolver
from dmt_loc_ros.localization.recognisability import recognisability
from dmt_loc_ros.localization.tally import CELLS, bin_of

PARTNERS = 48
"""Each match is paired with that many others whose points were seen from about the same keyframe."""
SCORED_POSES = 300
TYPICAL_LEAD = 0.05
"""A vote whose point stands out by this much, in the cosine of descriptors, counts twice."""


class Ballot:
    def __init__(self, solver: PlaceSolver, index: LandmarkIndex) -> None:
        votes = [index.votes(view.features, solver.usable) for view in solver.views]
        pairs = list(zip(solver.views, votes, strict=True))
        self._matches = Matches.join([view.paired(own.features, own.keyframes, own.landmarks) for view, own in pairs])
        self._leads = np.concatenate([own.leads for own in votes])
        self._families = np.concatenate([own.landmarks.families for own in votes])
        self._sights = np.concatenate([own.landmarks.sights for own in votes])
        cells = [np.ravel_multi_index(bin_of(view.features.places[own.features], CELLS), CELLS) for view, own in pairs]
        self._cells = np.concatenate([own + number * np.prod(CELLS) for number, own in enumerate(cells)])

    def keyframes(self, features: Array) -> list[int]:
        """Those that the features in this mask vote for, the most convincing first."""
        voting = features[self._matches.features]
        scores = np.bincount(self._matches.anchors[voting], self._leads[voting] ** 2)
        return np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist()

    def poses(self, mount: Pose, count: int) -> list[Pose]:
        """Of different places, the most convincing first. Pairs of votes give them, and all votes rank them."""
        if not len(self._matches) or not (possible := PlanarMatches.of(self._matches, mount).possible).any():
            return []
        rows = np.random.default_rng(0).permutation(np.flatnonzero(possible))
        rows = rows[np.lexsort((self._matches.anchors[rows], self._matches.on_floor[rows]))]
        planar, first = PlanarMatches.of(self._matches.taken(rows), mount), np.repeat(np.arange(len(rows)), PARTNERS)
        second = (first + np.tile(np.arange(1, PARTNERS + 1), len(rows))) % len(rows)
        turns, shifts = planar.refined(*fullest_bins(*planar.solve(first, second), SCORED_POSES))
        poses, own, misfits = planar.inliers(turns, shifts)
        scores = self._scores(planar.positions(shifts), poses, rows[own], np.exp(-4 * misfits**2))
        best = _different(turns, shifts, np.argsort(-scores, kind="stable"))[:count]
        return list(map(planar.pose, turns[best], shifts[best]))

    def _scores(self, positions: Array, poses: Array, rows: Array, closeness: Array) -> Array:
        """Votes count for less the more of them share a cell, or the floor, so that one pattern does not decide."""
        ours = self._matches.points[rows] - positions[poses]
        weights = closeness * recognisability(self._families[rows], ours, self._sights[rows]) ** 0.25
        weights *= 1 + np.minimum(self._leads[rows] / TYPICAL_LEAD, 3)
        best = best_of_each(poses * (self._matches.features.max() + 1) + self._matches.features[rows], weights)
        cells = self._cells.max() + 1
        bins = (2 * poses[best] + self._matches.on_floor[rows[best]]) * cells + self._cells[rows[best]]
        by_cell = np.bincount(bins, weights[best], 2 * len(positions) * cells).reshape(len(positions), 2, cells)
        return np.sqrt(np.log1p(by_cell).sum(axis=2)).sum(axis=1)


def _different(turns: Array, shifts: Array, order: Array) -> Array:
    """Of those in `order`, each that is not the same place as an earlier one."""
    turns, shifts = turns[order], shifts[order]
    aligned = (turns[:, None] * turns.conj()).real > np.cos(np.radians(SAME_PLACE_DEG))
    return order[~np.tril(aligned & (np.abs(shifts[:, None] - shifts) < SAME_PLACE_M), -1).any(axis=1)]
