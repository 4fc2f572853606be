"""The part of a camera's image that shows the robot, or anything else that moves with the camera."""

from dataclasses import dataclass

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image

LONGEST_SIDE = 640


@dataclass(frozen=True, eq=False)
class Mask:
    """It is stretched to the image at hand, so it serves any resolution of one view."""

    hidden: Array
    """(rows, columns) bool, true where the image is to be ignored."""

    @property
    def share(self) -> float:
        return float(self.hidden.mean())

    def at_size(self, width: int, height: int) -> Array:
        """`hidden` for an image of that size. A pixel that is partly hidden counts as hidden."""
        return cv2.resize(255 * self.hidden.astype(np.uint8), (width, height), interpolation=cv2.INTER_AREA) > 0

    def joined(self, other: "Mask | None") -> "Mask":
        return self if other is None else Mask(self.hidden | other.at_size(*self.hidden.shape[::-1]))

    def covers(self, places: Array) -> Array:
        """For places (n, 2) that are fractions of the image's width and height."""
        size = np.array(self.hidden.shape[::-1])
        columns, rows = np.clip(places * size, 0, size - 1).astype(int).T
        return self.hidden[rows, columns]

    def painted_out(self, image: Image) -> Image:
        """With the hidden pixels blended in from around them, so that nothing there reaches a descriptor or a token."""
        hidden = self.at_size(*image.shape[1::-1]).view(np.uint8)
        left, top, width, height = cv2.boundingRect(cv2.dilate(hidden, np.ones((9, 9), np.uint8)))
        box, painted = np.s_[top : top + height, left : left + width], image.copy()
        if width:
            weighted = cv2.cvtColor(image[box], cv2.COLOR_RGB2RGBA) * (1 - hidden[box][:, :, None])
            painted[box] = cv2.convertScaleAbs(_spread(weighted.astype(np.float32) / 255)[:, :, :3], alpha=255)
        return painted


def _spread(weighted: Array) -> Array:
    """Push-pull interpolation. The last channel is each pixel's weight, by which the others are multiplied."""
    if max(weighted.shape[:2]) == 1:
        return weighted / max(float(weighted[0, 0, 3]), 1e-9)
    coarse = cv2.pyrDown(weighted, borderType=cv2.BORDER_REPLICATE)
    coarse = coarse / np.maximum(coarse[:, :, 3:], 0.25)  # A quarter of the pixels are enough to stand for them all.
    return weighted + (1 - weighted[:, :, 3:]) * cv2.resize(_spread(coarse), weighted.shape[1::-1])
