"""The default kind: SIFT's blobs, and corners that the backbone's feature map helps to describe.

Blobs are precise, and survive roll and a change of scale. Corners survive night, blur and bare surfaces: half of each
one's descriptor is its local gradients, and half is its context, the feature map at its pixel. A ground robot
adds blobs on the floor. Every part is reduced to the principal components of the map's own images.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.features.corners import MAX_CORNERS, QUICK_CORNERS, find_corners, sample
from dmt_loc_ros.features.features import (
    BLOB,
    COARSE_PIXELS,
    CORNER,
    FLOOR,
    Features,
    reduced_to,
    working_grey,
)
from dmt_loc_ros.features.floor import find_floor_blobs
from dmt_loc_ros.features.kind import FeatureKind, pack_levels, unpack_levels
from dmt_loc_ros.features.matching import Described
from dmt_loc_ros.features.sift import DESCRIPTOR_SIZE, find_blobs

SIZE = 64
_COMPONENTS = {"blob": SIZE, "corner": SIZE // 2, "context": SIZE // 2}

# Part of the map format: the eight levels with the least squared error for a unit Gaussian (Max, 1960).
_LEVELS = np.array([-2.152, -1.344, -0.756, -0.245, 0.245, 0.756, 1.344, 2.152], dtype=np.float32)


class Hybrid(FeatureKind):
    name = "hybrid"
    ratios = (0.85, 0.95, 0.9)
    chance_rates = (0.01, 0.04, 0.01)  # Context alone draws a corner to the right part of a similar view.
    code_bytes = 1 + 3 * SIZE // 8
    has_quick_stage = True

    def __init__(self, table: dict[str, Array]) -> None:
        """For each part, the table has the mean, the axes, and the spread of the unit descriptor along each axis."""
        super().__init__(table)
        if not all(_well_formed(table, part) for part in _COMPONENTS):
            raise MapError("the map's table of features is malformed: build the map again")
        self._table = {name: array.astype(np.float32) for name, array in table.items()}
        corner = np.concatenate([self._table["corner_spread"], self._table["context_spread"]]) / np.float32(np.sqrt(2))
        self._spreads = np.stack([self._table["blob_spread"], corner, self._table["blob_spread"]])

    @classmethod
    def fit(cls, samples: Iterable[tuple[Image, Camera, Array]]) -> "Hybrid":
        rows: dict[str, list[Array]] = {part: [] for part in _COMPONENTS}
        for image, camera, feature_map in samples:
            detected = cls.detect(image, camera)
            rows["blob"].append(detected.descriptors[detected.families == BLOB])
            rows["corner"].append(detected.descriptors[detected.families == CORNER])
            rows["context"].append(feature_map.reshape(-1, feature_map.shape[2]))
        parts = {part: _principal_components(np.concatenate(rows[part]), count) for part, count in _COMPONENTS.items()}
        return cls({f"{part}_{name}": array for part in parts for name, array in parts[part].items()})

    @staticmethod
    def detect(image: Image, camera: Camera, quick: bool = False) -> Features:
        corners = find_corners(grey := working_grey(image), camera, CORNER, QUICK_CORNERS if quick else MAX_CORNERS)
        return Features.join([find_blobs(reduced_to(grey, COARSE_PIXELS) if quick else grey, camera), corners])

    @staticmethod
    def detect_floor(image: Image, camera: Camera, up: Array) -> Features | None:
        return find_floor_blobs(image, camera, up)

    def describe(self, detected: Features, feature_map: Array) -> Features:
        if feature_map.shape[2] != len(self._table["context_mean"]):
            raise MapError("the map's table of features does not fit its backbone: build the map again")
        corners = detected.families == CORNER
        context = sample(self.reduced("context", feature_map), detected.places[corners, None])[:, 0]
        halves = unit(self.reduced("corner", detected.descriptors[corners])), unit(context)
        descriptors = np.empty((len(detected), SIZE), np.float32)
        descriptors[~corners] = self.reduced("blob", detected.descriptors[~corners])
        descriptors[corners] = np.hstack(halves)
        return replace(detected, descriptors=unit(descriptors))

    def describe_blobs(self, detected: Features) -> Features:
        return replace(detected, descriptors=unit(self.reduced("blob", detected.descriptors)))

    def coarse(self, image: Image, camera: Camera) -> Features:
        return self.describe_blobs(find_blobs(working_grey(image, COARSE_PIXELS), camera))

    def encode(self, described: Described) -> Array:
        levels = pack_levels(described.descriptors / self._spreads[described.families], _LEVELS)
        return np.column_stack([described.families, levels])

    def decode(self, codes: Array) -> tuple[Array, Array]:
        families = np.minimum(codes[:, 0], FLOOR)
        return families, unit(unpack_levels(codes[:, 1:], _LEVELS) * self._spreads[families])

    def reduced(self, part: str, values: Array) -> Array:
        return (values - self._table[f"{part}_mean"]) @ self._table[f"{part}_axes"]

    def expanded(self, part: str, directions: Array) -> Array:
        """The likeliest values that `reduced` turns in these directions."""
        length = self._table.get(f"{part}_length", np.float32(1))
        return self._table[f"{part}_mean"] + length * directions @ self._inverses[part]

    @cached_property
    def _inverses(self) -> dict[str, Array]:
        return {part: np.linalg.pinv(self._table[f"{part}_axes"]) for part in _COMPONENTS}


def _principal_components(rows: Array, count: int) -> dict[str, Array]:
    """Half whitened: weak components count for more than they would, but not as much as strong ones."""
    mean = rows.sum(axis=0) / max(len(rows), 1)
    centred = rows - mean
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    variances = variances[::-1][:count] + 1e-3 * variances[-1] + 1e-9  # Few images leave some directions unseen.
    spread = unit(variances**0.25)
    arrays = {"mean": mean, "axes": axes[:, ::-1][:, :count] * spread.min() / spread, "spread": spread}
    arrays["length"] = np.linalg.norm(centred @ arrays["axes"], axis=1).sum(keepdims=True) / max(len(rows), 1)
    return {name: array.astype(np.float16) for name, array in arrays.items()}


def _well_formed(table: dict[str, Array], part: str) -> bool:
    mean, axes, spread = (table.get(f"{part}_{name}", np.empty(0)) for name in ("mean", "axes", "spread"))
    inputs, count = mean.size if part == "context" else DESCRIPTOR_SIZE, _COMPONENTS[part]
    shaped = (mean.shape, axes.shape, spread.shape) == ((inputs,), (inputs, count), (count,))
    shaped &= (length := table.get(f"{part}_length", np.ones(1))).shape == (1,)
    return (
        shaped and all(np.isfinite(array).all() for array in (mean, axes, spread, length)) and bool((spread > 0).all())
    )
