"""The three terms of the paper's Eq. 12. Distances count in the range of the scene, so a hall weighs like a desk."""

import torch
from torch import Tensor

from dmt_loc_ros.networks.cmp import SIMILARITY_TEMPERATURE
from dmt_loc_ros.networks.heads import Prediction
from dmt_loc_ros.networks.rotations import rotation_angle

POINTER_WEIGHT = 1.0
"""μ. λ has no effect, since the retrieval term trains MxIT alone."""
REMOTENESS_TEMPERATURE = 0.08
"""An anchor this much more remote than the nearest counts e times less as the true reference."""
GROSS_ERROR = 0.2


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
