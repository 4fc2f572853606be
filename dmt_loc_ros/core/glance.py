"""A look at an image that costs next to nothing, and tells only whether the scene is still the same."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import unit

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
        grey = cv2.cvtColor(image[::step, ::step], cv2.COLOR_RGB2GRAY)
        small, lines = _thumbnail(grey), grey[::8].astype(np.int16)
        detail = small - cv2.GaussianBlur(small, (0, 0), 3)
        noise = np.abs(np.diff(lines)).sum() / lines.size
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
        alike = self._likeness_in_place(earlier) > _ALIKE or self.likeness(earlier) > _ALIKE
        alike = alike or any(now.likeness(then) > _ALIKE_ZOOMED for now, then in pairs)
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

    def _likeness_in_place(self, earlier: "Glance") -> float:
        """The same without a shift, which costs far less."""
        strips = np.array([self.detail, earlier.detail])[:, 3:-3].swapaxes(1, 2).reshape(2, _STRIPS, -1)
        ours, theirs = unit(strips - strips.mean(axis=2, keepdims=True))
        return float(np.median(np.einsum("ij,ij->i", ours, theirs)))


def _thumbnail(grey: Array) -> Array:
    """The means of boxes, from an integral image. That is several times quicker than OpenCV's resizing by area."""
    if np.less(grey.shape[::-1], np.multiply(4, _SIZE)).any():
        return cv2.resize(grey.astype(np.float32), _SIZE, interpolation=cv2.INTER_AREA)
    rows, columns = (np.arange(n + 1) * side // n for n, side in zip(_SIZE[::-1], grey.shape, strict=True))
    sums = np.diff(np.diff(cv2.integral(grey)[np.ix_(rows, columns)], axis=0), axis=1)
    return (sums / np.outer(np.diff(rows), np.diff(columns))).astype(np.float32)


def glances_at(frames: Iterable[Frame]) -> dict[str, Glance]:
    """By camera. An unreadable image is left to the query, which reports it."""
    glances = {}
    for frame in frames:
        with suppress(ImageError):
            glances[frame.names.camera] = Glance.at(frame.checked_image())
    return glances
