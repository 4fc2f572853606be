"""The rigid motion that best explains how an anchor's cells moved in the query, and how well it does."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dmt_loc_ros.networks.cpu.alignment import (
    FLOW_KERNEL_RAD,
    GUIDANCE,
    GUIDED_TOLERANCES_RAD,
    NEAREST_RANGES,
    ROTATION_PRIOR,
    STRONGEST_MATCHES,
    TOLERANCES_RAD,
    TRANSLATION_PRIOR,
)
from dmt_loc_ros.networks.trainable.layout import Cells
from dmt_loc_ros.networks.trainable.matching import Matches, match
from dmt_loc_ros.networks.trainable.rotations import axis_times_sine, rotation_angle, rotation_from_quaternion, skew


class Alignment(NamedTuple):
    """The fields of `cpu.alignment.Alignment`, each as (B, k, ...)."""

    rotation: Tensor
    translation: Tensor
    range: Tensor
    support: Tensor
    evidence: Tensor


class _Motion(NamedTuple):
    """`query_from_anchor`, in units of the anchor's range."""

    rotation: Tensor
    translation: Tensor
    """(B, k, 1, 3)."""

    def moved(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Directions and distances from the query."""
        points = points @ self.rotation.mT + self.translation
        distances = points.norm(dim=-1, keepdim=True).clamp_min(NEAREST_RANGES)
        return points / distances, distances


def align(query: Cells, anchors: Cells, rematches: int) -> Alignment:
    """Queries (B, 1, ...) against their anchors (B, k, ...). Every shape is fixed, so that a CUDA graph can hold it."""
    count = anchors.used.sum(dim=-1)
    unit = ((anchors.ranges.log() * anchors.used).sum(dim=-1) / count).exp()
    points = anchors.bearings * (anchors.ranges / unit[..., None])[..., None]
    cosines = anchors.descriptors @ query.descriptors.mT
    matches = match(query, cosines)
    motion = _Motion(torch.eye(3, device=points.device), torch.zeros_like(points[..., :1, :]))
    chosen, strongest = _strongest(points, matches)
    start = _consensus(motion.moved(chosen)[0], strongest)
    motion, covariance, inliers = _solve(chosen, strongest, start, motion, TOLERANCES_RAD)
    for _ in range(rematches):
        guided = cosines - GUIDANCE * (1 - motion.moved(points)[0] @ query.bearings.mT)
        chosen, strongest = _strongest(points, match(query, guided))
        start = _agreeing(motion.moved(chosen)[0], strongest, TOLERANCES_RAD[-1])
        motion = _solve(chosen, strongest, start, motion, GUIDED_TOLERANCES_RAD)[0]
    rotation, translation = motion.rotation.mT, -(motion.translation @ motion.rotation)[..., 0, :]

    support = inliers.sum(dim=-1) / count
    matched = matches.weights.sum(dim=-1) / count
    variances = covariance.diagonal(dim1=-2, dim2=-1).abs()
    scalars = [
        support * 5,
        (support + 0.01).log() + 2,
        matched * 5,
        support / (matched + 0.01),
        translation.norm(dim=-1) * 3,
        rotation_angle(rotation) * 3,
        (translation.norm(dim=-1) + 0.02).log() + 2,
        (rotation_angle(rotation) + 0.02).log() + 2,
        *(variances.unflatten(-1, (2, 3)).sum(dim=-1).log() / 2).unbind(-1),
    ]
    evidence = torch.cat([torch.stack(scalars, dim=-1), 3 * translation, 3 * axis_times_sine(rotation)], dim=-1)
    return Alignment(rotation, translation * unit[..., None], unit, support, evidence.clamp(-6, 6))


def _strongest(points: Tensor, matches: Matches) -> tuple[Tensor, Matches]:
    weights, strongest = matches.weights.topk(STRONGEST_MATCHES, sorted=False)
    points, seen = (each.gather(-2, strongest[..., None].expand(-1, -1, -1, 3)) for each in (points, matches.bearings))
    return points, Matches(seen, weights)


def _consensus(bearings: Tensor, matches: Matches) -> Tensor:
    """Starting weights that favour the most common flow, so that stray matches cannot lead the first step."""
    flow = (matches.bearings - bearings) / FLOW_KERNEL_RAD
    squared = flow.square().sum(dim=-1, keepdim=True)
    nearness = functional.relu(1 - (squared + squared.mT) / 2 + flow @ flow.mT)
    votes = (nearness @ matches.weights[..., None])[..., 0]
    return matches.weights * (votes / (votes.amax(dim=-1, keepdim=True) + 1e-6)).square()


def _agreeing(directions: Tensor, matches: Matches, tolerance: float) -> Tensor:
    return matches.weights / (1 + (matches.bearings - directions).square().sum(dim=-1) / tolerance**2).square()


def _solve(
    points: Tensor, matches: Matches, weights: Tensor, motion: _Motion, tolerances: tuple[float, ...]
) -> tuple[_Motion, Tensor, Tensor]:
    """Reweighted least squares, starting from `weights` and `motion`. Also gives a covariance and the final weights."""
    identity = torch.eye(3, device=points.device)
    prior = torch.block_diag(TRANSLATION_PRIOR * identity, ROTATION_PRIOR * identity)
    directions, distances = motion.moved(points)
    for tolerance in tolerances:
        along = (identity - directions[..., None] * directions[..., None, :]) / distances[..., None]
        jacobian = torch.cat([along, -skew(directions)], dim=-1)
        weighted = (jacobian * weights[..., None, None]).flatten(-3, -2).mT
        covariance = _inverse(weighted @ jacobian.flatten(-3, -2) + prior)
        gradient = weighted @ (matches.bearings - directions).flatten(-2)[..., None]
        gradient = gradient - TRANSLATION_PRIOR * functional.pad(motion.translation, (0, 3)).mT
        step = (covariance @ gradient).mT
        turn = rotation_from_quaternion(step[..., 0, 3:] / 2)
        motion = _Motion(turn @ motion.rotation, motion.translation @ turn.mT + step[..., :3])
        directions, distances = motion.moved(points)
        weights = _agreeing(directions, matches, tolerance)
    return motion, covariance, weights


def _inverse(matrices: Tensor) -> Tensor:
    """Gauss-Jordan for small positive definite matrices. Some of torch's solvers cannot be part of a CUDA graph."""
    size = matrices.shape[-1]
    identity = torch.eye(size, device=matrices.device)
    both = torch.cat([matrices, identity.expand_as(matrices)], dim=-1)
    for pivot in range(size):
        row, column = both.narrow(-2, pivot, 1), both.narrow(-1, pivot, 1)
        both = torch.addcmul(both, identity[:, pivot, None] - column, row / row.narrow(-1, pivot, 1))
    return both[..., size:]
