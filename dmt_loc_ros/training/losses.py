"""The three terms of the paper's Eq. 12, and one for the fused pose.

Distances count in the range of the scene, so a hall weighs like a desk.
"""

import torch
from torch import Tensor

from dmt_loc_ros.networks.cpu.cmp import SIMILARITY_TEMPERATURE
from dmt_loc_ros.networks.pointing import REMOTENESS_TEMPERATURE
from dmt_loc_ros.networks.trainable.heads import Prediction
from dmt_loc_ros.networks.trainable.rotations import axis_times_sine, rotation_angle

POINTER_WEIGHT = 0.2
"""μ. λ has no effect, since the retrieval term trains MxIT alone."""
GROSS_ERROR = 0.2
FUSION_WEIGHT = 2.0
GROSS_FUSED_ERROR = 0.03
ANOTHER_PLACE = 0.5
"""An anchor whose pose is this remote from the truth would not be fused with those that are right."""


def remoteness(anchor_from_query: Tensor, range_m: Tensor) -> Tensor:
    """How little two views share: their distance in ranges, plus their angle in radians."""
    return anchor_from_query[..., :3, 3].norm(dim=-1) / range_m + rotation_angle(anchor_from_query[..., :3, :3])


def retrieval_loss(similarities: Tensor, remote: Tensor) -> Tensor:
    """L_hnsw: InfoNCE over each row."""
    return pointer_loss(similarities / SIMILARITY_TEMPERATURE, remote)


def pointer_loss(logits: Tensor, remote: Tensor) -> Tensor:
    """L_cmp: the negative log-likelihood of the true references."""
    return -((-remote / REMOTENESS_TEMPERATURE).softmax(dim=-1) * logits.log_softmax(dim=-1)).sum(dim=-1)


def pose_loss(prediction: Prediction, anchor_from_query: Tensor, range_m: Tensor) -> Tensor:
    """L_rpr, Eq. 11, weighted by η as in Eq. 14. Gross errors count by their logarithm: those anchors are wrong."""
    shift = (prediction.translation - anchor_from_query[..., :3, 3]).abs().sum(dim=-1) / range_m
    turn = rotation_angle(prediction.rotation.mT @ anchor_from_query[..., :3, :3])
    return (prediction.logits.softmax(dim=-1) * torch.log1p((shift + turn) / GROSS_ERROR)).sum(dim=-1)


def fusion_loss(prediction: Prediction, anchor_from_query: Tensor, range_m: Tensor) -> Tensor:
    """The error of the η-weighted mean pose, to first order. Errors that cancel in it cost nothing.

    Without this term η goes to one anchor, and SSG fits each anchor's scatter more than the bias they all share.
    """
    query_from_anchor = anchor_from_query[..., :3, :3].mT
    shifts = (query_from_anchor @ (prediction.translation - anchor_from_query[..., :3, 3])[..., None])[..., 0]
    shifts, turns = shifts / range_m.mean(dim=-1)[:, None, None], query_from_anchor @ prediction.rotation
    elsewhere = shifts.norm(dim=-1) + rotation_angle(turns) > ANOTHER_PLACE
    weights = (prediction.logits - 20.0 * elsewhere).softmax(dim=-1)[..., None]
    shift, turn = ((weights * errors).sum(dim=-2).norm(dim=-1) for errors in (shifts, axis_times_sine(turns)))
    return torch.log1p((shift + turn) / GROSS_FUSED_ERROR)
