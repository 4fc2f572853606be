"""The rigid motion that best explains how an anchor's cells moved in the query, and how well it does."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import skew, unit
from dmt_loc_ros.networks.cpu.layout import Cells

PEAK_TEMPERATURE = 0.1
MUTUAL_TEMPERATURE = 0.05
CHANCE_COSINE = 0.3
STRONGEST_MATCHES = 96
FLOW_KERNEL_RAD = 0.15
TOLERANCES_RAD = (0.3, 0.2, 0.13, 0.09, 0.07, 0.06)
"""One Gauss-Newton step each. Matches that miss by more than the tolerance lose their say."""
GUIDANCE = 10.0
"""When cells are matched again, one that is 0.1 rad from where the motion expects it loses 0.05 of its cosine."""
GUIDED_TOLERANCES_RAD = (0.06, 0.04)
TRANSLATION_PRIOR, ROTATION_PRIOR = 0.02, 1e-3
"""The first pulls towards no translation, where a turn explains the flow equally well."""
NEAREST_RANGES = 0.05


class Alignment(NamedTuple):
    """For each anchor: `anchor_from_query`, and what speaks for it."""

    rotation: Array
    translation: Array
    range: Array
    """The anchor's typical range in metres: the unit in which the heads measure translation."""
    support: Array
    """The share of the anchor's cells that match and agree with the motion, weighted by how alike they look."""
    evidence: Array
    """(k, EVIDENCE_SIZE), of order one and free of the scene's scale."""


class _Motion(NamedTuple):
    """`query_from_anchor`, in units of the anchor's range."""

    rotation: Array
    shift: Array
    """(k, 1, 3)."""

    def moved(self, points: Array) -> tuple[Array, Array]:
        """Directions and distances from the query."""
        points = points @ self.rotation.swapaxes(-1, -2) + self.shift
        distances = np.maximum(np.sqrt(np.einsum("kci,kci->kc", points, points)), NEAREST_RANGES)[..., None]
        return points / distances, distances


def align(cells: Cells, rematches: int) -> Alignment:
    """The first layout is the query's, and the others are its anchors'.

    Matching again where the motion expects each cell sharpens the motion. Such matches would flatter any motion, so
    the support is that of the first round.
    """
    query, anchors = Cells(*(field[0] for field in cells)), Cells(*(field[1:] for field in cells))
    count = anchors.used.sum(axis=1)
    log_unit = np.sum(anchors.log_ranges * anchors.used, axis=1) / count
    points = anchors.bearings * np.exp(anchors.log_ranges - log_unit[:, None])[..., None]
    cosines, motion = anchors.descriptors @ query.descriptors.T, _Motion(np.eye(3), np.zeros((len(points), 1, 3)))
    strongest, seen, weights, matched = _match(query, cosines)
    start = _consensus(seen - motion.moved(points[strongest])[0], weights)
    motion, covariance, inliers = _solve(points[strongest], seen, weights, start, motion, TOLERANCES_RAD)
    for _ in range(rematches):
        expected = motion.moved(points)[0]
        strongest, seen, weights, _ = _match(query, cosines - GUIDANCE * (1 - expected @ query.bearings.T))
        start = _agreeing(seen - expected[strongest], weights, TOLERANCES_RAD[-1])
        motion = _solve(points[strongest], seen, weights, start, motion, GUIDED_TOLERANCES_RAD)[0]
    rotation, shift = motion.rotation.swapaxes(1, 2), -(motion.shift @ motion.rotation)[:, 0]

    support, matched, distance = inliers.sum(axis=1) / count, matched / count, np.linalg.norm(shift, axis=1)
    turns = Rotation.from_matrix(rotation).as_rotvec()
    angle, variances = np.linalg.norm(turns, axis=1), np.abs(np.diagonal(covariance, axis1=1, axis2=2))
    evidence = [
        support * 5,
        np.log(support + 0.01) + 2,
        matched * 5,
        support / (matched + 0.01),
        distance * 3,
        angle * 3,
        np.log(distance + 0.02) + 2,
        np.log(angle + 0.02) + 2,
        np.log(variances.reshape(-1, 2, 3).sum(axis=2)) / 2,
        3 * shift,
        3 * unit(turns) * np.sin(angle)[:, None],
    ]
    metres = np.exp(log_unit)
    return Alignment(rotation, shift * metres[:, None], metres, support, np.clip(np.column_stack(evidence), -6, 6))


