"""A keyframe's features with their positions in space, and their stored form."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.features.kind import FeatureKind

MOST_LANDMARKS = 640
"""Of one keyframe. With its token and layout, it then stays under 30 KB."""
FURTHEST_M = 60_000.0
"""Points are stored as float16. That moves one by about a tenth of a feature's sigma in the image."""


@dataclass(frozen=True)
class Landmarks:
    ARRAYS: ClassVar = "pixels", "points", "range_sigmas", "point_ids", "descriptors"
    """Those of the stored form, which each have a row for every landmark."""

    places: Array
    """(n, 2), where the keyframe saw each, as a fraction of its image's width and height."""
    points: Array
    """(n, 3) in the keyframe's camera frame, so that large map coordinates cost no precision."""
    range_sigmas: Array
    """(n,), the uncertainty of each point's distance, as a fraction of that distance."""
    point_ids: Array
    """(n,), equal where keyframes saw the same point."""
    families: Array
    descriptors: Array

    def __len__(self) -> int:
        return len(self.points)

    def to_arrays(self, kind: FeatureKind) -> dict[str, Array]:
        shrink = FURTHEST_M / np.maximum(np.linalg.norm(self.points, axis=1, keepdims=True), FURTHEST_M)
        return {
            "pixels": np.round(np.clip(self.places, 0, 1) * 255).astype(np.uint8),
            "points": (self.points * shrink).astype(np.float16),
            "range_sigmas": self.range_sigmas.astype(np.float16),
            "point_ids": self.point_ids.astype(np.uint32),
            "descriptors": kind.encode(self),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], kind: FeatureKind) -> "Landmarks":
        count = len(np.atleast_1d(arrays.get("points", ())))
        shapes = {
            "pixels": (2,),
            "points": (3,),
            "range_sigmas": (),
            "point_ids": (),
            "descriptors": (kind.code_bytes,),
        }
        whole = all(name in arrays and arrays[name].shape == (count, *shape) for name, shape in shapes.items())
        typed = whole and arrays["descriptors"].dtype == np.uint8 and arrays["pixels"].dtype.kind == "u"
        if not typed or not np.isfinite(arrays["points"]).all():
            raise MapError("a keyframe's landmarks are malformed: build the map again")
        return cls(
            arrays["pixels"] / np.iinfo(arrays["pixels"].dtype).max,
            arrays["points"].astype(np.float64),
            arrays["range_sigmas"].astype(np.float64),
            arrays["point_ids"],
            *kind.decode(arrays["descriptors"]),
        )
