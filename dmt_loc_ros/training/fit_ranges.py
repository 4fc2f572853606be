"""Teaching the layout encoder how far away the things in a map are."""

import numpy as np
import torch
from torch import Tensor

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.networks.layout import cell_grid
from dmt_loc_ros.networks.trainable.layout import cell_features
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.loop import Loop
from dmt_loc_ros.training.ranges import depth_ranges, landmark_ranges, triangulated_ranges

NEIGHBOURS = (-4, -2, -1, 1, 2, 4)
FEWEST_LANDMARKS = 20
MOST_RANGE_CELLS = 100_000
RANGE_BATCH = 512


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
