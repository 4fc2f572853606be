"""The frozen encoder, in the precision that suits the device."""

import logging
import math

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.dinov2 import DinoV2
from dmt_loc_ros.networks.int8 import int8_is_available, quantize_linear_layers
from dmt_loc_ros.networks.mambavision import MambaVision
from dmt_loc_ros.networks.mambavision_package import import_mambavision
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.weights import file_sha256, find_weights, read_weights

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

_FAMILIES = {"dinov2": DinoV2, "mambavision": MambaVision}
_log = logging.getLogger(__name__)


def patch_grid(width: int, height: int, patches: int) -> tuple[int, int]:
    """Rows and columns: as many as fit in `patches`, in about the image's aspect ratio."""
    rows = min(max(round(math.sqrt(patches * height / width)), 2), patches // 2)
    return rows, patches // rows


def resize_by_area(images: Tensor, width: int, height: int) -> Tensor:
    """OpenCV's INTER_AREA as two matrix products, so that a GPU sees the same pixels as a CPU."""

    def overlaps(before: int, after: int) -> Tensor:
        starts = torch.arange(after, device=images.device)[:, None] * (before / after)
        offsets = torch.arange(before, device=images.device) - starts
        return ((offsets + 1).clamp_max(before / after) - offsets.clamp_min(0)).clamp_min(0) * (after / before)

    rows, columns = images.shape[2:]
    if (rows, columns) == (height, width):
        return images
    return overlaps(rows, height) @ (images @ overlaps(columns, width).T)


class Backbone:
    """Images of any size to float32 feature maps (B, C, rows, columns) on the device."""

    def __init__(self, config: NetworkConfig, device: torch.device, weights: str = "", *, exact: bool = False) -> None:
        """`exact` keeps float32 where a faster precision would be chosen."""
        self.spec = backbone_spec(config.backbone)
        self.device = device
        self._patches = config.patches
        self._dtype = torch.float16 if device.type == "cuda" and not exact else torch.float32
        self.precision = str(self._dtype).removeprefix("torch.")
        if not self.spec.commercial:
            _log.warning("%s is for non-commercial use only (%s)", self.spec.name, self.spec.licence)
        if self.spec.family == "mambavision":
            import_mambavision()  # Fail before a long download, not after it.
        path = find_weights(self.spec, weights)
        self.sha256 = file_sha256(path)
        self._encoder: nn.Module = _FAMILIES[self.spec.family](self.spec, read_weights(path))
        self._encoder.eval().requires_grad_(False).to(device, self._dtype)
        if isinstance(self._encoder, DinoV2) and device.type == "cpu" and not exact and int8_is_available():
            quantize_linear_layers(self._encoder.blocks)
            self.precision = "int8"
        self._mean = 255 * torch.tensor(IMAGENET_MEAN, device=device)[:, None, None]
        self._deviation = 255 * torch.tensor(IMAGENET_DEVIATION, device=device)[:, None, None]

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height at which the encoder sees an image."""
        rows, columns = patch_grid(width, height, self._patches)
        return columns * self.spec.stride, rows * self.spec.stride

    def stage(self, image: Image) -> Tensor:
        """What `encode` takes, still on the host. A CPU shrinks the image here, since OpenCV does that faster."""
        if self.device.type == "cpu":
            image = cv2.resize(image, self.input_size(image.shape[1], image.shape[0]), interpolation=cv2.INTER_AREA)
        return torch.from_numpy(np.require(image, requirements=["C", "W"]))

    def encode(self, pixels: Tensor) -> Tensor:
        """One staged image (H, W, 3), on the device."""
        images = pixels.permute(2, 0, 1)[None].float()
        if self.device.type != "cpu":
            width, height = self.input_size(pixels.shape[1], pixels.shape[0])
            images = resize_by_area(images, width, height)
        return self._encoder(((images - self._mean) / self._deviation).to(self._dtype)).float()

    @torch.no_grad()
    def __call__(self, image: Image) -> Tensor:
        return self.encode(self.stage(image).to(self.device))
