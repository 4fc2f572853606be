"""Fitting the layout encoder to a map: which directions of the features to keep, and how far things are."""

import numpy as np
import scipy.fft
import torch
from torch import Tensor

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.networks.layout import DESCRIPTOR_SIZE, cell_features, cell_grid
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.loop import Loop
from dmt_loc_ros.training.ranges import depth_ranges, landmark_ranges, triangulated_ranges

POSITION_DIRECTIONS = 12
NEIGHBOURS = (-4, -2, -1, 1, 2, 4)
FEWEST_LANDMARKS = 20
MOST_RANGE_CELLS = 100_000
RANGE_BATCH = 512


@torch.no_grad()
def fit_descriptors(buffer: Buffer) -> None:
    """Whitened principal components, without the directions that only say where in the image a cell is.

    Those dominate a transformer's features, and would match each cell with the same cell of any other image.
    """
    sums: dict[torch.Size, Tensor] = {}
    counts: dict[torch.Size, int] = {}
    scatter = torch.zeros((), dtype=torch.float64)
    for keyframe in range(len(buffer.views)):
        features = buffer.features(keyframe)
        cells, grid = cell_features(features)[0], features.shape
        sums[grid], counts[grid] = sums.get(grid, 0) + cells.cpu().double(), counts.get(grid, 0) + 1
        scatter = scatter + (cells.T @ cells).cpu()
    total = sum(counts[grid] * len(sums[grid]) for grid in sums)
    centre = torch.cat(list(sums.values())).sum(dim=0) / total
    by_position = torch.cat([(sums[grid] / counts[grid] - centre) * counts[grid] ** 0.5 for grid in sums])
    positional = torch.linalg.svd(by_position, full_matrices=False).Vh[:POSITION_DIRECTIONS]
    rest = torch.eye(len(centre)) - positional.T @ positional
    variances, directions = torch.linalg.eigh(rest @ (scatter / total - centre.outer(centre)) @ rest)
    whitening = directions[:, -DESCRIPTOR_SIZE:] * variances[-DESCRIPTOR_SIZE:].clamp_min(1e-6).rsqrt()
    spreading = torch.from_numpy(scipy.fft.dct(np.eye(DESCRIPTOR_SIZE), norm="ortho"))  # Evens out the entries.
    encoder = buffer.network.trainable.layout
    encoder.centre.copy_(centre)
    encoder.projection.copy_(whitening @ spreading)


def fit_ranges(buffer: Buffer, loop: Loop, steps: int) -> None:
    """Teach the encoder the ranges of the map's own keyframes, since those are the anchors."""
    cells, logs, weights = _range_targets(buffer, np.random.default_rng(loop.seed))
    if weights.sum() < 1:
        return
    head = buffer.network.trainable.layout.log_range
    with torch.no_grad():
        head.get_parameter("3.bias").add_((weights * (logs - head(cells.float())[:, 0])).sum() / weights.sum())

    def loss(rng: np.random.Generator) -> Tensor:
        batch = rng.integers(len(cells), size=RANGE_BATCH)
        return (weights[batch] * (head(cells[batch].float())[:, 0] - logs[batch]).abs()).mean() / weights.mean()

    loop.optimise("Learning ranges", [(list(head.parameters()), 3e-3)], loss, steps)


def _range_targets(buffer: Buffer, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Cells' features, with their log ranges and weights."""
    layouts = buffer.layouts(np.arange(len(buffer.views)))
    cells, targets = [], []
    for keyframe in range(len(buffer.views)):
        features = buffer.features(keyframe)
        rows, columns = cell_grid(*features.shape[2:])
        ranges, weights = _ranges_of(buffer, keyframe, layouts, columns, rows)
        chosen = rng.permutation(np.flatnonzero(weights > 0.05))[: MOST_RANGE_CELLS // len(buffer.views)]
        cells.append(cell_features(features)[0, chosen].half())
        targets.append(np.stack([np.log(ranges[chosen]), weights[chosen]]))
    logs, shares = torch.tensor(np.concatenate(targets, axis=1), dtype=torch.float32, device=layouts.device)
    return torch.cat(cells), logs, shares


def _ranges_of(buffer: Buffer, keyframe: int, layouts: Tensor, columns: int, rows: int) -> tuple[Array, Array]:
    views, view = buffer.views, buffer.views[keyframe]
    if view.camera is not None and view.read_depth is not None:
        return depth_ranges(view.read_depth(), view.camera, columns, rows)
    if view.camera is not None and view.points is not None and len(view.points) >= FEWEST_LANDMARKS:
        return landmark_ranges(view.points, view.camera, columns, rows)
    others = [keyframe + step for step in NEIGHBOURS if 0 <= keyframe + step < len(views)]
    others = [other for other in others if (views[other].scene, views[other].run) == (view.scene, view.run)]
    if not others:
        return np.ones(rows * columns), np.zeros(rows * columns)
    return triangulated_ranges(layouts[keyframe], layouts[others], invert(buffer.poses[others]) @ view.pose)
