"""The heads in torch, on the backbone's device."""

import threading
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.networks.backbone import Backbone, patch_grid
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.layout import LAYOUT_BYTES
from dmt_loc_ros.networks.network import Description, TokenNetwork
from dmt_loc_ros.networks.trainable.alignment import align
from dmt_loc_ros.networks.trainable.backbone import TorchBackbone
from dmt_loc_ros.networks.trainable.graphs import DeviceStep
from dmt_loc_ros.networks.trainable.heads import Heads, pointing_table
from dmt_loc_ros.networks.trainable.layout import unpack


class TrainableNetwork(TokenNetwork):
    def __init__(self, config: NetworkConfig, backbone: Backbone, heads: Mapping[str, Array] | None = None) -> None:
        """Without `heads`, every stage is at the start of its training."""
        super().__init__(config, backbone)
        device = torch.device(self.device)
        self.trainable = Heads(config).to(device)
        if heads is not None:
            self.trainable.load_arrays(heads)
        self._describe_step = DeviceStep(self._describe_on_device, device)
        self._point_step = DeviceStep(self._point_on_device, device)
        self._lock = threading.Lock()  # A CUDA graph has one set of buffers.

    def heads(self) -> dict[str, Array]:
        return self.trainable.arrays()

    def _describe_image(self, image: Image, header: Array) -> Description:
        """On a GPU, in one graph with the backbone."""
        if self.device == "cpu":
            return super()._describe_image(image, header)
        pixels = torch.from_numpy(np.require(image, requirements=["C", "W"]))
        with self._lock:
            packed = self._describe_step(pixels, torch.from_numpy(header)).numpy()
        token, patches = np.split(packed[:-LAYOUT_BYTES].view(np.float32), [self.backbone.spec.channels])
        grid = patch_grid(image.shape[1], image.shape[0], self.config.patches)
        return Description(token.copy(), packed[-LAYOUT_BYTES:].copy(), patches.reshape(*grid, -1))

    @torch.no_grad()
    def _describe(self, feature_map: Array, header: Array) -> Description:
        with self._lock:
            layouts = self.trainable.layout(self._uploaded(feature_map), torch.from_numpy(header)[None].to(self.device))
            token = self.trainable.mxit(self._uploaded(feature_map))[0].cpu().numpy()
            return Description(token, layouts[0].cpu().numpy(), feature_map)

    def _point(self, tokens: Array, layouts: Array) -> Array:
        with self._lock:
            return self._point_step(torch.from_numpy(tokens), torch.from_numpy(layouts)).numpy()

    def _uploaded(self, feature_map: Array) -> Tensor:
        return torch.from_numpy(feature_map).permute(2, 0, 1)[None].to(self.device)

    def _describe_on_device(self, pixels: Tensor, header: Tensor) -> Tensor:
        """The bytes of the token, the feature map and the layout, so that one download fetches them all."""
        assert isinstance(self.backbone, TorchBackbone)
        features = self.backbone.encode(pixels)
        floats = torch.cat([self.trainable.mxit(features)[0], features[0].permute(1, 2, 0).flatten()])
        return torch.cat([floats.view(torch.uint8), self.trainable.layout(features, header[None])[0]])

    def _point_on_device(self, tokens: Tensor, layouts: Tensor) -> Tensor:
        cells = unpack(layouts[None])
        alignment = align(cells.select(slice(0, 1)), cells.select(slice(1, None)), self.config.rematches)
        return pointing_table(self.trainable(tokens[None, :1], tokens[None, 1:], alignment), alignment)[0]
