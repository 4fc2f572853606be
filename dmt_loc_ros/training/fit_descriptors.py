"""Which directions of the backbone's features a layout keeps: a linear discriminant, fitted in closed form.

A good descriptor differs from the next cell's, and stays the same when its point is seen from elsewhere. A
transformer's strongest directions do neither. They say where in the image a cell is, or that it is floor, so their
matches travel with the camera, and the alignment takes a step aside for a turn.
"""

from collections import defaultdict

import numpy as np
import scipy.fft
import scipy.linalg
import torch
from torch import Tensor
from torch.nn import functional

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.networks.layout import DESCRIPTOR_SIZE, cell_grid
from dmt_loc_ros.networks.trainable.layout import cell_features, unpack
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.episodes import route_gaps, true_offsets

POSITION_WEIGHT, DRIFT_WEIGHT = 25.0, 4.0
"""What counts against a direction, beside the features' mean variance: it tells the position, or it drifts."""
NEIGHBOURS = (-4, -2, 2, 4)
MOST_PAIRS = 256
"""Of keyframes, and as many again with a synthetic view."""
BLEND_CELLS = 0.4
"""The width of the Gaussian that interpolates features between cells."""


@torch.no_grad()
def fit_descriptors(buffer: Buffer, drift: Tensor | None = None) -> None:
    """`drift` is from `descriptor_drift`. That needs ranges, which may need descriptors, so a first fit has none."""
    centre, spread, contrast, position = _moments(buffer)
    floor = (spread.trace() / len(spread)).clamp_min(1e-6) * torch.eye(len(spread))
    nuisance = floor + POSITION_WEIGHT * position + (0.0 if drift is None else DRIFT_WEIGHT * drift)
    directions = torch.from_numpy(scipy.linalg.eigh(contrast.numpy(), nuisance.numpy())[1][:, -DESCRIPTOR_SIZE:])
    variances, axes = torch.linalg.eigh(directions.T @ spread @ directions)
    whitening = axes * variances.clamp_min(1e-6).rsqrt()
    spreading = torch.from_numpy(scipy.fft.dct(np.eye(DESCRIPTOR_SIZE), norm="ortho"))  # Evens out the entries.
    encoder = buffer.network.trainable.layout
    encoder.centre.copy_(centre)
    encoder.projection.copy_(directions @ whitening @ spreading)


@torch.no_grad()
def descriptor_drift(buffer: Buffer) -> Tensor:
    """The second moment (C, C) of the change in a point's features from one view to another."""
    scatter, count = torch.zeros((), dtype=torch.float64), 0
    for keyframe, sample in _pairs(buffer):
        changes = _changes(buffer, keyframe, sample)
        scatter, count = scatter + (changes.T @ changes).cpu().double(), count + len(changes)
    return scatter / max(count, 1)


def _moments(buffer: Buffer) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The keyframes' mean cell. Then covariances: of cells, of steps to the next cell, and of each position's mean."""
    sums: dict[tuple[int, int], Tensor] = defaultdict(lambda: torch.zeros((), dtype=torch.float64))
    counts: dict[tuple[int, int], int] = defaultdict(int)
    scatter = contrast = torch.zeros((), dtype=torch.float64)
    for keyframe in range(len(buffer.views)):
        features = buffer.features(keyframe)
        cells, grid = cell_features(features)[0], cell_grid(*features.shape[2:])
        steps = torch.cat([cells.unflatten(0, grid).diff(dim=axis).flatten(0, 1) for axis in (0, 1)])
        sums[grid], counts[grid] = sums[grid] + cells.cpu().double(), counts[grid] + 1
        scatter, contrast = scatter + (cells.T @ cells).cpu().double(), contrast + (steps.T @ steps).cpu().double()
    total = sum(counts[grid] * len(sums[grid]) for grid in sums)
    centre = torch.cat(list(sums.values())).sum(dim=0) / total
    by_position = torch.cat([(sums[grid] / counts[grid] - centre) * counts[grid] ** 0.5 for grid in sums])
    return centre, scatter / total - centre.outer(centre), contrast / total, by_position.T @ by_position / total


def _pairs(buffer: Buffer) -> Array:
    """Keyframes with another view of what they see: a neighbour, or a view made from them. None is held out."""
    count, usable = len(buffer.views), ~buffer.held_out
    first = np.repeat(np.arange(count), len(NEIGHBOURS))
    second = np.clip(first + np.tile(NEIGHBOURS, count), 0, count - 1)
    along_route = np.isin(route_gaps(buffer, first, second), NEIGHBOURS)
    real = np.column_stack([first, second])[along_route & usable[first] & usable[second]]
    synthetic = np.column_stack([buffer.sources, np.arange(len(buffer))])[count:][usable[count:]]
    return np.concatenate([pairs[:: len(pairs) // MOST_PAIRS + 1] for pairs in (real, synthetic)])


def _changes(buffer: Buffer, keyframe: int, sample: int) -> Tensor:
    """For each cell of the keyframe that lies in the sample's view, how its features differ there."""
    before, after = (cell_features(buffer.features(each))[0] for each in (keyframe, sample))
    cells = unpack(buffer.layouts([keyframe, sample]))
    points, bearings = (cells.bearings * cells.ranges[..., None])[0, : len(before)], cells.bearings[1, : len(after)]
    keyframe_from_sample = true_offsets(buffer, np.array(sample), np.array(keyframe))
    seen = (points - keyframe_from_sample[:3, 3]) @ keyframe_from_sample[:3, :3]
    pitch = bearings.diff(dim=0).norm(dim=-1).median()
    squared_cells = (torch.cdist(functional.normalize(seen, dim=-1), bearings) / pitch).square()
    blend = (-squared_cells / (2 * BLEND_CELLS**2)).softmax(dim=-1)
    blend = blend * (blend > 1e-6)  # Subnormal numbers slow a product down many times.
    return (before - blend @ after)[squared_cells.amin(dim=-1) < 0.5]
