"""A map that is being built, in the form that a query reads."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.mapping.cache import CachedKeyframe
from dmt_loc_ros.maps.contents import MapInfo
from dmt_loc_ros.maps.stored import StoredMap


class DraftRoute:
    """The keyframes of the map that is added to, if there is one, and then the new ones, with their present poses."""

    def __init__(self, old: StoredMap | None, route: Sequence[CachedKeyframe]) -> None:
        self.old, self.route, self.first_new = old, route, len(old or ())
        self.index = {keyframe: index for index, keyframe in enumerate(route, self.first_new)}
        self.poses = np.array([*(old.poses if old else ()), *(keyframe.pose for keyframe in route)])
        self.learned = np.pad(old.learned, (0, len(route))) if old else np.zeros(len(route), dtype=bool)

    def spacing_m(self, quantile: float) -> float:
        steps = np.linalg.norm(np.diff(self.poses[:, :3, 3], axis=0), axis=1)
        return float(np.quantile(steps, quantile)) if len(steps) else 0.0

    def arrays(self, keyframe: int) -> dict[str, Array]:
        if self.old is not None and keyframe < self.first_new:
            return self.old.arrays(keyframe)
        return self.route[keyframe - self.first_new].arrays()


class DraftMap(DraftRoute):
    """The same, once the new keyframes have their tokens."""

    def __init__(self, info: MapInfo, old: StoredMap | None, route: Sequence[CachedKeyframe], tokens: Array) -> None:
        super().__init__(old, route)
        self.info = info
        self._tokens = np.concatenate([*(old.token_tables if old else ()), tokens], dtype=np.float32)
        self.stamps = np.array([*(old.stamps if old else ()), *(keyframe.stamp for keyframe in route)])

    def nearest(self, token: Array, k: int) -> tuple[Array, Array]:
        similarities = np.einsum("nc,c->n", self._tokens, token)
        ids = np.argsort(-similarities, kind="stable")[:k]
        return ids, similarities[ids]

    def tokens(self, keyframes: ArrayLike) -> Array:
        return self._tokens[np.asarray(keyframes)]
