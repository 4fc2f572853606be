"""A map's points, each once, with the keyframes that saw it."""

from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import transform_points
from dmt_loc_ros.maps.stored import StoredMap


@dataclass(frozen=True)
class PointCloud:
    positions: Array
    """(n, 3) in the map's frame."""
    seen_by: list[Array]
    """For each keyframe, the numbers of its points."""
    in_cameras: list[Array]
    """For each keyframe, where it has them in its own frame."""

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def sightings(self) -> Array:
        return np.bincount(np.concatenate(self.seen_by), minlength=len(self))

    @classmethod
    def of(cls, stored: StoredMap) -> "PointCloud":
        """Each keyframe stores a copy of its points. Their mean favours the near copies, which are the more exact."""
        if stored.info.kind == "tokens-only":
            return cls(np.empty((0, 3)), [np.empty(0, int)] * len(stored), [np.empty((0, 3))] * len(stored))
        keys, in_cameras = [], []
        for keyframe in range(len(stored)):
            own, first = np.unique(stored.point_keys(keyframe), return_index=True)
            keys.append(own)
            in_cameras.append(stored.arrays(keyframe)["points"][first].astype(np.float64))
        numbers = np.unique(np.concatenate(keys), return_inverse=True)[1]
        in_map = np.concatenate([transform_points(*one) for one in zip(stored.poses, in_cameras, strict=True)])
        weights = 1 / np.sum(np.concatenate(in_cameras) ** 2, axis=1)
        sums = np.column_stack([np.bincount(numbers, weights * column) for column in in_map.T])
        seen_by = np.split(numbers, np.cumsum(list(map(len, keys)))[:-1])
        return cls(sums / np.bincount(numbers, weights)[:, None], seen_by, in_cameras)
