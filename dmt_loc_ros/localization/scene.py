"""A map as the query sees it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.transforms import looking_along, unit
from dmt_loc_ros.features.features import WORK_PIXELS, Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.maps.contents import MapInfo
from dmt_loc_ros.networks.cpu.layout import unpack
from dmt_loc_ros.networks.layout import LAYOUT_BYTES, well_formed

LEAST_RANGE_SIGMA = 0.007
"""Errors of calibration and poses, which no number of sightings removes. This makes near keyframes count for more."""
_CACHED_KEYFRAMES = 128
_SAMPLE = 64
_SIGMA_PX = 0.5


class Route(Protocol):
    """Keyframes with their poses and landmarks."""

    @property
    def poses(self) -> Pose: ...

    @property
    def learned(self) -> Array: ...

    def spacing_m(self, quantile: float) -> float: ...

    def arrays(self, keyframe: int) -> dict[str, Array]: ...


class Keyframes(Route, Protocol):
    """A stored map, or one that is being built."""

    @property
    def info(self) -> MapInfo: ...

    @property
    def stamps(self) -> Array: ...

    def nearest(self, token: Array, k: int) -> tuple[Array, Array]: ...

    def tokens(self, keyframes: ArrayLike) -> Array: ...


@dataclass(frozen=True)
class MapLandmarks:
    """A keyframe's landmarks in the map frame."""

    points: Array
    ranges: Array
    """From the keyframe."""
    slides: Array
    """One sigma of each point's uncertainty, along the keyframe's line of sight."""
    families: Array
    descriptors: Array
    sights: Array
    """From the keyframe to each point."""

    @classmethod
    def seen(
        cls, origins: Array, sights: Array, range_sigmas: Array, families: Array, descriptors: Array
    ) -> "MapLandmarks":
        slides = sights * np.hypot(range_sigmas, LEAST_RANGE_SIGMA)[:, None]
        return cls(origins + sights, np.linalg.norm(sights, axis=1), slides, families, descriptors, sights)

    @classmethod
    def join(cls, parts: Sequence["MapLandmarks"]) -> "MapLandmarks":
        """Without their descriptors."""
        bare = (replace(one, descriptors=one.descriptors[:0]) for one in parts)
        return cls(*map(np.concatenate, zip(*(vars(one).values() for one in bare), strict=True)))

    def first(self, count: int) -> "MapLandmarks":
        return MapLandmarks(*(column[:count] for column in vars(self).values()))

    def taken(self, rows: Array) -> "MapLandmarks":
        """Without their descriptors."""
        geometry = (column.take(rows, axis=0) for column in (self.points, self.ranges, self.slides, self.sights))
        points, ranges, slides, sights = geometry
        return MapLandmarks(points, ranges, slides, self.families[rows], self.descriptors[:0], sights)


class Scene:
    """The keyframes' poses and landmarks. Those of a keyframe are read when first needed, and kept for a while."""

    def __init__(self, keyframes: Route, kind: FeatureKind) -> None:
        self.poses, self.kind, self.spacing_m = keyframes.poses, kind, keyframes.spacing_m(0.9)
        self.learned = keyframes.learned
        self.landmarks = functools.lru_cache(_CACHED_KEYFRAMES)(functools.partial(_read, keyframes, kind))
        self.patches = functools.lru_cache(_CACHED_KEYFRAMES)(functools.partial(_patches, keyframes, self.landmarks))
        self._keyframes = keyframes
        self._samples = np.zeros((len(self.poses), _SAMPLE, 5), np.float32)
        self._sampled = np.zeros(len(self.poses), dtype=bool)

    def forget(self) -> None:
        """The keyframes have moved."""
        self.landmarks.cache_clear()
        self.patches.cache_clear()
        self._sampled[:] = False

    def stored(self, keyframe: int) -> Landmarks:
        return Landmarks.from_arrays(self._keyframes.arrays(keyframe), self.kind)

    def samples(self, keyframes: Array) -> tuple[Array, Array, Array]:
        """A few landmarks (keyframes, n) of each: their sights, their families, and how many each stands for."""
        for keyframe in keyframes[~self._sampled[keyframes]].tolist():
            if count := len((own := self.landmarks(keyframe)).points):
                rows = np.argsort(own.families, kind="stable")[np.arange(_SAMPLE) * count // _SAMPLE]
                columns = own.sights[rows], own.families[rows], np.full(_SAMPLE, count / _SAMPLE)
                self._samples[keyframe] = np.column_stack(columns)
            self._sampled[keyframe] = True
        samples = self._samples[keyframes]
        return samples[..., :3], samples[..., 3].astype(np.uint8), samples[..., 4]

    def as_features(self, keyframe: int) -> Features:
        """Its landmarks as if they were a query's features, through a lens of even resolution."""
        landmarks = self.stored(keyframe)
        bearings, places, unused = unit(landmarks.points), landmarks.places, np.zeros(len(landmarks))
        sigma_rad = _SIGMA_PX * np.sqrt(bearings.var(axis=0).sum() / places.var(axis=0).sum() / WORK_PIXELS)
        whiteners = looking_along(bearings)[:, :, :2].transpose(0, 2, 1) / sigma_rad
        return Features(places, places, unused, bearings, whiteners, landmarks.families, landmarks.descriptors)


def read_layout(keyframes: Route, keyframe: int) -> Array:
    layout = keyframes.arrays(keyframe).get("layout")
    if layout is not None and layout.ndim == 1 and len(layout) <= LAYOUT_BYTES:
        layout = np.pad(layout, (0, LAYOUT_BYTES - len(layout)))  # The zeros at its end are not stored.
        if well_formed(layout[None]):
            return layout
    raise MapError(f"keyframe {keyframe} of the map has no usable layout: build the map again")


def _patches(keyframes: Route, landmarks: Callable[[int], MapLandmarks], keyframe: int) -> tuple[Array, Array, Array]:
    """Their descriptors, their points in the map, and the lines of sight to those. Nearby landmarks give the range."""
    cells, known, pose = unpack(read_layout(keyframes, keyframe)[None]), landmarks(keyframe), keyframes.poses[keyframe]
    bearings, ranges = cells.bearings[0] @ pose[:3, :3].T, np.exp(cells.log_ranges[0])
    if len(known.points) > 3:
        nearest = np.argpartition(-bearings @ unit(known.points - pose[:3, 3]).T, 3, axis=1)[:, :3]
        ranges = np.median(known.ranges[nearest], axis=1)
    sights = bearings * ranges[:, None]
    return cells.descriptors[0], pose[:3, 3] + sights, sights


def _read(keyframes: Route, kind: FeatureKind, keyframe: int) -> MapLandmarks:
    stored, pose = Landmarks.from_arrays(keyframes.arrays(keyframe), kind), keyframes.poses[keyframe]
    sights = stored.points @ pose[:3, :3].T
    return MapLandmarks.seen(pose[:3, 3], sights, stored.range_sigmas, stored.families, stored.descriptors)
