"""How far away each cell of a keyframe is: from depth, from landmarks, or from its neighbours along the route.

Each function gives ranges in metres and weights from 0 to 1, one for each cell, row by row.
"""

import cv2
import numpy as np
import torch
from torch import Tensor

from dmt_loc_ros.core.arrays import Array, Depth, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.networks.trainable.layout import unpack
from dmt_loc_ros.networks.trainable.matching import match
from dmt_loc_ros.training.synthesis import pixel_bearings

EPIPOLAR_TOLERANCE_RAD = 0.03
FULL_PARALLAX_RAD = 0.1
LEAST_FORWARD = 0.2
"""Depth along the axis says little of the range on the rim of a fisheye image."""


def depth_ranges(depth: Depth, camera: Camera, columns: int, rows: int) -> tuple[Array, Array]:
    valid = np.isfinite(depth) & (depth > 0)
    logs = np.log(np.where(valid, depth, 1.0), dtype=np.float32)
    known, total = (
        cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA).ravel() for image in (valid.astype("f4"), logs)
    )
    forward = pixel_bearings(camera, columns, rows)[:, 2]
    return np.exp(total / np.maximum(known, 1e-6)) / np.maximum(forward, LEAST_FORWARD), known * (
        forward > LEAST_FORWARD
    )


def landmark_ranges(points: Array, camera: Camera, columns: int, rows: int) -> tuple[Array, Array]:
    """Each landmark counts for the cell that looks most directly at it."""
    distances = np.maximum(np.linalg.norm(points, axis=1), 1e-3)
    cells = np.argmax(points @ pixel_bearings(camera, columns, rows).T, axis=1)
    counts = np.bincount(cells, minlength=rows * columns)
    logs = np.bincount(cells, np.log(distances), minlength=rows * columns) / np.maximum(counts, 1)
    return np.exp(logs), np.minimum(counts / 2, 1.0)


def triangulated_ranges(layout: Tensor, neighbours: Tensor, neighbour_from_keyframe: Pose) -> tuple[Array, Array]:
    """Least squares in inverse range, over the cell's matches in the neighbours' layouts."""
    own, others = unpack(layout[None, None]), unpack(neighbours[:, None])
    matches = match(others, own.descriptors @ others.descriptors.mT)
    seen, weights = matches.bearings[:, 0], matches.weights[:, 0]
    motion = torch.tensor(neighbour_from_keyframe, dtype=torch.float32, device=layout.device)
    miss = torch.linalg.cross(seen, own.bearings[0] @ motion[:, :3, :3].mT)
    lever = torch.linalg.cross(seen, motion[:, None, :3, 3].expand_as(seen))
    explained, leverage = -(miss * lever).sum(dim=-1), lever.square().sum(dim=-1) + 1e-9
    off_line = miss.square().sum(dim=-1) - explained.square() / leverage
    weights = weights * (explained > 0) * torch.exp(-off_line.clamp_min(0) / EPIPOLAR_TOLERANCE_RAD**2)
    inverse = ((weights * explained).sum(dim=0) / ((weights * leverage).sum(dim=0) + 1e-12)).clamp_min(1e-3)
    parallax = (leverage * inverse.square() / FULL_PARALLAX_RAD**2).clamp_max(1.0)
    return (1 / inverse).cpu().numpy(), (weights * parallax).sum(dim=0).clamp_max(1.0).cpu().numpy()
