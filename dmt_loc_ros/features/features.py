"""The local features of one image."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.mask import Mask

MIN_FEATURES = 18
"""A view with fewer tells nothing."""
WORK_PIXELS = 110_000
"""Features are found in an image of this area. Their time grows with it."""
COARSE_PIXELS = WORK_PIXELS // 4
"""For the blobs of a query's quick stage, and of a brief look."""

BLOB, CORNER, FLOOR = range(3)
"""The families. The first two are *upright*: they are found in the image as it is."""


@dataclass(frozen=True)
class Features:
    """One row for each feature. Within a family, the strongest come first."""

    pixels: Array
    """(n, 2), in the image as it was given."""
    places: Array
    """(n, 2), the same as a fraction of the image's width and height."""
    sigmas: Array
    """(n,), of the pixels."""
    bearings: Array
    """(n, 3) unit vectors in the camera's frame."""
    whiteners: Array
    """(n, 2, 3): each turns a change of its bearing into sigmas in the image, whatever the lens."""
    families: Array
    """(n,), which detector found each. Only features of one family are compared."""
    descriptors: Array
    """(n, d) float32, of unit length."""

    def __len__(self) -> int:
        return len(self.pixels)

    @property
    def sigma_rad(self) -> float:
        """The typical uncertainty of an upright feature's bearing."""
        return typical_sigma_rad(self.whiteners[self.families <= max(self.families.min(initial=FLOOR), CORNER)])

    @property
    def side_rad(self) -> float:
        """About the angle that a side of the image spans."""
        return float(np.sqrt(self.bearings.var(axis=0).sum() / self.places.var(axis=0).sum()))

    def where(self, keep: Array) -> "Features":
        return Features(*(column[keep] for column in vars(self).values()))

    def outside(self, mask: Mask | None) -> "Features":
        return self if mask is None else self.where(~mask.covers(self.places))

    def through(self, camera: Camera) -> "Features":
        """The same pixels, with the bearings that another calibration gives them."""
        bearings = camera.bearings(self.pixels)
        return replace(self, bearings=bearings, whiteners=camera.pixel_jacobians(bearings) / self.sigmas[:, None, None])

    def with_rays(self, camera: Camera) -> "Features":
        """Without those for which the calibration has no bearing."""
        return self.where(np.linalg.norm(camera.project(self.bearings) - self.pixels, axis=1) < 0.01)

    def joined(self, more: "Features | None") -> "Features":
        return self if more is None else Features.join([self, more])

    @classmethod
    def join(cls, parts: list["Features"]) -> "Features":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @classmethod
    def found(
        cls, camera: Camera, grey: Array, points: Array, sigmas: Array, descriptors: Array, family: int = 0
    ) -> "Features":
        """From points and sigmas in the pixels of `grey`, a resized copy of the camera's image."""
        places = (points + 0.5) / grey.shape[::-1]
        pixels = places * (camera.width, camera.height) - 0.5
        sigmas = sigmas * np.sqrt(camera.width * camera.height / grey.size)
        families, later = np.full(len(points), family, dtype=np.uint8), np.empty(0)
        return cls(pixels, places, sigmas, later, later, families, descriptors).through(camera).with_rays(camera)


def working_grey(image: Image, pixels: int = WORK_PIXELS) -> Array:
    return reduced_to(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), pixels)


def reduced_to(grey: Array, pixels: int) -> Array:
    """At most that area."""
    height, width = grey.shape
    shrink = min(1.0, np.sqrt(pixels / (width * height)))
    size = max(round(width * shrink), 1), max(round(height * shrink), 1)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def typical_sigma_rad(whiteners: Array) -> float:
    return float(np.median(np.sqrt(2 / np.einsum("nij,nij->n", whiteners, whiteners))))
