"""Differentiable rotations, for any leading dimensions."""

import torch
from torch import Tensor


def skew(vectors: Tensor) -> Tensor:
    """Cross-product matrices (..., 3, 3)."""
    axes = torch.eye(3, device=vectors.device).expand(*vectors.shape[:-1], 3, 3)
    return torch.linalg.cross(axes, vectors[..., None, :].expand_as(axes))


def rotation_from_quaternion(vector: Tensor, scalar: Tensor | float = 1.0) -> Tensor:
    """The matrix of the quaternion with parts (..., 3) and (..., 1, 1), which need not be unit."""
    cross = skew(vector)
    squared_norm = vector.square().sum(dim=-1)[..., None, None] + scalar * scalar
    return torch.eye(3, device=vector.device) + (scalar * cross + cross @ cross) * (2 / squared_norm)


def axis_times_sine(rotation: Tensor) -> Tensor:
    difference = (rotation - rotation.mT) / 2
    return torch.stack([difference[..., 2, 1], difference[..., 0, 2], difference[..., 1, 0]], dim=-1)


def rotation_angle(rotation: Tensor) -> Tensor:
    """In radians. Unlike the arccos of Eq. 11, this has a finite gradient at zero."""
    sine = (axis_times_sine(rotation).square().sum(dim=-1) + 1e-12).sqrt()
    return torch.atan2(sine, (rotation.diagonal(dim1=-2, dim2=-1).sum(dim=-1) - 1) / 2)
