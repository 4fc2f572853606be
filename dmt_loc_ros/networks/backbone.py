"""The frozen encoder, whatever runs it."""

import logging
import math
from abc import ABC, abstractmethod
from functools import lru_cache

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.weights import file_sha256, find_weights

IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)

_log = logging.getLogger(__name__)


class Backbone(ABC):
    precision: str
    device = "cpu"
    """Where its feature maps are used: by the heads, and to match features."""

    def __init__(self, config: NetworkConfig, weights: str) -> None:
        self.spec, self._patches = backbone_spec(config.backbone), config.patches
        if not self.spec.commercial:
            _log.warning("%s is for non-commercial use only (%s)", self.spec.name, self.spec.licence)
        self.path = find_weights(self.spec, weights)
        self.sha256 = file_sha256(self.path)

    @property
    def runs_on(self) -> str:
        return self.device

    @abstractmethod
    def __call__(self, image: Image) -> Array:
        """An image of any size to its feature map: (rows, columns, channels) float32."""

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height at which the encoder sees an image."""
        rows, columns = patch_grid(width, height, self._patches)
        return columns * self.spec.stride, rows * self.spec.stride

    def shrunk(self, image: Image) -> Image:
        return cv2.resize(image, self.input_size(image.shape[1], image.shape[0]), interpolation=cv2.INTER_AREA)


def patch_grid(width: int, height: int, patches: int) -> tuple[int, int]:
    """Rows and columns: as many as fit in `patches`, in about the image's aspect ratio."""
    rows = min(max(round(math.sqrt(patches * height / width)), 2), patches // 2)
    return rows, patches // rows


def resampled(grid: Array, rows: int, columns: int, interpolation: int) -> Array:
    """`cv2.resize` for a float32 grid with more channels than that takes."""
    down = _weights(len(grid), rows, interpolation) @ grid.reshape(len(grid), -1)
    return _weights(grid.shape[1], columns, interpolation) @ down.reshape(rows, *grid.shape[1:])


@lru_cache(32)
def _weights(before: int, after: int, interpolation: int) -> Array:
    return cv2.resize(np.eye(before, dtype=np.float32), (before, after), interpolation=interpolation)