def _match(query: Cells, cosines: Array) -> tuple[tuple[Array, Array], Array, Array, Array]:
    """The index of each anchor's strongest cells, their bearings in the query and weights, and its total weight."""
    anchor, best = np.arange(len(cosines))[:, None], cosines.argmax(axis=2)
    peak, rival = np.take_along_axis(cosines, best[..., None], 2)[..., 0], cosines.max(axis=1)[anchor, best]
    weights = np.maximum(peak - CHANCE_COSINE, 0) / (1 - CHANCE_COSINE) * np.exp((peak - rival) / MUTUAL_TEMPERATURE)
    strongest = anchor, np.argsort(-weights, axis=1)[:, :STRONGEST_MATCHES]

    # The 3x3 cells around the best give a bearing that is finer than the grid.
    (down, across), best = np.indices((3, 3)).reshape(2, 9) - 1, best[strongest][..., None]
    column, around = best % query.columns + across, best + down * query.columns + across
    inside = (column >= 0) & (column < query.columns) & (around >= 0) & (around < query.used.sum())
    around = np.where(inside, around, best)
    lead = np.take_along_axis(cosines[strongest], around, 2) - peak[strongest][..., None]
    shares = np.exp(lead / PEAK_TEMPERATURE) * inside
    seen = unit(np.einsum("kcn,kcni->kci", shares, query.bearings.take(around, axis=0)))
    return strongest, seen, weights[strongest], weights.sum(axis=1)


def _consensus(flow: Array, weights: Array) -> Array:
    """Starting weights that favour the most common flow, so that stray matches cannot lead the first step."""
    flow = (flow / FLOW_KERNEL_RAD).astype(np.float32)
    halves = (1 - np.sum(flow**2, axis=2, keepdims=True)) / 2
    nearness = np.maximum(flow @ flow.swapaxes(1, 2).copy() + halves + halves.swapaxes(1, 2), 0)
    votes = (nearness @ weights[..., None])[..., 0]
    return weights * (votes / (votes.max(axis=1, keepdims=True) + 1e-6)) ** 2


def _agreeing(misses: Array, strengths: Array, tolerance: float) -> Array:
    return strengths / (1 + np.einsum("kci,kci->kc", misses, misses) / tolerance**2) ** 2


def _solve(
    points: Array, seen: Array, strengths: Array, weights: Array, motion: _Motion, tolerances: tuple[float, ...]
) -> tuple[_Motion, Array, Array]:
    """Reweighted least squares, starting from `weights` and `motion`. Also gives a covariance and the final weights."""
    prior = np.diag(np.repeat([TRANSLATION_PRIOR, ROTATION_PRIOR], 3))
    directions, distances = motion.moved(points)
    for tolerance in tolerances:
        along = (np.eye(3) - directions[..., None] * directions[..., None, :]) / distances[..., None]
        jacobian = np.concatenate([along, -skew(directions)], axis=-1).reshape(len(points), -1, 6)
        weighted = (jacobian * weights.repeat(3, axis=1)[..., None]).swapaxes(1, 2)
        covariance = np.linalg.inv(weighted @ jacobian + prior)
        gradient = weighted @ (seen - directions).reshape(len(points), -1, 1)
        gradient[:, :3] -= TRANSLATION_PRIOR * motion.shift.swapaxes(1, 2)
        step = (covariance @ gradient)[..., 0]
        turn = Rotation.from_quat(np.column_stack([step[:, 3:] / 2, np.ones(len(step))])).as_matrix()
        motion = _Motion(turn @ motion.rotation, motion.shift @ turn.swapaxes(1, 2) + step[:, None, :3])
        directions, distances = motion.moved(points)
        weights = _agreeing(seen - directions, strengths, tolerance)
    return motion, covariance, weights
