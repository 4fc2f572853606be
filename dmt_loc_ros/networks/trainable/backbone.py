"""Any backbone in torch: float16 on CUDA, and float32 on a CPU."""

import numpy as np
import torch
from torch import Tensor, nn

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.networks.backbone import IMAGENET_DEVIATION, IMAGENET_MEAN, Backbone
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.dinov2 import DinoV2Weights
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.trainable.dinov2 import DinoV2
from dmt_loc_ros.networks.trainable.mambavision import MambaVision
from dmt_loc_ros.networks.trainable.mambavision_package import import_mambavision
from dmt_loc_ros.networks.weights import read_weights


class TorchBackbone(Backbone):
    def __init__(self, config: NetworkConfig, weights: str, device: str) -> None:
        if is_mambavision := backbone_spec(config.backbone).family == "mambavision":
            import_mambavision()  # Fail before a long download, not after it.
        super().__init__(config, weights)
        self.device, self._dtype = device, torch.float16 if device.startswith("cuda") else torch.float32
        self.precision = str(self._dtype).removeprefix("torch.")
        spec, checkpoint = self.spec, read_weights(self.path)
        self._encoder: nn.Module = (
            MambaVision(spec, checkpoint) if is_mambavision else DinoV2(DinoV2Weights.of(spec, checkpoint), spec.stride)
        )
        self._encoder.eval().requires_grad_(False).to(device, self._dtype)
        self._mean = torch.tensor(IMAGENET_MEAN, device=device)[:, None, None]
        self._deviation = torch.tensor(IMAGENET_DEVIATION, device=device)[:, None, None]

    @torch.no_grad()
    def __call__(self, image: Image) -> Array:
        pixels = self.shrunk(image) if self.device == "cpu" else np.require(image, requirements=["C", "W"])
        features = self.encode(torch.from_numpy(pixels).to(self.device))
        return features[0].permute(1, 2, 0).contiguous().cpu().numpy()

    def encode(self, pixels: Tensor) -> Tensor:
        """An image (H, W, 3) to float32 features (1, C, rows, columns), on the device. A CPU's comes shrunk."""
        images = pixels.permute(2, 0, 1)[None].float()
        if self.device != "cpu":
            images = resize_by_area(images, *self.input_size(pixels.shape[1], pixels.shape[0]))
        return self._encoder(((images - self._mean) / self._deviation).to(self._dtype)).float()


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
