"""The token graph as it is stored: links only, in a form that does not depend on hnswlib."""

from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.maps.blocks import pack, unpack
from dmt_loc_ros.maps.files import Damage

_TYPES = {"degree": "uint8", "entry": "uint32", "levels": "uint8", "counts": "uint8", "neighbours": "uint32"}
_MAX_DEGREE = 64
_MAX_LEVEL = 32


@dataclass(frozen=True)
class Links:
    """Lists of neighbours: every keyframe's on level 0, then for each keyframe its lists on levels 1 and up."""

    degree: int
    """HNSW's M: a list holds at most this many neighbours, or twice as many on level 0."""
    entry: int
    levels: Array
    """The top level of each keyframe."""
    counts: Array
    """The length of each list."""
    neighbours: Array

    def plus(self, sources: Array, targets: Array) -> "Links":
        """With more links on level 0. The sources' lists must have room."""
        order = np.argsort(sources, kind="stable")
        ends = np.cumsum(self.counts, dtype=np.int64)[sources[order]]
        counts = self.counts + np.bincount(sources, minlength=len(self.counts))
        return replace(
            self, counts=counts.astype(np.uint8), neighbours=np.insert(self.neighbours, ends, targets[order])
        )

    def encode(self) -> bytes:
        return pack({name: np.asarray(getattr(self, name), dtype) for name, dtype in _TYPES.items()})

    @classmethod
    def decode(cls, block: bytes, keyframes: int) -> "Links":
        """hnswlib follows links without checking them, so each one is checked here."""
        arrays = unpack(block)
        _require({name: array.dtype.name for name, array in arrays.items()} == _TYPES, "has the wrong arrays")
        _require([arrays[name].ndim for name in _TYPES] == [0, 0, 1, 1, 1], "has arrays of the wrong shape")
        links = cls(int(arrays["degree"]), int(arrays["entry"]), *(arrays[name] for name in list(_TYPES)[2:]))
        links._check_lists(keyframes)
        links._check_levels(keyframes)
        return links

    def _check_lists(self, keyframes: int) -> None:
        _require(2 <= self.degree <= _MAX_DEGREE, "has a degree out of range")
        _require(len(self.levels) == keyframes and self.levels.max() <= _MAX_LEVEL, "has the wrong levels")
        _require(int(self.levels.sum()) <= 2 * keyframes + _MAX_LEVEL, "has too many levels")
        _require(len(self.counts) == keyframes + int(self.levels.sum()), "has the wrong number of lists")
        _require((self.counts[:keyframes] <= 2 * self.degree).all(), "has a list that is too long")
        _require((self.counts[keyframes:] <= self.degree).all(), "has a list that is too long")
        _require(len(self.neighbours) == int(self.counts.sum()), "has the wrong number of links")
        _require((self.neighbours < keyframes).all(), "links to a keyframe that does not exist")

    def _check_levels(self, keyframes: int) -> None:
        _require(self.entry < keyframes and self.levels[self.entry] == self.levels.max(), "has the wrong entry")
        levels = self.levels.astype(np.int64)
        list_levels = np.arange(levels.sum()) - np.repeat(np.cumsum(levels) - levels, levels) + 1
        link_levels = np.repeat(list_levels, self.counts[keyframes:])
        targets = self.neighbours[len(self.neighbours) - len(link_levels) :]
        _require((levels[targets] >= link_levels).all(), "links to a keyframe on a level that it lacks")


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Damage(f"the token graph {otherwise}")
