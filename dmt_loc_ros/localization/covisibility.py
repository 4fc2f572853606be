"""Which keyframes to compare a query with, by where they stand and what they see."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.correspondence import ViewMatcher

VIEWPOINT_M, VIEWPOINT_DEG = 0.7, 20.0
_NEAREST = 256
DEG_PER_M = 30.0
_CANDIDATES = 12
_GRID = 8, 6


def clusters(
    poses: Pose, ranked: Sequence[int], metres: float = VIEWPOINT_M, degrees: float = VIEWPOINT_DEG
) -> Iterator[list[int]]:
    """The ranked keyframes in groups of about one viewpoint. Each group keeps their order, and so do the groups."""
    left = np.array(ranked, dtype=np.intp)
    while len(left):
        apart = separation(poses[left], poses[left[0]])
        near = (apart[0] <= metres) & (apart[1] <= degrees)
        yield left[near].tolist()
        left = left[~near]


def around(poses: Pose, camera: Pose, usable: Array) -> list[int]:
    """Different keyframes, of the `usable` ones, that may see a part of what a camera there does. The nearest first."""
    offsets = poses[:, :3, 3] - camera[:3, 3]
    distances = np.where(usable, np.einsum("ij,ij->i", offsets, offsets), np.inf)
    near = np.argpartition(distances, min(_NEAREST, len(poses)) - 1)[:_NEAREST]
    near = near[usable[near]]
    metres, degrees = separation(poses[near], camera)
    ranked = near[np.argsort(metres + degrees / DEG_PER_M)]
    return [group[0] for group in islice(clusters(poses, ranked.tolist(), 0.2, 10.0), _CANDIDATES)]


def covering(view: ViewMatcher, pose: Pose, chosen: Sequence[int], candidates: Sequence[int], most: int) -> list[int]:
    """Covisibility expansion: `chosen`, and then the candidates that best fill the rest of the view with landmarks."""
    low, high = view.features.bearings[:, :2].min(axis=0), view.features.bearings[:, :2].max(axis=0) + 1e-6

    keyframes = list(dict.fromkeys([*chosen, *candidates]))
    if not keyframes:
        return []
    bearings, owners = view.recognisable(keyframes, pose)
    columns, rows = np.floor((bearings[:, :2] - low) / (high - low) * _GRID).astype(np.intp).T
    inside = (bearings[:, 2] > 0) & (columns >= 0) & (columns < _GRID[0]) & (rows >= 0) & (rows < _GRID[1])
    cells = ((owners * _GRID[0] + columns) * _GRID[1] + rows)[inside]
    counts = np.bincount(cells, minlength=len(keyframes) * _GRID[0] * _GRID[1]).reshape(len(keyframes), -1)

    chosen, filled = list(chosen), counts[: len(chosen)].sum(axis=0)
    counts[: len(chosen)] = 0
    while len(chosen) < most and counts.any():
        best = int(np.argmax(np.sqrt(filled + counts).sum(axis=1)))
        chosen.append(keyframes[best])
        filled, counts[best] = filled + counts[best], 0
    return chosen
