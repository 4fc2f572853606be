"""What every kind of local feature offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.features.matching import Described, Neighbours, Search, best_two, neighbours

_BITS = np.array([1, 2, 4], dtype=np.uint8)


class FeatureKind(ABC):
    """Extracts, stores and matches one kind of feature. A map names its kind, and keeps the kind's `table`."""

    name: ClassVar[str]
    ratios: ClassVar[tuple[float, ...]]
    """The threshold of the ratio test, for each family."""
    chance_rates: ClassVar[tuple[float, ...]]
    """For each family: of the features that lie where a wrong pose puts a landmark, the share that it also matches."""
    code_bytes: ClassVar[int]
    """Of one stored descriptor."""
    has_quick_stage: ClassVar = False
    """Whether `detect` can be asked for fewer features, and the belief has weights for those."""

    def __init__(self, table: dict[str, Array] | None = None) -> None:
        self.table = table or {}
        self._search: Search = best_two

    @classmethod
    def fit(cls, samples: Iterable[tuple[Image, Camera, Array]]) -> "FeatureKind":
        """The kind for a new map, given some of its images with their cameras and feature maps."""
        return cls()

    @staticmethod
    @abstractmethod
    def detect(image: Image, camera: Camera, quick: bool = False) -> Features:
        """The part of extraction that needs only the image, and so can run beside the backbone."""

    @staticmethod
    def detect_floor(image: Image, camera: Camera, up: Array) -> Features | None:
        """More of the same, if the kind has a family for the floor. `up` is its normal in the camera's frame."""
        return None

    def describe(self, detected: Features, feature_map: Array) -> Features:
        """The rest of extraction, given the backbone's feature map (rows, columns, channels)."""
        return detected

    def describe_blobs(self, detected: Features) -> Features:
        """The same for blobs alone, which need no backbone."""
        return detected

    @abstractmethod
    def coarse(self, image: Image, camera: Camera) -> Features:
        """The few features that cost least and need no backbone, ready to be matched."""

    @abstractmethod
    def encode(self, described: Described) -> Array:
        """(n, `code_bytes`) bytes."""

    @abstractmethod
    def decode(self, codes: Array) -> tuple[Array, Array]:
        """The families and the descriptors."""

    def match(self, a: Described, b: Described) -> Neighbours:
        return self.match_each([a], b)[0]

    def match_each(self, sets: Sequence[Described], others: Described) -> list[Neighbours]:
        return neighbours(sets, others, self.ratios, self._search)

    def match_on(self, device: str) -> None:
        """'cpu', which needs no torch, or 'cuda:N'."""
        if device != "cpu":
            from dmt_loc_ros.features.torch_matching import best_two_on

            self._search = partial(best_two_on, device)


def pack_levels(values: Array, levels: Array) -> Array:
    """Each value (n, d) as the nearest of eight levels, in three bit planes with the least significant first."""
    codes = np.searchsorted((levels[1:] + levels[:-1]) / 2, values).astype(np.uint8)
    return np.packbits((codes[:, None, :] & _BITS[:, None]).reshape(-1, 3 * values.shape[1]), axis=1)


def unpack_levels(packed: Array, levels: Array) -> Array:
    planes = np.unpackbits(packed, axis=1).reshape(-1, 3, packed.shape[1] * 8 // 3)
    return levels.take(planes[:, 0] + 2 * planes[:, 1] + 4 * planes[:, 2])
