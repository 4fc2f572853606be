"""A look at an image that costs next to nothing, and tells only whether the scene is still the same."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.frame import Frame

DARK = 35.0
"""The mean grey level below which a view without detail is taken for a covered lens, and not for a bare wall."""
_SIZE = 48, 36
_DETAIL_OF_NOISE, _LEAST_DETAIL = 0.3, (0.65, 2.5)
"""As a share of the difference between neighbouring pixels, and in grey levels. Real scenes have 8 or more."""
_STRIPS, _ALIKE, _ALIKE_ZOOMED = 8, 0.42, 0.6
_NEAR_M = 1.5, 0.7
"""At these ranges, a scene grows or shrinks noticeably between two images of a drive."""


@dataclass(frozen=True, eq=False)
class Glance:
    detail: Array
    """A thumbnail, without its shading and at one contrast, so that no part of it outweighs the rest."""
    flat: bool
    """It shows nothing but the sensor's noise, in which a detector still finds corners."""
    dark: bool

    @classmethod
    def at(cls, image: Image) -> "Glance":
        step = max(image.shape[1] // (8 * _SIZE[0]), 1)
        grey = cv2.cvtColor(image[::step, ::step], cv2.COLOR_RGB2GRAY).astype(np.float32)
        small = cv2.resize(grey, _SIZE, interpolation=cv2.INTER_AREA)
        detail = small - cv2.GaussianBlur(small, (0, 0), 3)
        noise = np.abs(np.diff(grey[::8], prepend=grey[::8, :1])).mean()
        flat = detail[3:-3, 3:-3].std() < np.clip(_DETAIL_OF_NOISE * noise, *_LEAST_DETAIL)
        contrast = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 3))
        return cls(detail / (contrast + 2), bool(flat), bool(small.mean() < DARK))

    @property
    def covered(self) -> bool:
        return self.dark and self.flat

    def follows(self, earlier: "Glance", metres: float = 0.0) -> bool | None:
        """Whether this may be the same scene, after that travel and shifted by up to a sixth. None if both are bare."""
        if self.flat and earlier.flat:
            return None if self.dark == earlier.dark else False
        zooms = (1 + metres / range_m for range_m in _NEAR_M if metres > range_m / _SIZE[0])
        pairs = (pair for zoom in zooms for pair in ((self, earlier.zoomed(zoom)), (self.zoomed(zoom), earlier)))
        alike = self.likeness(earlier) > _ALIKE or any(now.likeness(then) > _ALIKE_ZOOMED for now, then in pairs)
        return alike and not self.covered

    def zoomed(self, zoom: float) -> "Glance":
        about_the_middle = cv2.getRotationMatrix2D(((_SIZE[0] - 1) / 2, (_SIZE[1] - 1) / 2), 0, zoom)
        return replace(self, detail=cv2.warpAffine(self.detail, about_the_middle, _SIZE))

    def likeness(self, earlier: "Glance") -> float:
        """The correlation of the median upright strip, at the best shift. A passenger who stays in view fills few."""
        reach, width = _SIZE[0] // 6, _SIZE[0] // _STRIPS
        padded = np.pad(earlier.detail, ((0, 0), (reach, reach)))
        strips = [
            cv2.matchTemplate(
                padded[:, left : left + width + 2 * reach], self.detail[3:-3, left : left + width], cv2.TM_CCOEFF_NORMED
            )
            for left in range(0, _SIZE[0], width)
        ]
        return float(np.median(strips, axis=0).max())


def glances_at(frames: Iterable[Frame]) -> dict[str, Glance]:
    """By camera. An unreadable image is left to the query, which reports it."""
    glances = {}
    for frame in frames:
        with suppress(ImageError):
            glances[frame.names.camera] = Glance.at(frame.checked_image())
    return glances
