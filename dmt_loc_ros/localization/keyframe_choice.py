"""Which keyframes to compare a query with, by where they stand and what they see."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import separation

_NEAREST = 256
_DEG_PER_M = 30.0
_CANDIDATES = 32
_ENOUGH_PER_CELL = 16


def different_views(poses: Pose, ranked: Sequence[int], metres: float = 0.7, degrees: float = 20.0) -> Iterator[int]:
    """The ranked keyframes, without those that lie this close to an earlier one."""
    left = np.array(ranked, dtype=np.intp)
    while len(left):
        yield int(left[0])
        apart = separation(poses[left[1:]], poses[left[0]])
        left = left[1:][(apart[0] > metres) | (apart[1] > degrees)]


def around(poses: Pose, pose: Pose) -> list[int]:
    """Different keyframes that may see a part of what a camera there does, the nearest first."""
    offsets = poses[:, :3, 3] - pose[:3, 3]
    near = np.argpartition(np.einsum("ij,ij->i", offsets, offsets), min(_NEAREST, len(poses)) - 1)[:_NEAREST]
    metres, degrees = separation(poses[near], pose)
    ranked = near[np.argsort(metres + degrees / _DEG_PER_M)]
    return list(islice(different_views(poses, ranked.tolist(), 0.3, 15.0), _CANDIDATES))


def covering(counts: dict[int, Array], most: int) -> list[int]:
    """The few keyframes that together fill the image best, from the landmarks that each has in each of its cells."""
    chosen: list[int] = []
    wanted = np.full_like(next(iter(counts.values())), _ENOUGH_PER_CELL)
    while len(chosen) < most:
        gains = {
            keyframe: np.minimum(cells, wanted).sum() for keyframe, cells in counts.items() if keyframe not in chosen
        }
        if not any(gains.values()):
            break
        chosen.append(max(gains, key=gains.__getitem__))
        wanted = np.maximum(wanted - counts[chosen[-1]], 0)
    return chosen
