"""A view as a coarse grid of the backbone's patches, compared with the keyframes' where a pose puts those."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.core.view import View
from dmt_loc_ros.localization.scene import Scene
from dmt_loc_ros.localization.tally import bin_of
from dmt_loc_ros.networks.cpu.layout import unpack

COMPARABLE_DEG = 60.0
"""A patch that a keyframe saw from further aside says nothing."""
_COVERS, _MAY_BE = 0.75, 1.25
"""In patches: within which a keyframe's patch covers one of the view, and within which it may be the same."""


@dataclass(frozen=True)
class Patches:
    grid: tuple[int, int]
    bearings: Array
    """(n, 3), row by row."""
    unmasked: Array
    descriptors: Array

    @classmethod
    def of(cls, view: View, layout: Array) -> "Patches":
        assert view.camera is not None
        stored = cls.of_keyframe(layout)
        places = _centres(stored.grid)
        pixels = places * (view.camera.width, view.camera.height) - 0.5
        unmasked = np.ones(len(places), dtype=bool) if view.mask is None else ~view.mask.covers(places)
        bearings = np.nan_to_num(view.camera.bearings(pixels))
        return cls(stored.grid, bearings, unmasked, stored.descriptors)

    @classmethod
    def of_keyframe(cls, layout: Array) -> "Patches":
        """It has neither an image nor a camera."""
        cells = unpack(layout[None])
        grid = cells.used.size // cells.columns.item(), cells.columns.item()
        return cls(grid, cells.bearings[0], cells.used[0], cells.descriptors[0])

    @cached_property
    def pitch_rad(self) -> float:
        rows = self.bearings.reshape(*self.grid, 3)
        return float(np.median(np.linalg.norm(np.diff(rows, axis=1), axis=2))) if self.grid[1] > 1 else 1.0

    def count(self, places: Array) -> Array:
        """How many of these places in the image lie in each patch."""
        return np.bincount(np.ravel_multi_index(bin_of(places, self.grid), self.grid), minlength=len(self.bearings))

    def count_most(self, bearings: Array, weights: Array, owners: Array) -> Array:
        """The most weight of bearings that any one owner has in each patch. Each owner's come together."""
        cosines = bearings.astype(np.float32) @ self.bearings.T.astype(np.float32)
        nearest = cosines.argmax(axis=1)
        inside = cosines[np.arange(len(nearest)), nearest] > np.cos(_COVERS * self.pitch_rad)
        rows, patches = np.cumsum(np.diff(owners, prepend=owners[:1]) != 0), len(self.bearings)
        counts = np.bincount(rows * patches + nearest, weights * inside, (rows.max(initial=0) + 1) * patches)
        return counts.reshape(-1, patches).max(axis=0)

    def similarities(self, scene: Scene, anchors: Sequence[int], camera: Pose) -> Array:
        """Each patch's cosine with what the anchors saw there, as in InLoc, or NaN. And with what they saw anywhere."""
        if not anchors:
            return np.full((2, len(self.bearings)), np.nan)
        descriptors, points, sights = map(np.concatenate, zip(*map(scene.patches, anchors), strict=True))
        ours = (points - camera[:3, 3]) @ camera[:3, :3]
        zoom = np.linalg.norm(sights, axis=1) / np.maximum(np.linalg.norm(ours, axis=1), 1e-6)
        comparable = np.sum(unit(ours) * unit(sights @ camera[:3, :3]), axis=1) > np.cos(np.radians(COMPARABLE_DEG))
        pitch = self.pitch_rad * zoom[comparable].clip(1, 2)[:, None].astype(np.float32)
        cosines = unit(ours[comparable]).astype(np.float32) @ self.bearings.T.astype(np.float32)
        alike = descriptors @ self.descriptors.T
        here = np.where(cosines > np.cos(_MAY_BE * pitch), alike[comparable], np.float32(-1)).max(axis=0, initial=-1)
        return np.array([np.where((cosines > np.cos(_COVERS * pitch)).any(axis=0), here, np.nan), alike.max(axis=0)])


def _centres(grid: tuple[int, int]) -> Array:
    return (np.indices(grid).reshape(2, -1).T[:, ::-1] + 0.5) / grid[::-1]
