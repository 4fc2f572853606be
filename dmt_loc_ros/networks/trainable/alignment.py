"""The rigid motion that best explains how an anchor's cells moved in the query, and how well it does."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dmt_loc_ros.networks.cpu.alignment import (
    FLOW_KERNEL_RAD,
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


def align(query: Cells, anchors: Cells) -> Alignment:
    """Queries (B, 1, ...) against their anchors (B, k, ...). Every shape is fixed, so that a CUDA graph can hold it."""
    matches = match(query, anchors)
    count = anchors.used.sum(dim=-1)
    unit = ((anchors.ranges.log() * anchors.used).sum(dim=-1) / count).exp()
    points = anchors.bearings * (anchors.ranges / unit[..., None])[..., None]
    weights, strongest = matches.weights.topk(STRONGEST_MATCHES, sorted=False)
    points, seen = (each.gather(-2, strongest[..., None].expand(-1, -1, -1, 3)) for each in (points, matches.bearings))
    rotation, translation, covariance, inliers = _solve(points, Matches(seen, weights))
    rotation, translation = rotation.mT, -(rotation.mT @ translation[..., None])[..., 0]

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


def _consensus(bearings: Tensor, matches: Matches) -> Tensor:
    """Starting weights that favour the most common flow, so that stray matches cannot lead the first step."""
    flow = (matches.bearings - bearings) / FLOW_KERNEL_RAD
    squared = flow.square().sum(dim=-1, keepdim=True)
    nearness = functional.relu(1 - (squared + squared.mT) / 2 + flow @ flow.mT)
    votes = (nearness @ matches.weights[..., None])[..., 0]
    return matches.weights * (votes / (votes.amax(dim=-1, keepdim=True) + 1e-6)).square()


def _solve(points: Tensor, matches: Matches) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Reweighted least squares for `query_from_anchor`. Also gives its covariance and the final weights."""
    identity = torch.eye(3, device=points.device)
    prior = torch.block_diag(TRANSLATION_PRIOR * identity, ROTATION_PRIOR * identity)
    rotation, translation = identity, torch.zeros_like(points[..., :1, :])
    directions, distances = _split(points)
    weights = _consensus(directions, matches)
    for tolerance in TOLERANCES_RAD:
        along = (identity - directions[..., None] * directions[..., None, :]) / distances[..., None]
        jacobian = torch.cat([along, -skew(directions)], dim=-1)
        weighted = (jacobian * weights[..., None, None]).flatten(-3, -2).mT
        covariance = _inverse(weighted @ jacobian.flatten(-3, -2) + prior)
        gradient = weighted @ (matches.bearings - directions).flatten(-2)[..., None]
        gradient = gradient - TRANSLATION_PRIOR * functional.pad(translation, (0, 3)).mT
        step = (covariance @ gradient).mT
        turn = rotation_from_quaternion(step[..., 0, 3:] / 2)
        rotation, translation = turn @ rotation, translation @ turn.mT + step[..., :3]
        directions, distances = _split(points @ rotation.mT + translation)
        misses = (matches.bearings - directions).square().sum(dim=-1) / tolerance**2
        weights = matches.weights / (1 + misses).square()
    return rotation, translation[..., 0, :], covariance, weights


def _inverse(matrices: Tensor) -> Tensor:
    """Gauss-Jordan for small positive definite matrices. Some of torch's solvers cannot be part of a CUDA graph."""
    size = matrices.shape[-1]
    identity = torch.eye(size, device=matrices.device)
    both = torch.cat([matrices, identity.expand_as(matrices)], dim=-1)
    for pivot in range(size):
        row, column = both.narrow(-2, pivot, 1), both.narrow(-1, pivot, 1)
        both = torch.addcmul(both, identity[:, pivot, None] - column, row / row.narrow(-1, pivot, 1))
    return both[..., size:]


def _split(points: Tensor) -> tuple[Tensor, Tensor]:
    distances = points.norm(dim=-1, keepdim=True).clamp_min(NEAREST_RANGES)
    return points / distances, distances
