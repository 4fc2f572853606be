"""All textures in one image, shrunk along each axis separately (a ripmap), so that grazing views stay sharp."""

from collections.abc import Sequence

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.demo.surfaces import Surface
from dmt_loc_ros.demo.textures import TEXELS_PER_M, paint

_HALVINGS = 4
_BLOCK = 2**_HALVINGS
_WIDTH = 2048


class Atlas:
    def __init__(self, surfaces: Sequence[Surface]) -> None:
        looks = {surface.seed: surface for surface in surfaces}
        textures = {seed: paint(surface.style, seed, *_texels(surface)) for seed, surface in looks.items()}
        image, corners = _pack(textures)
        self.numbers = {seed: number for number, seed in enumerate(textures)}
        self.sizes = np.array([texture.shape[1::-1] for texture in textures.values()], np.float32)
        """Width and height of each texture, in texels."""
        self._corners = np.array([corners[seed] for seed in textures], np.float32)
        self._extent = image.shape[1::-1]
        self._ripmap = _with_halvings(_with_halvings(image, axis=1), axis=0)

    def sample(self, texture: Array, texels: Sequence[Array], footprints: Sequence[Array]) -> Image:
        """Colours at (across, down) texels from each texture's corner, averaged over footprints of that many texels."""
        maps = []
        for axis, (texel, footprint) in enumerate(zip(texels, footprints, strict=True)):
            step = _power_of_two_below(np.clip(footprint * np.float32(1.3), 1, _BLOCK))
            inside = np.minimum(np.maximum(texel, step / 2), self.sizes[:, axis].take(texture) - step / 2)
            end = 2 * self._extent[axis]
            maps.append((inside + self._corners[:, axis].take(texture) - end) / step + (end - 0.5))
        return cv2.remap(self._ripmap, maps[0], maps[1], cv2.INTER_LINEAR)


def _power_of_two_below(values: Array) -> Array:
    """Clears the mantissa of float32 values."""
    return (values.view(np.int32) & 0x7F800000).view(np.float32)


def _texels(surface: Surface) -> list[int]:
    return [_BLOCK * max(round(round(metres, 3) * TEXELS_PER_M / _BLOCK), 2) for metres in surface.size_m]


def _pack(textures: dict[tuple[int, int], Image]) -> tuple[Image, dict[tuple[int, int], tuple[int, int]]]:
    """Rows of textures, tallest first."""
    corners = {}
    left = top = bottom = 0
    for seed, texture in sorted(textures.items(), key=lambda item: -len(item[1])):
        if left + texture.shape[1] > _WIDTH:
            left, top = 0, bottom
        corners[seed] = left, top
        left, bottom = left + texture.shape[1], max(bottom, top + len(texture))
    image = np.zeros((bottom, _WIDTH, 3), np.uint8)
    for seed, (left, top) in corners.items():
        height, width = textures[seed].shape[:2]
        image[top : top + height, left : left + width] = textures[seed]
    return image, corners


def _with_halvings(image: Image, axis: int) -> Image:
    levels = [image]
    for _ in range(_HALVINGS):
        fx, fy = (0.5, 1.0) if axis else (1.0, 0.5)
        levels.append(cv2.resize(levels[-1], None, fx=fx, fy=fy, interpolation=cv2.INTER_LINEAR))
    return np.concatenate(levels, axis=axis)
