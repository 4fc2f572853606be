"""The whole DMT-Loc network, with NumPy arrays in and out."""

import hashlib
import threading
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.core.settings import RuntimeSettings
from dmt_loc_ros.networks.alignment import align
from dmt_loc_ros.networks.backbone import Backbone, patch_grid
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.device import choose_device
from dmt_loc_ros.networks.graphs import DeviceStep
from dmt_loc_ros.networks.heads import TOKENIZER, Heads
from dmt_loc_ros.networks.layout import LAYOUT_BYTES, layout_header, share_optics, unpack, well_formed
from dmt_loc_ros.networks.mxit import spatial_weights
from dmt_loc_ros.networks.pointing import Pointing, pointing_table


@dataclass(frozen=True)
class Description:
    token: Array
    """Float32, unit."""
    layout: Array
    """`LAYOUT_BYTES` bytes."""
    feature_map: Array
    """The backbone's, as (rows, columns, channels) float32."""


class TokenNetwork:
    """Backbone, MxIT, CMP and SSG. Without `heads`, every trained stage is at its identity start."""

    def __init__(
        self,
        config: NetworkConfig,
        runtime: RuntimeSettings,
        heads: dict[str, Array] | None = None,
        backbone: Backbone | None = None,
    ) -> None:
        device = choose_device(runtime.device)
        self.config = config
        self.device = str(device)
        self.trainable = Heads(config).to(device)
        if heads is not None:
            self.trainable.load_arrays(heads)
        self.backbone = backbone or Backbone(config, device, runtime.weights)
        self.backbone_sha256 = self.backbone.sha256
        self._describe = DeviceStep(self._describe_on_device, device)
        self._point = DeviceStep(self._point_on_device, device)
        self._lock = threading.Lock()  # A CUDA graph has one set of buffers.

    def heads(self) -> dict[str, Array]:
        return self.trainable.arrays()

    def tokenizer_sha256(self) -> str:
        """Changes whenever the same image would get another description."""
        digest = hashlib.sha256(f"{self.backbone_sha256} {self.config.patches} {self.config.without}".encode())
        for name, tensor in sorted(self.trainable.state_dict().items()):
            if name.startswith(TOKENIZER):
                digest.update(name.encode() + tensor.cpu().numpy().tobytes())
        return digest.hexdigest()

    def warm_up(self, camera: Camera | None = None, anchors: int = 0) -> None:
        """Answer one blank query, so that the first real one of that size pays for no set-up."""
        shape = (480, 640, 3) if camera is None else (camera.height, camera.width, 3)
        blank = self.describe(np.zeros(shape, dtype=np.uint8), camera)
        count = anchors or self.config.anchors
        self.point(blank, np.stack(count * [blank.token]), np.stack(count * [blank.layout]))

    def describe(self, image: Image, camera: Camera | None, feature_map: Array | None = None) -> Description:
        """Given the image's `feature_map`, only the heads run."""
        header = torch.from_numpy(self.header(image, camera))
        with self._lock, torch.no_grad():
            if feature_map is None:
                packed = self._describe(self.backbone.stage(image), header).numpy()
            else:
                features = torch.from_numpy(feature_map).permute(2, 0, 1)[None].to(self.device)
                packed = self._packed(features, header.to(self.device)).cpu().numpy()
        token, patches = np.split(packed[:-LAYOUT_BYTES].view(np.float32), [self.backbone.spec.channels])
        if not np.isfinite(token).all():
            raise ModelError(f"the backbone overflowed on {self.device}: check its weights, or use device 'cpu'")
        grid = patch_grid(image.shape[1], image.shape[0], self.config.patches)
        return Description(token.copy(), packed[-LAYOUT_BYTES:].copy(), patches.reshape(*grid, -1))

    @torch.no_grad()
    def token_of_part(self, feature_map: Array, part: Array) -> Array:
        """The token of the patches that `part` (rows, columns) marks, as if they filled the image."""
        patches = feature_map.reshape(-1, feature_map.shape[2])
        filled = patches[np.resize(np.flatnonzero(part), len(patches))].reshape(feature_map.shape)
        features = torch.from_numpy(filled).permute(2, 0, 1)[None].to(self.device)
        with self._lock:
            return self.trainable.mxit(features)[0].cpu().numpy()

    def point(self, query: Description, tokens: Array, layouts: Array) -> Pointing:
        """Weigh the candidates, given most similar first, and regress the query's pose from each."""
        if len(layouts) != len(tokens) or not well_formed(layouts):
            raise ModelError("the map's layouts do not fit this version's network: build the map again")
        all_tokens = np.concatenate([query.token[None], tokens], dtype=np.float32)
        all_layouts = np.concatenate([share_optics(query.layout, layouts[0])[None], layouts])
        with self._lock:
            return Pointing.from_table(self._point(torch.from_numpy(all_tokens), torch.from_numpy(all_layouts)).numpy())

    @torch.no_grad()
    def heat_map(self, image: Image, camera: Camera | None) -> Array:
        """MxIT's spatial weights, one for each patch."""
        return spatial_weights(self.trainable.mxit.attend(self.backbone(image)))[0].cpu().numpy()

    def header(self, image: Image, camera: Camera | None) -> Array:
        size = (image.shape[1], image.shape[0])
        return layout_header(camera, size, patch_grid(*size, self.config.patches))

    def _describe_on_device(self, pixels: Tensor, header: Tensor) -> Tensor:
        return self._packed(self.backbone.encode(pixels), header)

    def _packed(self, features: Tensor, header: Tensor) -> Tensor:
        """The bytes of the token, the feature map and the layout, so that one download fetches them all."""
        floats = torch.cat([self.trainable.mxit(features)[0], features[0].permute(1, 2, 0).flatten()])
        return torch.cat([floats.view(torch.uint8), self.trainable.layout(features, header[None])[0]])

    def _point_on_device(self, tokens: Tensor, layouts: Tensor) -> Tensor:
        """The query comes first in both."""
        cells = unpack(layouts[None])
        alignment = align(cells.select(slice(0, 1)), cells.select(slice(1, None)))
        return pointing_table(self.trainable(tokens[None, :1], tokens[None, 1:], alignment), alignment)[0]
