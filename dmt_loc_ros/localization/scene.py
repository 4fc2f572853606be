"""A map as the query sees it."""

import functools
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.maps.contents import MapInfo

LEAST_RANGE_SIGMA = 0.007
"""Errors of calibration and poses, which no number of sightings removes. This makes near keyframes count for more."""
_CACHED_KEYFRAMES = 128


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


class Scene:
    """The keyframes' poses and landmarks. Those of a keyframe are read when first needed, and kept for a while."""

    def __init__(self, keyframes: Route, kind: FeatureKind) -> None:
        self.poses, self.kind, self.spacing_m = keyframes.poses, kind, keyframes.spacing_m(0.9)
        self.learned = keyframes.learned
        self.landmarks = functools.lru_cache(_CACHED_KEYFRAMES)(functools.partial(_read, keyframes, kind))


def _read(keyframes: Route, kind: FeatureKind, keyframe: int) -> MapLandmarks:
    stored, pose = Landmarks.from_arrays(keyframes.arrays(keyframe), kind), keyframes.poses[keyframe]
    sights = stored.points @ pose[:3, :3].T
    slides = sights * np.hypot(stored.range_sigmas, LEAST_RANGE_SIGMA)[:, None]
    return MapLandmarks(
        sights + pose[:3, 3], np.linalg.norm(sights, axis=1), slides, stored.families, stored.descriptors
    )
